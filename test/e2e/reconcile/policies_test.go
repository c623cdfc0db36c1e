package reconcile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/libs/client"
	"github.com/setpoint/setpoint/test/e2e"
)

func TestEveryCombinationOfPolicies(t *testing.T) {
	t.Parallel()
	sp, d := e2e.StartWithDepot(t)
	type combination struct {
		name                              string
		create, update, destroy, lateInit bool
	}
	var all []combination
	var manifests string
	for bits := range 16 {
		for _, deletion := range []string{"", "Delete", "Orphan"} {
			c := combination{
				fmt.Sprint(bits, strings.ToLower(deletion)), bits&1 != 0, bits&2 != 0,
				bits&4 != 0 && deletion != "Orphan", bits&8 != 0,
			}
			spec := fmt.Sprintf("forProvider: {size: 20}, deletionPolicy: %s, managementPolicies: [Observe%s%s%s%s]",
				e2e.Pick(deletion == "", "null", deletion),
				e2e.Pick(c.create, ", Create", ""), e2e.Pick(c.update, ", Update", ""), e2e.Pick(bits&4 != 0, ", Delete", ""),
				e2e.Pick(c.lateInit, ", LateInitialize", ""))
			all = append(all, c)
			manifests = manifests + e2e.CrateManifest("new"+c.name, spec) +
				e2e.CrateManifest(e2e.WithExternalName("old"+c.name, "old"+c.name), spec)
			d.Put("old"+c.name, 10)
		}
	}
	sp.Apply(manifests)
	for _, c := range all {
		sp.AwaitSynced("crate/new"+c.name, e2e.Pick(c.create, "ReconcileSuccess", "Missing"))
		sp.AwaitCondition("crate/new"+c.name, "Ready", e2e.Pick(c.create, "True/Available", "False/Unavailable"))
		sp.AwaitCondition("crate/old"+c.name, "UpToDate", e2e.Pick(c.update, "True/Matched", "False/Drifted"))
		old := sp.Get("crate/old" + c.name)
		if !client.IsReady(old) || strings.Contains(old.GetSpec(), `"shape":"cube"`) != c.lateInit {
			t.Errorf("old%s is not Ready, or is wrongly late-initialised: %v", c.name, old)
		}
	}
	sp.AwaitPolls(1)
	sp.Run("delete", "crate", "--all", "--delete-data")
	for _, c := range all {
		sp.Equal("the writes for new"+c.name, d.Writes("new"+c.name),
			e2e.Pick(c.create, "create"+e2e.Pick(c.destroy, " delete", ""), ""))
		sp.Equal("the writes for old"+c.name, d.Writes("old"+c.name),
			strings.TrimSpace(e2e.Pick(c.update, "update", "")+e2e.Pick(c.destroy, " delete", "")))
		sp.Equal("what is left of old"+c.name, d.Size("old"+c.name)(),
			e2e.Pick(c.destroy, "none", e2e.Pick(c.update, "20", "10")))
	}
}

func TestObserversShareAnExternalResourceAndOwnersDoNot(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	server.SQL("CREATE ROLE app CONNECTION LIMIT 10; GRANT app TO manager WITH ADMIN OPTION")
	before := len(server.Statements())
	watcher := e2e.Role(e2e.WithExternalName("watcher", "app"),
		"managementPolicies: [Observe], forProvider: {connectionLimit: 20}")
	sp.Apply(watcher+e2e.Role("app", "managementPolicies: [Observe]"), "--wait")
	sp.Equal("UpToDate", sp.Condition("role/watcher", "UpToDate"), "False/Drifted")
	sp.Equal("the drift", sp.Field("role/watcher", ".status.drift[0]['path','observed','desired']"),
		"connectionLimit 10 20")
	sp.Mentions(sp.Run("drift"), "watcher", "connectionLimit", "10", "20")
	revision := sp.Revision()
	sp.AwaitPolls(2)
	sp.Equal("the revision", sp.Revision(), revision)
	sp.Equal("the statements", fmt.Sprint(server.Statements()[before:]), "[]")

	// Having observed an external resource is not consent to adopt it.
	sp.Apply(e2e.Role("app", "forProvider: {connectionLimit: 30}"))
	sp.AwaitSynced("role/app", "AlreadyExists")
	sp.Apply(e2e.Role("app", "forProvider: {connectionLimit: 30}"), "--adopt", "--wait")
	sp.Eventually("what the observer sees", "30",
		func() string { return sp.Field("role/watcher", ".status.drift[0].observed") })

	sp.Apply(server.Config("default", e2e.ManagerPassword), "-n", "team")
	for _, second := range []string{
		e2e.Role("app", ""), e2e.Role(e2e.WithExternalName("app", "app"), "forProvider: {connectionLimit: 1}"),
	} {
		sp.Mentions(sp.RunFailing(second, "apply", "-f", "-", "-n", "team", "--wait"),
			"already has an owner, a resource of another namespace,")
	}
	sp.Run("delete", "role/watcher")
	sp.Run("delete", "role/app", "-n", "team")
	sp.Equal("the limit", server.SQL("SELECT rolconnlimit FROM pg_roles WHERE rolname = 'app'"), "30")
}

