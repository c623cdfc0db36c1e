package composites_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/test/e2e"
)

// statusSuite has the providers postgres, compose and sim. Its tests share them, so each uses its own names.
type statusSuite struct {
	*e2e.Setpoint
	server *e2e.Postgres
}

func TestStatusAndWaitsReflectTheRealState(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	sp.AddProvider("compose")
	sp.AddProvider("sim")
	// These take a while to count as failures, so they go first.
	statusSuite{sp, server}.declareDangling()
	for _, c := range []struct {
		name string
		test func(statusSuite)
	}{
		{"a wait covers the users of a value, to any depth", statusSuite.usersOfAValue},
		{"a wait covers the users of a Secret", statusSuite.usersOfASecret},
		{"a wait covers what reads a resource", statusSuite.readers},
		{"a wait covers an outer instance whose inner definition changes", statusSuite.innerDefinition},
		{"a definition that breaks its instances is not Ready", statusSuite.brokenDefinition},
		{"a plan fails if the apply would be blocked", statusSuite.blockedPlan},
		{"a schema's rules hold", statusSuite.schemaRules},
		{"plan and drift list what a patch has added", statusSuite.patchedFields},
		{"a config shows that it cannot log in", statusSuite.wrongPassword},
		{"a reference to nothing is a failure", statusSuite.dangling},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.test(statusSuite{sp.Subtest(t), server})
		})
	}
}

func (sp statusSuite) limitOf(role string) string {
	return sp.server.Asking("SELECT rolconnlimit FROM pg_roles WHERE rolname = '" + role + "'")()
}

func (sp statusSuite) healthOf(name string) func() string {
	return func() string { return health.Name(client.HealthOf(sp.Get(name))) }
}

// valueOf refers to the value v of a Widget.
func valueOf(name string) string {
	return "{$from: widget/" + name + ", path: status.atProvider.data.v}"
}

func (sp statusSuite) usersOfAValue() {
	source := func(v string) string { return e2e.Widget("origin", "forProvider: {data: {v: "+v+"}}") }
	users := e2e.Widget("middle", "forProvider: {latency: 300ms, data: {v: "+valueOf("origin")+"}}") +
		e2e.Role("end", "forProvider: {connectionLimit: "+valueOf("middle")+"}")
	sp.Apply(source("1")+users, "--wait")
	sp.Apply(source("2")+users, "--wait")
	sp.Equal("the limit after a wait for the whole file", sp.limitOf("end"), "2")
	sp.Apply(source("3"), "--wait")
	sp.Equal("the limit after a wait for the source alone", sp.limitOf("end"), "3")
	sp.Mentions(sp.Run("history", "role/end"), "a new value in widget/middle")

	// Every wait fails while a dependent resource cannot accept the value.
	for range 2 {
		sp.Mentions(sp.RunFailing(source("many"), "apply", "-f", "-", "--wait", "--timeout", "2s"),
			"role/end", "connectionLimit")
	}
	sp.Apply(source("4"), "--wait")
	sp.Equal("the limit after the correction", sp.limitOf("end"), "4")

	// A paused dependent blocks the wait only if the value that it uses has changed.
	sp.Run("pause", "role/end")
	sp.Apply(source("4, other: 1"), "--wait")
	sp.Mentions(sp.RunFailing(source("5"), "apply", "-f", "-", "--wait"), "role/end is paused")
	sp.Run("resume", "role/end")
	sp.Apply(source("5"), "--wait")
	sp.Equal("the limit after the pause", sp.limitOf("end"), "5")
}

func (sp statusSuite) usersOfASecret() {
	sp.Apply(e2e.Secret("chosen", "first-password")+
		e2e.Role("chooser", "forProvider: {login: true, password: {$from: secret/chosen, key: password}}"), "--wait")
	verifier := sp.server.Asking("SELECT rolpassword FROM pg_authid WHERE rolname = 'chooser'")
	before := verifier()
	sp.Run("freeze", "--all")
	// The wait covers the role even while the role has an edit of its own in progress.
	sp.Run("patch", "role/chooser", "-p", "spec: {forProvider: {connectionLimit: 2}}")
	sp.Mentions(sp.RunFailing(e2e.Secret("chosen", "second-password"), "apply", "-f", "-", "--wait"),
		"role/chooser", "freeze")
	sp.Run("unfreeze", "--all")
	sp.Apply(e2e.Secret("chosen", "second-password"), "--wait")
	if verifier() == before {
		sp.T.Error("the wait ended while the role had its old password")
	}
}

