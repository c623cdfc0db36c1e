//go:build cluster

package kubernetes_test

import (
	"net"
	"regexp"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/services/providers/kubernetes"
	"github.com/setpoint/setpoint/test/e2e"
)

// app has the same name as the Secret of Setpoint's own that it copies.
const app = "secret.kubernetes/app"

func TestClusterConformance(t *testing.T) {
	sp, c := start(t)
	p, err := kubernetes.New()
	sp.Must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	sp.Must(err)
	sp.ServeProviderOn(listener, p)
	out := sp.RunWithInput(c.config()+
		c.manifest("Secret", "app", "data: {$from: secret/app}, labels: {a: b}, annotations: {c: d}")+
		c.manifest("Secret", "app", "stringData: {one: {$from: secret/app, key: two}}, plainData: {host: db}")+
		source("Secret", "app", "one: first-value, two: second-value")+
		c.manifest("ConfigMap", "app", "data: {a: b, c: d}")+c.manifest("ConfigMap", "app", "data: {a: e}"),
		"provider", "test", "-f", "-", "--address", listener.Addr().String(), "--provider-token", sp.ProviderToken)
	sp.Mentions(out, "ok    secret/app has no difference after update", "ok    configmap/app is cleaned up")
	sp.Lacks("the objects that are left", c.Run("get", "secrets,configmaps", "-o", "name"), "sptest")
}

func TestClusterSecretFollowsItsSource(t *testing.T) {
	sp, c := start(t)
	declared := c.manifest("Secret", "app", "data: {$from: secret/app}, plainData: {host: db}, labels: {team: shop}")
	first := source("Secret", "app", "one: first-value, two: second-value") + declared
	sp.Mentions(sp.PlanSteps(first), "create")
	c.has(sp, "secret/app", "absent")
	sp.Apply(first, "--wait")
	c.has(sp, "secret/app", "host=db one=first-value two=second-value label:team=shop")

	version := func() string { return c.Run("get", "secret/app", "-o", "jsonpath={.metadata.resourceVersion}") }
	before := version()
	sp.Apply(sp.Run("get", app, "-o", "yaml"), "--wait")
	sp.AwaitPolls(2)
	sp.Equal("the version after an export was applied, and two polls", version(), before)

	c.Run("delete", "secret/app")
	c.comesToHave(sp, "secret/app", "host=db one=first-value two=second-value label:team=shop")
	c.patch("secret/app", `{"data": {"one": null}, "stringData": {"theirs": "their-value"},
		"metadata": {"labels": {"team": "other", "theirs": "yes"}}}`)
	c.comesToHave(sp, "secret/app",
		"host=db one=first-value theirs=their-value two=second-value label:team=shop label:theirs=yes")

	second := source("Secret", "app", "one: third-value, three: fourth-value")
	plan, _, _ := sp.Try(second, "plan", "-f", "-")
	sp.Mentions(plan, "data.one", "data.two", "data.three")
	sp.Lacks("the plan", plan, "-value")
	sp.Apply(second, "--wait")
	c.has(sp, "secret/app",
		"host=db one=third-value theirs=their-value three=fourth-value label:team=shop label:theirs=yes")

	sp.Apply(c.manifest("Secret", "app", "stringData: {one: {$from: secret/app, key: one}}"), "--wait")
	c.has(sp, "secret/app", "one=third-value theirs=their-value label:theirs=yes")
	neverShows(sp, app, "first-value", "second-value", "third-value", "fourth-value", "their-value")

	sp.Mentions(sp.RunFailing("", "delete", app), "--delete-data")
	c.Run("delete", "secret/app")
	sp.AwaitSynced(app, "Missing")
	sp.Run("resolve", app, "--create")
	c.comesToHave(sp, "secret/app", "one=third-value")
	sp.Run("delete", app, "--delete-data")
	c.has(sp, "secret/app", "absent")
}

