package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/libs/client"
)

// field returns what a JSONPath picks from a resource.
func (w *world) field(name, path string) string {
	w.t.Helper()
	return w.run("get", name, "-o", "jsonpath={"+path+"}")
}

// state returns a condition as "True/Available".
func (w *world) state(name, condition string) string {
	w.t.Helper()
	c := client.ConditionOf(w.get(name), condition)
	return c.Status + "/" + c.Reason
}

func (w *world) awaitState(name, condition, want string) {
	w.t.Helper()
	w.eventually(condition+" of "+name, want, func() string { return w.state(name, condition) })
}

func pick(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func TestEveryCombinationOfPolicies(t *testing.T) {
	t.Parallel()
	w, d := depotWorld(t)
	type combination struct {
		name                              string
		create, update, destroy, lateInit bool
	}
	var all []combination
	var manifests string
	for bits := range 16 {
		for _, deletion := range []string{"", "Delete", "Orphan"} {
			c := combination{fmt.Sprint(bits, strings.ToLower(deletion)), bits&1 != 0, bits&2 != 0, bits&4 != 0 && deletion != "Orphan", bits&8 != 0}
			spec := fmt.Sprintf("forProvider: {size: 20}, deletionPolicy: %s, managementPolicies: [Observe%s%s%s%s]", pick(deletion == "", "null", deletion),
				pick(c.create, ", Create", ""), pick(c.update, ", Update", ""), pick(bits&4 != 0, ", Delete", ""), pick(c.lateInit, ", LateInitialize", ""))
			all, manifests = append(all, c), manifests+crateOf("new"+c.name, spec)+crateOf(named("old"+c.name, "old"+c.name), spec)
			d.put("old"+c.name, 10)
		}
	}
	w.apply(manifests)
	for _, c := range all {
		w.awaitSynced("crate/new"+c.name, pick(c.create, "ReconcileSuccess", "Missing"))
		w.awaitState("crate/new"+c.name, "Ready", pick(c.create, "True/Available", "False/Unavailable"))
		w.awaitState("crate/old"+c.name, "UpToDate", pick(c.update, "True/Matched", "False/Drifted"))
		old := w.get("crate/old" + c.name)
		if !client.IsReady(old) || strings.Contains(old.GetSpec(), `"shape":"cube"`) != c.lateInit {
			t.Errorf("old%s is not Ready, or is wrongly late-initialised: %v", c.name, old)
		}
	}
	w.awaitPolls(1)
	w.run("delete", "crate", "--all", "--delete-data")
	for _, c := range all {
		w.equal("the writes for new"+c.name, d.writes("new"+c.name), pick(c.create, "create"+pick(c.destroy, " delete", ""), ""))
		w.equal("the writes for old"+c.name, d.writes("old"+c.name), strings.TrimSpace(pick(c.update, "update", "")+pick(c.destroy, " delete", "")))
		w.equal("what is left of old"+c.name, d.size("old"+c.name)(), pick(c.destroy, "none", pick(c.update, "20", "10")))
	}
}

func TestObserversShareAThingAndOwnersDoNot(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	server.sql("CREATE ROLE app CONNECTION LIMIT 10; GRANT app TO manager WITH ADMIN OPTION")
	before := len(server.statements())
	watcher := role(named("watcher", "app"), "managementPolicies: [Observe], forProvider: {connectionLimit: 20}")
	w.apply(watcher+role("app", "managementPolicies: [Observe]"), "--wait")
	w.equal("UpToDate", w.state("role/watcher", "UpToDate"), "False/Drifted")
	w.equal("the drift", w.field("role/watcher", ".status.drift[0]['path','observed','desired']"), "connectionLimit 10 20")
	w.mentions(w.run("drift"), "watcher", "connectionLimit", "10", "20")
	revision := w.revision()
	w.awaitPolls(2)
	w.equal("the revision", w.revision(), revision)
	w.equal("the statements", fmt.Sprint(server.statements()[before:]), "[]")

	// Having looked at a thing is no consent to take it over.
	w.apply(role("app", "forProvider: {connectionLimit: 30}"))
	w.awaitSynced("role/app", "AlreadyExists")
	w.apply(role("app", "forProvider: {connectionLimit: 30}"), "--adopt", "--wait")
	w.eventually("what the observer sees", "30", func() string { return w.field("role/watcher", ".status.drift[0].observed") })

	w.apply(server.config("default", managerPassword), "-n", "team")
	for _, second := range []string{role("app", ""), role(named("app", "app"), "forProvider: {connectionLimit: 1}")} {
		w.mentions(w.refused(second, "apply", "-f", "-", "-n", "team", "--wait"), "already has an owner, a resource of another namespace,")
	}
	w.run("delete", "role/watcher")
	w.run("delete", "role/app", "-n", "team")
	w.equal("the limit", server.sql("SELECT rolconnlimit FROM pg_roles WHERE rolname = 'app'"), "30")
}

func TestWithoutCreateAMissingThingIsReported(t *testing.T) {
	t.Parallel()
	w, d := depotWorld(t)
	w.mentions(w.refused(crateOf(named("box", "box"), "managementPolicies: [Observe, Update], forProvider: {size: 2}"), "apply", "-f", "-", "--wait"),
		"does not exist", "lacks Create")
	w.equal("Ready", w.state("crate/box", "Ready"), "False/Unavailable")
	w.equal("the writes", d.writes("box"), "")
	d.put("box", 1)
	w.eventually("the size", "2", d.size("box"))
}

func TestLateInitialisedFieldsAreShownAndNotManaged(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	original := role("app", "forProvider: {login: true}")
	w.apply(original, "--wait")
	w.equal("the limit and the generation", w.field("role/app", ".spec.forProvider.connectionLimit} {.metadata.generation"), "-1 1")
	w.mentions(w.apply(original)+w.apply(w.run("get", "role/app", "-o", "yaml"))+w.apply(original), strings.Repeat("role.postgres.setpoint.dev/app unchanged\n", 3))

	server.sql("ALTER ROLE app CONNECTION LIMIT 7")
	w.eventually("the spec's limit", "7", func() string { return w.field("role/app", ".spec.forProvider.connectionLimit") })

	// An export that is edited declares the edit, and not all that it carries along.
	w.apply(strings.Replace(w.run("get", "role/app", "-o", "yaml"), "login: true", "login: false", 1), "--wait")
	w.run("label", "role/app", "team=a")
	w.apply(original, "--wait")
	limit := server.asks("SELECT rolconnlimit FROM pg_roles WHERE rolname = 'app'")
	w.equal("the limit", limit(), "7")

	w.mentions(w.apply(role("app", "forProvider: {login: true, connectionLimit: 7}"), "--wait"), "configured")
	server.sql("ALTER ROLE app CONNECTION LIMIT 8")
	w.eventually("the limit, once declared", "7", limit)
	w.apply(original, "--wait")
	w.equal("the limit, once removed", limit(), "-1")
	if spec := w.get("role/app").GetSpec(); strings.Contains(spec, "connectionLimit") {
		t.Errorf("a removed field is back in %s", spec)
	}
}

func TestIgnoredFieldsAreSetOnceAndLeftToOthers(t *testing.T) {
	t.Parallel()
	w, d := depotWorld(t)
	box := func(note string) string {
		return crateOf("box", "ignoreFields: [spec.forProvider.size, shape], forProvider: {size: 5, shape: "+note+", note: "+note+"}")
	}
	w.apply(box("first"), "--wait")
	w.equal("the size at create", d.size("box")(), "5")
	d.put("box", 9)
	w.eventually("the observed size", "9", func() string { return w.field("crate/box", ".status.atProvider.size") })
	w.apply(box("second"), "--wait")
	w.equal("the crate", fmt.Sprint(d.size("box")(), d.thing("a/box").Note, d.thing("a/box").Shape), "9secondfirst")
	w.apply(crateOf("box", "ignoreFields: [size, shape], forProvider: {note: third}"), "--wait")
	w.equal("the size, once removed", d.size("box")(), "9")
	w.equal("the writes", d.writes("box"), "create update update")
}

func TestAFieldOfEachElementCanBeLeftToOthers(t *testing.T) {
	t.Parallel()
	w, d := depotWorld(t)
	box := func(bays string) string {
		return crateOf("box", `ignoreFields: ["bays[*].load"], forProvider: {bays: [`+bays+"]}")
	}
	w.apply(box("{name: a, load: 1}, {name: b, load: 2}"), "--wait")
	w.equal("the bays at create", fmt.Sprint(d.thing("a/box").Bays), "[{a 1} {b 2}]")
	d.edit(func(things map[string]crate) { things["a/box"].Bays[1].Load = 9 })
	w.run("reconcile", "crate/box")
	w.equal("the writes", d.writes("box"), "create")
	w.apply(box("{name: c, load: 3}, {name: b, load: 2}"), "--wait")
	w.equal("the bays after an edit", fmt.Sprint(d.thing("a/box").Bays), "[{c 3} {b 9}]")
}

func TestARemovedFieldThatCannotBeResetIsNotMatched(t *testing.T) {
	t.Parallel()
	w, d := depotWorld(t)
	upToDate := func() string { return w.field("crate/box", `.status.conditions[?(@.type=="UpToDate")].reason`) }
	w.apply(crateOf("box", "forProvider: {label: fragile, size: 5}"), "--wait")
	w.mentions(w.feed(crateOf("box", ""), "plan", "-f", "-"), `label is no longer declared and cannot be reset, so it keeps "fragile"`)
	w.apply(crateOf("box", ""), "--wait")
	w.equal("the crate", fmt.Sprint(d.thing("a/box").Label, d.thing("a/box").Size), "fragile1")
	// What could be reset is no longer managed.
	d.put("box", 7)
	w.run("reconcile", "crate/box")
	w.equal("the size and the status", d.size("box")()+" "+upToDate(), "7 NotReset")
	w.apply(crateOf("box", "ignoreFields: [label]"), "--wait")
	w.equal("the status once it is left to others", upToDate(), "Matched")
}

func TestIfMissingDecidesAboutAThingThatHasVanished(t *testing.T) {
	t.Parallel()
	w, d := depotWorld(t)
	d.put("adopted", 1)
	w.apply(crateOf("held", "ifMissing: Hold")+crateOf(named("adopted", "adopted"), "ifMissing: Recreate"), "--wait")
	d.remove("a/held")
	d.remove("a/adopted")
	w.eventually("the adopted crate", "1", d.size("adopted"))
	w.awaitSynced("crate/held", "Missing")
	w.equal("the drift", w.field("crate/held", ".status.drift[0].path"), "exists")
	w.equal("the writes", d.writes("held"), "create")
	w.run("resolve", "crate/held", "--create")
	w.eventually("the held crate", "1", d.size("held"))
}

func TestRepairsThatKeepBeingUndoneAreAFight(t *testing.T) {
	t.Parallel()
	w, d := depotWorld(t)
	w.apply(crateOf("box", "forProvider: {size: 1}"), "--wait")
	w.apply(crateOf("box", "forProvider: {size: 2}"), "--wait")
	w.awaitEvent("crate/box", "updated size: observed 1, desired 2")
	for range 3 {
		w.equal("what is contested so far", w.field("crate/box", ".status.contested"), "")
		d.put("box", 7)
		w.run("reconcile", "crate/box")
		w.equal("the size", d.size("box")(), "2")
	}
	w.awaitEvent("crate/box", "corrected drift in size: observed 7, desired 2")
	w.awaitEvent("crate/box", "Warning", "FightingAnotherWriter", "size", "spec.ignoreFields")
	w.equal("what is contested", w.field("crate/box", ".status.contested[*]"), "size")
	w.apply(crateOf("box", "ignoreFields: [size], forProvider: {size: 2}"), "--wait")
	w.equal("what is contested once it is ignored", w.field("crate/box", ".status.contested"), "")
}
