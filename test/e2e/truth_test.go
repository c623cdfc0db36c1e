package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// truthWorld has Postgres, compositions and the sim provider. Its tests share it, and so use names of their own.
type truthWorld struct {
	*world
	server *target
}

func TestGreenMeansTrue(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	w.startProvider("compose")
	w.startProvider("sim")
	// These take a while to count as failures, so they go first.
	truthWorld{w, server}.declareDangling()
	for _, c := range []struct {
		name string
		test func(truthWorld)
	}{
		{"a wait covers the users of a value, to any depth", truthWorld.usersOfAValue},
		{"a wait covers the users of a Secret", truthWorld.usersOfASecret},
		{"a wait covers what reads a resource", truthWorld.readers},
		{"a wait covers an outer instance whose inner definition changes", truthWorld.innerDefinition},
		{"a definition that breaks its instances is not Ready", truthWorld.brokenDefinition},
		{"a plan fails where the apply would not get past", truthWorld.blockedPlan},
		{"a schema's rules hold", truthWorld.schemaRules},
		{"plan and drift list what a patch has added", truthWorld.patchedFields},
		{"a config shows that it cannot log in", truthWorld.wrongPassword},
		{"a reference to nothing is a failure", truthWorld.dangling},
	} {
		t.Run(c.name, func(t *testing.T) {
			own := *w
			own.t = t
			c.test(truthWorld{&own, server})
		})
	}
}

func (w truthWorld) limitOf(role string) string {
	return w.server.asks("SELECT rolconnlimit FROM pg_roles WHERE rolname = '" + role + "'")()
}

func (w truthWorld) healthOf(name string) func() string {
	return func() string { return health.Name(client.HealthOf(w.get(name))) }
}

// valueOf refers to the value v of a Widget.
func valueOf(name string) string {
	return "{$from: widget/" + name + ", path: status.atProvider.data.v}"
}

func (w truthWorld) usersOfAValue() {
	source := func(v string) string { return widget("origin", "forProvider: {data: {v: "+v+"}}") }
	users := widget("middle", "forProvider: {latency: 300ms, data: {v: "+valueOf("origin")+"}}") +
		role("end", "forProvider: {connectionLimit: "+valueOf("middle")+"}")
	w.apply(source("1")+users, "--wait")
	w.apply(source("2")+users, "--wait")
	w.equal("the limit after a wait for the whole file", w.limitOf("end"), "2")
	w.apply(source("3"), "--wait")
	w.equal("the limit after a wait for the source alone", w.limitOf("end"), "3")
	w.mentions(w.run("history", "role/end"), "a new value in widget/middle")

	// A user that cannot take the value fails each wait until it has.
	for range 2 {
		w.mentions(w.refused(source("many"), "apply", "-f", "-", "--wait", "--timeout", "2s"), "role/end", "connectionLimit")
	}
	w.apply(source("4"), "--wait")
	w.equal("the limit after the correction", w.limitOf("end"), "4")

	// A paused user holds up only a change of the value that it uses.
	w.run("pause", "role/end")
	w.apply(source("4, other: 1"), "--wait")
	w.mentions(w.refused(source("5"), "apply", "-f", "-", "--wait"), "role/end is paused")
	w.run("resume", "role/end")
	w.apply(source("5"), "--wait")
	w.equal("the limit after the pause", w.limitOf("end"), "5")
}

func (w truthWorld) usersOfASecret() {
	w.apply(secret("chosen", "first-password")+role("chooser", "forProvider: {login: true, password: {$from: secret/chosen, key: password}}"), "--wait")
	verifier := w.server.asks("SELECT rolpassword FROM pg_authid WHERE rolname = 'chooser'")
	before := verifier()
	w.run("freeze", "--all")
	// An edit of its own that is under way does not excuse it.
	w.run("patch", "role/chooser", "-p", "spec: {forProvider: {connectionLimit: 2}}")
	w.mentions(w.refused(secret("chosen", "second-password"), "apply", "-f", "-", "--wait"), "role/chooser", "freeze")
	w.run("unfreeze", "--all")
	w.apply(secret("chosen", "second-password"), "--wait")
	if verifier() == before {
		w.t.Error("the wait ended while the role had its old password")
	}
}