func TestWithoutCreateAMissingExternalResourceIsReported(t *testing.T) {
	t.Parallel()
	sp, d := e2e.StartWithDepot(t)
	sp.Mentions(sp.RunFailing(e2e.CrateManifest(e2e.WithExternalName("box", "box"),
		"managementPolicies: [Observe, Update], forProvider: {size: 2}"), "apply", "-f", "-", "--wait"),
		"does not exist", "lacks Create")
	sp.Equal("Ready", sp.Condition("crate/box", "Ready"), "False/Unavailable")
	sp.Equal("the writes", d.Writes("box"), "")
	d.Put("box", 1)
	sp.Eventually("the size", "2", d.Size("box"))
}

func TestLateInitialisedFieldsAreShownAndNotManaged(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	original := e2e.Role("app", "forProvider: {login: true}")
	sp.Apply(original, "--wait")
	sp.Equal("the limit and the generation",
		sp.Field("role/app", ".spec.forProvider.connectionLimit} {.metadata.generation"), "-1 1")
	sp.Mentions(sp.Apply(original)+sp.Apply(sp.Run("get", "role/app", "-o", "yaml"))+sp.Apply(original),
		strings.Repeat("role.postgres.setpoint.dev/app unchanged\n", 3))

	server.SQL("ALTER ROLE app CONNECTION LIMIT 7")
	sp.Eventually("the spec's limit", "7",
		func() string { return sp.Field("role/app", ".spec.forProvider.connectionLimit") })

	// Applying an edited export declares the edited field, but not the late-initialised fields that came with it.
	sp.Apply(strings.Replace(sp.Run("get", "role/app", "-o", "yaml"), "login: true", "login: false", 1), "--wait")
	sp.Run("label", "role/app", "team=a")
	sp.Apply(original, "--wait")
	limit := server.Asking("SELECT rolconnlimit FROM pg_roles WHERE rolname = 'app'")
	sp.Equal("the limit", limit(), "7")

	sp.Mentions(sp.Apply(e2e.Role("app", "forProvider: {login: true, connectionLimit: 7}"), "--wait"), "configured")
	server.SQL("ALTER ROLE app CONNECTION LIMIT 8")
	sp.Eventually("the limit, once declared", "7", limit)
	sp.Apply(original, "--wait")
	sp.Equal("the limit, once removed", limit(), "-1")
	if spec := sp.Get("role/app").GetSpec(); strings.Contains(spec, "connectionLimit") {
		t.Errorf("a removed field is back in %s", spec)
	}
}

func TestIgnoredFieldsAreSetOnceAndLeftToOthers(t *testing.T) {
	t.Parallel()
	sp, d := e2e.StartWithDepot(t)
	box := func(note string) string {
		return e2e.CrateManifest("box",
			"ignoreFields: [spec.forProvider.size, shape], forProvider: {size: 5, shape: "+note+", note: "+note+"}")
	}
	sp.Apply(box("first"), "--wait")
	sp.Equal("the size at create", d.Size("box")(), "5")
	d.Put("box", 9)
	sp.Eventually("the observed size", "9", func() string { return sp.Field("crate/box", ".status.atProvider.size") })
	sp.Apply(box("second"), "--wait")
	sp.Equal("the crate", fmt.Sprint(d.Size("box")(), d.Crate("a/box").Note, d.Crate("a/box").Shape), "9secondfirst")
	sp.Apply(e2e.CrateManifest("box", "ignoreFields: [size, shape], forProvider: {note: third}"), "--wait")
	sp.Equal("the size, once removed", d.Size("box")(), "9")
	sp.Equal("the writes", d.Writes("box"), "create update update")
}