// limitedBy returns a definition whose instances each have a Role of their name, with a limit from an expression.
func limitedBy(kind, limit string, entries ...string) string {
	entries = append(entries, `{id: it, template: {`+e2e.RoleKind+`, metadata: {name: "${self.metadata.name}"},
  spec: {forProvider: {connectionLimit: "${`+limit+`}"}}}}`)
	definition := e2e.ComposedOf(kind, "{"+e2e.RoleKind+"}", strings.Join(entries, ", "))
	return strings.Replace(definition, "children:", "related: [{"+widgetKind+"}], children:", 1)
}

const widgetKind = "apiVersion: sim.setpoint.dev/v1, kind: Widget"

func (sp statusSuite) readers() {
	setting := func(v string) string { return e2e.Widget("setting", "forProvider: {data: {v: "+v+"}}") }
	reader := limitedBy("Reader", "setting.status.atProvider.data.v",
		"{id: setting, read: {"+widgetKind+", name: setting}}")
	sp.Apply(setting("1")+reader+e2e.InstanceOf("Reader", "reader", ""), "--wait")
	for _, v := range []string{"2", "3", "4"} {
		sp.Apply(setting(v), "--wait")
		sp.Equal("the limit", sp.limitOf("reader"), v)
	}
	sp.Run("pause", "reader/reader")
	sp.Apply(setting("4"), "--wait")
	sp.Mentions(sp.RunFailing(setting("5"), "apply", "-f", "-", "--wait"), "reader/reader is paused")
	sp.Run("resume", "reader/reader")

	// A reader that is stuck blocks only waits for resources that its selector matches.
	counted := func(v string) string {
		return e2e.Widget("counted, labels: {counted: 'yes'}", "forProvider: {data: {v: "+v+"}}")
	}
	counter := limitedBy("Counter", "all[0].status.atProvider.data.v",
		"{id: all, read: {"+widgetKind+", selector: counted=yes}}")
	sp.Apply(counted("1")+counter+e2e.InstanceOf("Counter", "counter", ""), "--wait")
	sp.Run("pause", "role/counter")
	sp.Mentions(sp.RunFailing(counted("2"), "apply", "-f", "-", "--wait"), "role/counter is paused")
	sp.Apply(e2e.Widget("uncounted", "forProvider: {}"), "--wait")
	sp.Run("resume", "role/counter")
	sp.Apply(counted("2"), "--wait")
	sp.Equal("the limit", sp.limitOf("counter"), "2")
}

func (sp statusSuite) innerDefinition() {
	const innerKind = "apiVersion: example.com/v1, kind: Inner"
	outer := e2e.ComposedOf("Outer", "{"+innerKind+"}",
		`{id: it, template: {`+innerKind+`, metadata: {name: nested}, spec: {}}}`) +
		e2e.InstanceOf("Outer", "o", "")
	sp.Apply(limitedBy("Inner", "1")+outer, "--wait")
	sp.Apply(limitedBy("Inner", "2")+outer, "--wait")
	sp.Equal("the limit", sp.limitOf("nested"), "2")

	// The outer instance is not Ready before its children are, whoever asks.
	sp.Apply(limitedBy("Inner", "3"))
	sp.Run("wait", "--for=condition=Ready", "outer/o")
	sp.Equal("the limit", sp.limitOf("nested"), "3")
	sp.Apply(limitedBy("Inner", "4"))
	sp.Run("wait", "--for=condition=Ready", "kinddefinition/inners.example.com")
	sp.Equal("the limit", sp.limitOf("nested"), "4")
}