// limitedBy returns a definition whose instances each have a Role of their name, with a limit from an expression.
func limitedBy(kind, limit string, entries ...string) string {
	entries = append(entries, `{id: it, template: {`+roleKind+`, metadata: {name: "${self.metadata.name}"},
  spec: {forProvider: {connectionLimit: "${`+limit+`}"}}}}`)
	definition := composedOf(kind, "{"+roleKind+"}", strings.Join(entries, ", "))
	return strings.Replace(definition, "children:", "related: [{"+widgetKind+"}], children:", 1)
}

const widgetKind = "apiVersion: sim.setpoint.dev/v1, kind: Widget"

func (w truthWorld) readers() {
	setting := func(v string) string { return widget("setting", "forProvider: {data: {v: "+v+"}}") }
	reader := limitedBy("Reader", "setting.status.atProvider.data.v", "{id: setting, read: {"+widgetKind+", name: setting}}")
	w.apply(setting("1")+reader+instanceOf("Reader", "reader", ""), "--wait")
	for _, v := range []string{"2", "3", "4"} {
		w.apply(setting(v), "--wait")
		w.equal("the limit", w.limitOf("reader"), v)
	}
	w.run("pause", "reader/reader")
	w.apply(setting("4"), "--wait")
	w.mentions(w.refused(setting("5"), "apply", "-f", "-", "--wait"), "reader/reader is paused")
	w.run("resume", "reader/reader")

	// A reader that is stuck holds up only what its selector matches.
	counted := func(v string) string {
		return widget("counted, labels: {counted: 'yes'}", "forProvider: {data: {v: "+v+"}}")
	}
	counter := limitedBy("Counter", "all[0].status.atProvider.data.v", "{id: all, read: {"+widgetKind+", selector: counted=yes}}")
	w.apply(counted("1")+counter+instanceOf("Counter", "counter", ""), "--wait")
	w.run("pause", "role/counter")
	w.mentions(w.refused(counted("2"), "apply", "-f", "-", "--wait"), "role/counter is paused")
	w.apply(widget("uncounted", "forProvider: {}"), "--wait")
	w.run("resume", "role/counter")
	w.apply(counted("2"), "--wait")
	w.equal("the limit", w.limitOf("counter"), "2")
}

func (w truthWorld) innerDefinition() {
	const innerKind = "apiVersion: example.com/v1, kind: Inner"
	outer := composedOf("Outer", "{"+innerKind+"}", `{id: it, template: {`+innerKind+`, metadata: {name: nested}, spec: {}}}`) +
		instanceOf("Outer", "o", "")
	w.apply(limitedBy("Inner", "1")+outer, "--wait")
	w.apply(limitedBy("Inner", "2")+outer, "--wait")
	w.equal("the limit", w.limitOf("nested"), "2")

	// The outer instance is not Ready before its children are, whoever asks.
	w.apply(limitedBy("Inner", "3"))
	w.run("wait", "--for=condition=Ready", "outer/o")
	w.equal("the limit", w.limitOf("nested"), "3")
	w.apply(limitedBy("Inner", "4"))
	w.run("wait", "--for=condition=Ready", "kinddefinition/inners.example.com")
	w.equal("the limit", w.limitOf("nested"), "4")
}