func TestAFieldOfEachElementCanBeLeftToOthers(t *testing.T) {
	t.Parallel()
	sp, d := e2e.StartWithDepot(t)
	box := func(bays string) string {
		return e2e.CrateManifest("box", `ignoreFields: ["bays[*].load"], forProvider: {bays: [`+bays+"]}")
	}
	sp.Apply(box("{name: a, load: 1}, {name: b, load: 2}"), "--wait")
	sp.Equal("the bays at create", fmt.Sprint(d.Crate("a/box").Bays), "[{a 1} {b 2}]")
	d.Edit(func(crates map[string]e2e.Crate) { crates["a/box"].Bays[1].Load = 9 })
	sp.Run("reconcile", "crate/box")
	sp.Equal("the writes", d.Writes("box"), "create")
	sp.Apply(box("{name: c, load: 3}, {name: b, load: 2}"), "--wait")
	sp.Equal("the bays after an edit", fmt.Sprint(d.Crate("a/box").Bays), "[{c 3} {b 9}]")
}

func TestARemovedFieldThatCannotBeResetIsNotMatched(t *testing.T) {
	t.Parallel()
	sp, d := e2e.StartWithDepot(t)
	upToDate := func() string { return sp.Field("crate/box", `.status.conditions[?(@.type=="UpToDate")].reason`) }
	sp.Apply(e2e.CrateManifest("box", "forProvider: {label: fragile, size: 5}"), "--wait")
	sp.Mentions(sp.RunWithInput(e2e.CrateManifest("box", ""), "plan", "-f", "-"),
		`label is no longer declared and cannot be reset, so it keeps "fragile"`)
	sp.Apply(e2e.CrateManifest("box", ""), "--wait")
	sp.Equal("the crate", fmt.Sprint(d.Crate("a/box").Label, d.Crate("a/box").Size), "fragile1")
	// The field that could be reset is no longer managed.
	d.Put("box", 7)
	sp.Run("reconcile", "crate/box")
	sp.Equal("the size and the status", d.Size("box")()+" "+upToDate(), "7 NotReset")
	sp.Apply(e2e.CrateManifest("box", "ignoreFields: [label]"), "--wait")
	sp.Equal("the status once it is left to others", upToDate(), "Matched")
}

func TestIfMissingDecidesWhetherAVanishedResourceIsRecreated(t *testing.T) {
	t.Parallel()
	sp, d := e2e.StartWithDepot(t)
	d.Put("adopted", 1)
	sp.Apply(e2e.CrateManifest("held", "ifMissing: Hold")+
		e2e.CrateManifest(e2e.WithExternalName("adopted", "adopted"), "ifMissing: Recreate"), "--wait")
	d.Remove("a/held")
	d.Remove("a/adopted")
	sp.Eventually("the adopted crate", "1", d.Size("adopted"))
	sp.AwaitSynced("crate/held", "Missing")
	sp.Equal("the drift", sp.Field("crate/held", ".status.drift[0].path"), "exists")
	sp.Equal("the writes", d.Writes("held"), "create")
	sp.Run("resolve", "crate/held", "--create")
	sp.Eventually("the held crate", "1", d.Size("held"))
}

func TestRepairsThatKeepBeingUndoneAreReportedAsContested(t *testing.T) {
	t.Parallel()
	sp, d := e2e.StartWithDepot(t)
	sp.Apply(e2e.CrateManifest("box", "forProvider: {size: 1}"), "--wait")
	sp.Apply(e2e.CrateManifest("box", "forProvider: {size: 2}"), "--wait")
	sp.AwaitEvent("crate/box", "updated size: observed 1, desired 2")
	for range 3 {
		sp.Equal("what is contested so far", sp.Field("crate/box", ".status.contested"), "")
		d.Put("box", 7)
		sp.Run("reconcile", "crate/box")
		sp.Equal("the size", d.Size("box")(), "2")
	}
	sp.AwaitEvent("crate/box", "corrected drift in size: observed 7, desired 2")
	sp.AwaitEvent("crate/box", "Warning", "FightingAnotherWriter", "size", "spec.ignoreFields")
	sp.Equal("what is contested", sp.Field("crate/box", ".status.contested[*]"), "size")
	sp.Apply(e2e.CrateManifest("box", "ignoreFields: [size], forProvider: {size: 2}"), "--wait")
	sp.Equal("what is contested once it is ignored", sp.Field("crate/box", ".status.contested"), "")
}