func (sp statusSuite) brokenDefinition() {
	const name = "kinddefinition/logins.example.com"
	sp.Apply(limitedBy("Login", "10 / size(self.spec.names)")+e2e.InstanceOf("Login", "sound", "names: [a]"), "--wait")
	sp.Apply(e2e.InstanceOf("Login", "unsound", "names: []"))
	sp.AwaitSynced("login/unsound", "ReconcileError")
	// An instance that was already failing does not block an edit of the definition.
	sp.Apply(limitedBy("Login", "20 / size(self.spec.names)"), "--wait")
	sp.Equal("the limit", sp.limitOf("sound"), "20")

	for range 2 {
		said := sp.RunFailing(limitedBy("Login", "10 / (size(self.spec.names) - 1)"), "apply", "-f", "-", "--wait")
		sp.Mentions(said, "login/sound", "division by zero")
	}
	sp.AwaitSynced(name, "InstancesFailing")
	sp.Equal("the definition's health", sp.healthOf(name)(), "failing")
	sp.Apply(limitedBy("Login", "7"), "--wait")
	sp.Equal("the limit", sp.limitOf("sound"), "7")
	sp.Equal("the definition's health", sp.healthOf(name)(), "ready")
}

func (sp statusSuite) blockedPlan() {
	saved := filepath.Join(sp.T.TempDir(), "plan")
	ownedBy := func(owner, path string) string {
		return e2e.Database("planned", "forProvider: {owner: {$from: role/"+owner+", path: status.atProvider."+path+"}}")
	}
	sp.Apply(e2e.Role("planner", "forProvider: {}"), "--wait")
	sp.server.SQL("CREATE ROLE stranger")
	for _, manifests := range []string{
		ownedBy("typo", "name"), ownedBy("planner", "absent"), e2e.Role("stranger", "forProvider: {}"),
		e2e.Role("planned", "providerConfigRef: {name: typo}, forProvider: {}"),
	} {
		sp.Mentions(sp.RunFailing(manifests, "plan", "-f", "-", "--out", saved), "could not get past", "was not written")
	}
	if _, err := os.Stat(saved); err == nil {
		sp.T.Error("a plan that fails was saved")
	}
	sp.Run("pause", "role/planner")
	sp.Mentions(sp.RunWithInput(e2e.Role("planner", "forProvider: {connectionLimit: 1}")+
		ownedBy("planner", "name"), "plan", "-f", "-"), "2 blocked")
}

func (sp statusSuite) schemaRules() {
	box := func(schema string) string {
		return e2e.Manifest("setpoint.dev/v1", "KindDefinition", "boxes.example.com",
			"apiVersion: example.com/v1, kind: Box, schema: {type: object, "+schema+"}")
	}
	sp.Mentions(sp.RunFailing(box("properties: {size: {type: integer, maximun: 5}}"), "apply", "-f", "-"),
		"spec.schema.properties.size.maximun", "maximum")
	sp.Apply(box(`properties: {size: {type: integer, default: 1,
    x-kubernetes-validations: [{rule: "self >= oldSelf", message: cannot shrink}]}},
  x-kubernetes-validations: [{rule: "self.size < 9", message: no large boxes}]`))
	sp.Mentions(sp.RunFailing(e2e.InstanceOf("Box", "b", "size: 9"), "apply", "-f", "-"), "no large boxes")
	sp.Apply(e2e.InstanceOf("Box", "b", "size: 5"))
	sp.Mentions(sp.RunFailing("", "patch", "box/b", "-p", "spec: {size: 4}"), "spec.size: cannot shrink")
	sp.Mentions(sp.RunFailing("", "patch", "box/b", "-p", "spec: {size: 10}"), "no large boxes")
	sp.Equal("the spec", sp.Get("box/b").GetSpec(), `{"size":5}`)
}

func (sp statusSuite) patchedFields() {
	file := e2e.Role("patched", "forProvider: {connectionLimit: 3}")
	sp.Apply(file, "--wait")
	sp.Run("patch", "role/patched", "-p", "spec: {forProvider: {login: true}}")
	sp.Run("wait", "--for=condition=Ready", "role/patched")
	sp.Mentions(sp.RunWithInput(file, "plan", "-f", "-", "--detailed-exitcode"),
		"set by a patch", "spec.forProvider.login: true")
	sp.Mentions(sp.Run("drift", "role/patched"), "login", "set by a patch")

	sp.Apply(e2e.Secret("extended", "password"))
	sp.Run("patch", "secret/extended", "-p", "stringData: {extra: hidden-value}")
	said := sp.RunWithInput(e2e.Secret("extended", "password"), "plan", "-f", "-") + sp.Run("drift", "secret/extended")
	sp.Mentions(said, "stringData.extra", "set by a patch")
	sp.Mentions(sp.Run("drift"), "secret/extended", "role.postgres.setpoint.dev/patched")
	sp.Lacks("the plan and the drift", said, "hidden-value")

	// A token cannot use a UID to learn about a resource in another namespace.
	outsider, err := client.New(sp.State.Address,
		strings.TrimSpace(sp.Run("token", "create", "--role", "viewer", "-n", "elsewhere")))
	sp.Must(err)
	defer func() { sp.Must(outsider.Close()) }()
	patched, err := outsider.Patched(sp.T.Context(), []*apiv1.Resource{sp.Get("role/patched")})
	sp.Must(err)
	sp.Equal("what an outsider sees", fmt.Sprint(patched), "[]")

	file = e2e.Role("patched", "forProvider: {connectionLimit: 3, login: true}")
	sp.Apply(file)
	if said := sp.RunWithInput(file, "plan", "-f", "-") +
		sp.Run("drift", "role/patched"); strings.Contains(said, "by a patch") {
		sp.T.Errorf("a field that the file has taken over is still listed:\n%s", said)
	}
}