func TestClusterKeepsValuesThatOthersWrote(t *testing.T) {
	sp, c := start(t)
	c.RunWithInput(source("Secret", "app", "one: from-before, theirs: their-value"), "apply", "-f", "-")
	declared := c.manifest("Secret", "app", "data: {$from: secret/app}")
	sp.Apply(source("Secret", "app", "one: first-value, two: second-value") + declared)
	sp.AwaitSynced(app, "AlreadyExists")
	sp.Apply(declared, "--adopt")
	held := sp.AwaitSynced(app, "AwaitingApproval")
	sp.Mentions(held, `"one"`, "did not write")
	c.has(sp, "secret/app", "one=from-before theirs=their-value")

	sp.Run("pause", app)
	sp.Run("approve", app)
	c.patch("secret/app", `{"stringData": {"one": "after-the-approval"}}`)
	sp.Run("resume", app)
	sp.AwaitSynced(app, "AwaitingApproval")
	c.has(sp, "secret/app", "one=after-the-approval theirs=their-value")

	// The command in the message must name this resource, and not the Secret that it copies.
	sp.Run("approve", regexp.MustCompile(`setpoint approve ([\w./-]+)`).FindStringSubmatch(held)[1], "--wait")
	c.has(sp, "secret/app", "one=first-value theirs=their-value two=second-value")
	sp.Apply(source("Secret", "app", "one: third-value"), "--wait")
	c.has(sp, "secret/app", "one=third-value theirs=their-value")

	c.patch("secret/app", `{"stringData": {"one": "written-by-hand"}}`)
	sp.AwaitSynced(app, "AwaitingApproval")
	c.has(sp, "secret/app", "one=written-by-hand theirs=their-value")
	sp.Apply(source("Secret", "app", "one: fourth-value"), "--delete-data", "--wait")
	c.has(sp, "secret/app", "one=fourth-value theirs=their-value")
	neverShows(sp, app, "from-before", "their-value", "after-the-approval", "written-by-hand", "fourth-value")

	c.Run("delete", "secret/app")
	c.Run("create", "secret", "generic", "app", "--from-literal=one=a-namesake")
	sp.AwaitSynced(app, "AlreadyExists")
	sp.Run("delete", app, "--delete-data")
	c.has(sp, "secret/app", "one=a-namesake")
}

func TestClusterPlanConfirmsNoGuess(t *testing.T) {
	sp, c := start(t)
	c.RunWithInput(source("Secret", "app", "host: db, theirs: their-value, one: first-value"), "apply", "-f", "-")
	c.Run("annotate", "secret/app", "copy=copied-value")
	declare := func(plain, more string) string {
		return c.manifest("Secret", "app", "data: {$from: secret/app}, plainData: {host: db, "+plain+"}, "+more)
	}
	version := func() string { return c.Run("get", "secret/app", "-o", "jsonpath={.metadata.resourceVersion}") }
	before := version()
	sp.Apply(source("Secret", "app", "one: first-value")+declare("", ""), "--adopt", "--wait")
	sp.AwaitPolls(2)
	sp.Equal("the version after the adoption", version(), before)
	sp.Mentions(sp.RunWithInput(declare("", ""), "plan", "-f", "-"), "No changes")

	for right, manifest := range map[string]string{
		"first-value":  declare("one: GUESS", ""),
		"their-value":  declare("theirs: GUESS", ""),
		"copied-value": declare("", "annotations: {copy: GUESS}"),
	} {
		answerTo := func(guess string, command ...string) string {
			stdout, stderr, _ := sp.Try(strings.Replace(manifest, "GUESS", guess, 1), append(command, "-f", "-")...)
			return strings.ReplaceAll(stdout+stderr, guess, "GUESS")
		}
		for _, command := range [][]string{{"plan"}, {"apply", "--dry-run"}} {
			wrong := answerTo("wrong-value", command...)
			sp.Mentions(wrong, "app")
			sp.Lacks("the answer to a wrong guess", wrong, right)
			sp.Equal("the answer to "+right, answerTo(right, command...), wrong)
		}
	}
}