func (w truthWorld) brokenDefinition() {
	const name = "kinddefinition/logins.example.com"
	w.apply(limitedBy("Login", "10 / size(self.spec.names)")+instanceOf("Login", "sound", "names: [a]"), "--wait")
	w.apply(instanceOf("Login", "unsound", "names: []"))
	w.awaitSynced("login/unsound", "ReconcileError")
	// An instance that was failing already holds up no edit.
	w.apply(limitedBy("Login", "20 / size(self.spec.names)"), "--wait")
	w.equal("the limit", w.limitOf("sound"), "20")

	for range 2 {
		said := w.refused(limitedBy("Login", "10 / (size(self.spec.names) - 1)"), "apply", "-f", "-", "--wait")
		w.mentions(said, "login/sound", "division by zero")
	}
	w.awaitSynced(name, "InstancesFailing")
	w.equal("the definition's health", w.healthOf(name)(), "failing")
	w.apply(limitedBy("Login", "7"), "--wait")
	w.equal("the limit", w.limitOf("sound"), "7")
	w.equal("the definition's health", w.healthOf(name)(), "ready")
}

func (w truthWorld) blockedPlan() {
	saved := filepath.Join(w.t.TempDir(), "plan")
	ownedBy := func(owner, path string) string {
		return database("planned", "forProvider: {owner: {$from: role/"+owner+", path: status.atProvider."+path+"}}")
	}
	w.apply(role("planner", "forProvider: {}"), "--wait")
	w.server.sql("CREATE ROLE stranger")
	for _, manifests := range []string{
		ownedBy("typo", "name"), ownedBy("planner", "absent"), role("stranger", "forProvider: {}"),
		role("planned", "providerConfigRef: {name: typo}, forProvider: {}"),
	} {
		w.mentions(w.refused(manifests, "plan", "-f", "-", "--out", saved), "could not get past", "was not written")
	}
	if _, err := os.Stat(saved); err == nil {
		w.t.Error("a plan that fails was saved")
	}
	w.run("pause", "role/planner")
	w.mentions(w.feed(role("planner", "forProvider: {connectionLimit: 1}")+ownedBy("planner", "name"), "plan", "-f", "-"), "2 blocked")
}

func (w truthWorld) schemaRules() {
	box := func(schema string) string {
		return managed("setpoint.dev/v1", "KindDefinition", "boxes.example.com", "apiVersion: example.com/v1, kind: Box, schema: {type: object, "+schema+"}")
	}
	w.mentions(w.refused(box("properties: {size: {type: integer, maximun: 5}}"), "apply", "-f", "-"), "spec.schema.properties.size.maximun", "maximum")
	w.apply(box(`properties: {size: {type: integer, default: 1, x-kubernetes-validations: [{rule: "self >= oldSelf", message: cannot shrink}]}},
  x-kubernetes-validations: [{rule: "self.size < 9", message: no large boxes}]`))
	w.mentions(w.refused(instanceOf("Box", "b", "size: 9"), "apply", "-f", "-"), "no large boxes")
	w.apply(instanceOf("Box", "b", "size: 5"))
	w.mentions(w.refused("", "patch", "box/b", "-p", "spec: {size: 4}"), "spec.size: cannot shrink")
	w.mentions(w.refused("", "patch", "box/b", "-p", "spec: {size: 10}"), "no large boxes")
	w.equal("the spec", w.get("box/b").GetSpec(), `{"size":5}`)
}