func (sp statusSuite) wrongPassword() {
	const config = "providerconfig.postgres/second"
	sp.Apply(sp.server.Config("second", e2e.ManagerPassword)+
		e2e.Role("through", "providerConfigRef: {name: second}, forProvider: {}"), "--wait")
	said := sp.RunFailing(e2e.Secret("second-login", "wrong"), "apply", "-f", "-", "--wait", "--timeout", "3s")
	sp.Mentions(said, "providerconfig/second", "password authentication failed")
	sp.Mentions(sp.AwaitSynced(config, "ReconcileError"), "password authentication failed")
	sp.Equal("the config's health", sp.healthOf(config)(), "failing")
	sp.Equal("the other config's health", sp.healthOf("providerconfig.postgres/default")(), "ready")

	sp.Apply(e2e.Secret("second-login", e2e.ManagerPassword), "--wait")
	sp.Equal("the config's health", sp.healthOf(config)(), "ready")
}

func (sp statusSuite) declareDangling() {
	reader := limitedBy("Lost", "nothing.status.atProvider.data.v", "{id: nothing, read: {"+widgetKind+", name: nothing}}")
	parent := e2e.ComposedOf("Holder", "{"+e2e.RoleKind+"}",
		`{id: it, template: {`+e2e.RoleKind+
			`, metadata: {name: held}, spec: {dependsOn: [widget/nothing], forProvider: {}}}}`)
	sp.Apply(e2e.Role("dangles", "forProvider: {connectionLimit: "+valueOf("nothing")+"}") +
		e2e.Role("unconfigured", "providerConfigRef: {name: nothing}, forProvider: {}") +
		limitedBy("Misspelt", "there.status.atProvider.nothing", "{id: there, read: {"+widgetKind+", name: there}}") +
		e2e.Widget("there", "forProvider: {}") + e2e.InstanceOf("Misspelt", "misspelt", "") +
		reader + e2e.InstanceOf("Lost", "lost", "") + parent + e2e.InstanceOf("Holder", "holder", "") +
		// A reference to a connection secret that has not been written yet is not dangling.
		e2e.Role("writer",
			"dependsOn: [widget/nothing], writeConnectionSecretToRef: {name: coming}, forProvider: {login: true}") +
		e2e.Role("patient", "forProvider: {login: true, password: {$from: secret/coming, key: password}}"))
	sp.Equal("the health at first", sp.healthOf("role/dangles")(), "converging")
}

func (sp statusSuite) dangling() {
	for _, name := range []string{"role/dangles", "role/unconfigured", "lost/lost"} {
		sp.Mentions(sp.AwaitSynced(name, "DependencyNotFound"), "nothing", "does not exist")
		sp.Equal("the health of "+name, sp.healthOf(name)(), "failing")
	}
	sp.Mentions(sp.AwaitSynced("misspelt/misspelt", "DependencyNotFound"), "no such key: nothing")
	sp.Eventually("the parent's health", "failing", sp.healthOf("holder/holder"))
	sp.Mentions(sp.RunFailing("", "reconcile", "role/patient"), "WaitingForDependency")

	sp.Apply(e2e.Widget("nothing", "forProvider: {data: {v: 6}}"))
	sp.Run("wait", "--for=condition=Ready", "role/dangles", "lost/lost", "holder/holder", "role/patient")
	sp.Equal("the limits", sp.limitOf("dangles")+sp.limitOf("lost"), "66")
}