func TestClusterConfigMap(t *testing.T) {
	sp, c := start(t)
	const settings = "configmap.kubernetes/settings"
	sp.Apply(source("ConfigMap", "settings", "a: one, b: two")+
		c.manifest("ConfigMap", "settings", "data: {$from: configmap/settings}"), "--wait")
	c.patch("configmap/settings", `{"data": {"a": "edited", "theirs": "kept"}}`)
	c.comesToHave(sp, "configmap/settings", "a=one b=two theirs=kept")
	sp.AwaitEvent(settings, "corrected drift in data.a", "edited")
	sp.Apply(source("ConfigMap", "settings", "a: three"), "--wait")
	c.has(sp, "configmap/settings", "a=three theirs=kept")
	sp.Run("move", settings, "renamed")
	sp.Mentions(sp.RunFailing("", "delete", "configmap.kubernetes/renamed"), "--delete-data")
	c.has(sp, "configmap/settings", "a=three theirs=kept")
	sp.Run("delete", "configmap.kubernetes/renamed", "--delete-data")
	c.has(sp, "configmap/settings", "absent")

	c.Run("create", "configmap", "old", "--from-literal=a=before", "--from-literal=theirs=kept")
	declared := c.manifest("ConfigMap", "old", "data: {a: ours, b: added}")
	sp.Mentions(sp.RunFailing(declared, "apply", "-f", "-", "--adopt", "--wait"), "did not write")
	sp.Apply(declared, "--delete-data", "--wait")
	c.has(sp, "configmap/old", "a=ours b=added theirs=kept")
	sp.Apply(c.manifest("ConfigMap", "old", ""), "--wait")
	c.has(sp, "configmap/old", "a=before theirs=kept")
}

func TestClusterPruneKeepsKeysThatOthersAdded(t *testing.T) {
	sp, c := start(t)
	kept := source("ConfigMap", "kept", "a: one")
	for _, kind := range []string{"ConfigMap", "Secret"} {
		set := strings.ToLower(kind)
		sp.Apply(kept+c.manifest(kind, "app", ""), "--set", set, "--wait")
		c.patch(set+"/app", `{"data": {"theirs": "a2VwdA=="}}`)
		before := c.content(set + "/app")
		sp.Mentions(sp.RunFailing(kept, "apply", "-f", "-", "--set", set, "--prune"), "--delete-data")
		c.has(sp, set+"/app", before)
		sp.Apply(kept, "--set", set, "--prune", "--delete-data", "--wait")
		c.has(sp, set+"/app", "absent")
		sp.Run("delete", "configmap.core/kept")
	}
}

func TestClusterIsKnownByANamespace(t *testing.T) {
	sp, c := start(t)
	const settings = "configmap.kubernetes/settings"
	sp.Apply(c.manifest("ConfigMap", "settings", "data: {a: one}"), "--wait")

	// Its tokens end with the ServiceAccount.
	c.Run("delete", "serviceaccount", "setpoint")
	c.Run("create", "serviceaccount", "setpoint")
	sp.Apply(c.config()+c.manifest("ConfigMap", "settings", "data: {a: two}"), "--wait")
	c.has(sp, "configmap/settings", "a=two")

	// To the provider, this looks like another cluster.
	other := newCluster(t)
	c.Run("create", "rolebinding", "other", "--role=setpoint", "--serviceaccount="+other.Namespace+":setpoint")
	sp.Apply(other.config() + c.manifest("ConfigMap", "settings", "data: {a: three}"))
	sp.AwaitSynced(settings, "TargetChanged")
	c.has(sp, "configmap/settings", "a=two")

	sp.Apply(strings.Replace(c.config(), ", identityNamespace: "+c.Namespace, "", 1))
	sp.AwaitStatus(settings, "kube-system", "set the ProviderConfig's identityNamespace")
}

func TestClusterRefusalsNameTheirCause(t *testing.T) {
	sp, c := start(t)
	cases := map[string]struct{ manifest, want string }{
		"key":   {c.manifest("Secret", "key", `plainData: {"a b": c}`), "is not a valid key"},
		"stamp": {c.manifest("Secret", "stamp", "annotations: {setpoint.dev/uid: x}"), "is Setpoint's or kubectl's"},
		"type":  {c.manifest("Secret", "type", "type: kubernetes.io/tls"), "tls.crt"},
		"name":  {c.manifest("Secret", e2e.WithExternalName("name", "a/b"), ""), "not a valid name"},
		"elsewhere": {
			e2e.Manifest(apiVersion, "Secret", "elsewhere", "forProvider: {namespace: default}"), "forbidden",
		},
	}
	for name, refused := range cases {
		sp.Apply(refused.manifest)
		sp.AwaitStatus("secret.kubernetes/"+name, refused.want)
	}
	sp.Run("delete", "secret.kubernetes", "--all", "--delete-data")
	sp.Equal("the Secrets in the cluster", c.Run("get", "secrets", "-o", "name"), "")
	literal := c.manifest("Secret", "literal", "stringData: {a: in-the-spec}")
	sp.Mentions(sp.RunFailing(literal, "apply", "-f", "-"), "stringData.a", "Secret")
}