func (w truthWorld) patchedFields() {
	file := role("patched", "forProvider: {connectionLimit: 3}")
	w.apply(file, "--wait")
	w.run("patch", "role/patched", "-p", "spec: {forProvider: {login: true}}")
	w.run("wait", "--for=condition=Ready", "role/patched")
	w.mentions(w.feed(file, "plan", "-f", "-", "--detailed-exitcode"), "set by a patch", "spec.forProvider.login: true")
	w.mentions(w.run("drift", "role/patched"), "login", "set by a patch")

	w.apply(secret("extended", "password"))
	w.run("patch", "secret/extended", "-p", "stringData: {extra: hidden-value}")
	said := w.feed(secret("extended", "password"), "plan", "-f", "-") + w.run("drift", "secret/extended")
	w.mentions(said, "stringData.extra", "set by a patch")
	w.mentions(w.run("drift"), "secret/extended", "role.postgres.setpoint.dev/patched")
	w.lacks("the plan and the drift", said, "hidden-value")

	// A token learns nothing of another namespace by a UID.
	outsider, err := client.New(w.State.Address, strings.TrimSpace(w.run("token", "create", "--role", "viewer", "-n", "elsewhere")))
	w.check(err)
	defer func() { w.check(outsider.Close()) }()
	patched, err := outsider.Patched(w.t.Context(), []*apiv1.Resource{w.get("role/patched")})
	w.check(err)
	w.equal("what an outsider sees", fmt.Sprint(patched), "[]")

	file = role("patched", "forProvider: {connectionLimit: 3, login: true}")
	w.apply(file)
	if said := w.feed(file, "plan", "-f", "-") + w.run("drift", "role/patched"); strings.Contains(said, "by a patch") {
		w.t.Errorf("a field that the file has taken over is still listed:\n%s", said)
	}
}

func (w truthWorld) wrongPassword() {
	const config = "providerconfig.postgres/second"
	w.apply(w.server.config("second", managerPassword)+role("through", "providerConfigRef: {name: second}, forProvider: {}"), "--wait")
	said := w.refused(secret("second-login", "wrong"), "apply", "-f", "-", "--wait", "--timeout", "3s")
	w.mentions(said, "providerconfig/second", "password authentication failed")
	w.mentions(w.awaitSynced(config, "ReconcileError"), "password authentication failed")
	w.equal("the config's health", w.healthOf(config)(), "failing")
	w.equal("the other config's health", w.healthOf("providerconfig.postgres/default")(), "ready")

	w.apply(secret("second-login", managerPassword), "--wait")
	w.equal("the config's health", w.healthOf(config)(), "ready")
}

func (w truthWorld) declareDangling() {
	reader := limitedBy("Lost", "nothing.status.atProvider.data.v", "{id: nothing, read: {"+widgetKind+", name: nothing}}")
	parent := composedOf("Holder", "{"+roleKind+"}",
		`{id: it, template: {`+roleKind+`, metadata: {name: held}, spec: {dependsOn: [widget/nothing], forProvider: {}}}}`)
	w.apply(role("dangles", "forProvider: {connectionLimit: "+valueOf("nothing")+"}") +
		role("unconfigured", "providerConfigRef: {name: nothing}, forProvider: {}") +
		limitedBy("Misspelt", "there.status.atProvider.nothing", "{id: there, read: {"+widgetKind+", name: there}}") +
		widget("there", "forProvider: {}") + instanceOf("Misspelt", "misspelt", "") +
		reader + instanceOf("Lost", "lost", "") + parent + instanceOf("Holder", "holder", "") +
		// A connection secret that is yet to be written is on its way.
		role("writer", "dependsOn: [widget/nothing], writeConnectionSecretToRef: {name: coming}, forProvider: {login: true}") +
		role("patient", "forProvider: {login: true, password: {$from: secret/coming, key: password}}"))
	w.equal("the health at first", w.healthOf("role/dangles")(), "converging")
}

func (w truthWorld) dangling() {
	for _, name := range []string{"role/dangles", "role/unconfigured", "lost/lost"} {
		w.mentions(w.awaitSynced(name, "DependencyNotFound"), "nothing", "does not exist")
		w.equal("the health of "+name, w.healthOf(name)(), "failing")
	}
	w.mentions(w.awaitSynced("misspelt/misspelt", "DependencyNotFound"), "no such key: nothing")
	w.eventually("the parent's health", "failing", w.healthOf("holder/holder"))
	w.mentions(w.refused("", "reconcile", "role/patient"), "WaitingForDependency")

	w.apply(widget("nothing", "forProvider: {data: {v: 6}}"))
	w.run("wait", "--for=condition=Ready", "role/dangles", "lost/lost", "holder/holder", "role/patient")
	w.equal("the limits", w.limitOf("dangles")+w.limitOf("lost"), "66")
}
