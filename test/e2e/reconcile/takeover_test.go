package reconcile_test

import (
	"strings"
	"testing"

	"github.com/setpoint/setpoint/test/e2e"
)

func TestAdoptionDoesNotResetFieldsRemovedFromAnEarlierExternalResource(t *testing.T) {
	t.Parallel()
	sp, d := e2e.StartWithDepot(t)
	for name, adopt := range map[string]func(){
		"applied":  func() { sp.Apply(e2e.CrateManifest("applied", ""), "--adopt") },
		"resolved": func() { sp.Run("resolve", "crate/resolved", "--external-name", "resolved") },
	} {
		sp.Apply(e2e.CrateManifest(name, "forProvider: {size: 5}"), "--wait")
		d.Edit(func(crates map[string]e2e.Crate) {
			crates["a/"+name] = e2e.Crate{ID: "by-hand", Zone: "a", Shape: "cube", Size: 77}
		})
		sp.AwaitSynced("crate/"+name, "AlreadyExists")
		sp.Apply(e2e.CrateManifest(name, ""))
		sp.AwaitSynced("crate/"+name, "AlreadyExists")
		adopt()
		sp.Run("wait", "--for=condition=Ready", "crate/"+name)
		sp.Equal("the size", d.Size(name)(), "77")
	}
}

func TestConnectionSecretKeepsItsPassword(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	app := e2e.Role("app", "deletionPolicy: Orphan, forProvider: {login: true}, writeConnectionSecretToRef: {name: login}")
	sp.Apply(app, "--wait")
	password := sp.Get("secret/login").GetStringData()["password"]
	same := func(when string) {
		t.Helper()
		sp.Eventually("the owner "+when, "app", func() string {
			owner, _, _ := sp.Try("", "get", "secret/login", "-o", "jsonpath={.metadata.ownerReferences[0].name}")
			return owner
		})
		login := sp.Get("secret/login").GetStringData()
		sp.Equal("the login "+when, server.Psql(login, "postgres")+login["password"], "app"+password)
	}
	sp.Run("delete", "secret/login", "--wait=false")
	same("after the Secret was deleted")

	sp.Apply(e2e.Role("app", "deletionPolicy: Orphan, forProvider: {login: true}"), "--wait")
	sp.Apply(app, "--wait")
	same("after the spec stopped naming it")

	sp.Run("delete", "role/app")
	sp.Apply(app, "--adopt", "--wait")
	sp.Run("reconcile", "role/app")
	same("after the role was orphaned and adopted")
}

func TestResourceThatWaitsIsStillObserved(t *testing.T) {
	t.Parallel()
	sp, d := e2e.StartWithDepot(t)
	sp.Apply(e2e.CrateManifest("first", "ifMissing: Hold")+
		e2e.CrateManifest("second", "forProvider: {note: {$from: crate/first, path: status.atProvider.id}}"), "--wait")
	d.Remove("a/first")
	sp.AwaitSynced("crate/second", "WaitingForDependency")
	sp.Equal("Ready", sp.Condition("crate/second", "Ready"), "True/Available")
	d.Remove("a/second")
	sp.AwaitCondition("crate/second", "Ready", "False/Creating")
	sp.Equal("the writes", d.Writes("second"), "create")
}

func TestRebindingOneResourceMovesNoOther(t *testing.T) {
	t.Parallel()
	sp, d := e2e.StartWithDepot(t)
	config := func(region string) string {
		return e2e.Manifest("depot.example.com/v1", "ProviderConfig", "default", "region: "+region)
	}
	sp.Apply(config("north")+e2e.CrateManifest("first", ""), "--wait")
	sp.Apply(config("south") + e2e.CrateManifest("second", ""))
	sp.AwaitSynced("crate/second", "TargetChanged")
	sp.Run("resolve", "crate/second", "--rebind")
	sp.Run("wait", "--for=condition=Ready", "crate/second")
	sp.Apply(e2e.CrateManifest("third", ""))
	sp.AwaitSynced("crate/third", "TargetChanged")
	sp.Equal("the writes", d.Writes("third"), "")

	sp.AwaitSynced("crate/first", "TargetChanged")
	sp.Run("resolve", "providerconfig/default", "--rebind")
	sp.Run("wait", "--for=condition=Ready", "crate/third")
	sp.AwaitEvent("crate/first", "Warning", "LeftOnFormerTarget", "north")
}

func TestFieldsRemovedAfterAdoptionReturnToTheirOriginalValues(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	server.SQL(`CREATE ROLE readers; CREATE ROLE writers;
		CREATE ROLE app LOGIN CREATEDB CONNECTION LIMIT 9 IN ROLE readers;
		ALTER ROLE app SET work_mem = '8MB'; GRANT app, readers, writers TO manager WITH ADMIN OPTION`)
	role := func(spec string) string { return e2e.Role(e2e.WithExternalName("app", "app"), spec) }
	state := server.Asking(`SELECT rolcanlogin, rolcreatedb, rolconnlimit, rolconfig,
		pg_has_role(oid, 'readers', 'MEMBER'), pg_has_role(oid, 'writers', 'MEMBER')
		FROM pg_roles WHERE rolname = 'app'`)
	before := state()

	sp.Apply(role("forProvider: {connectionLimit: 20}"), "--wait")
	sp.Apply(role("forProvider: {connectionLimit: 30, login: false, memberOf: [writers], settings: {lock_timeout: 1s}}"),
		"--wait")
	sp.Equal("the role", state(), "f|t|30|{work_mem=8MB,lock_timeout=1s}|t|t")
	sp.Apply(role(""), "--wait")
	sp.Equal("the role, with nothing declared", state(), before)

	sp.Run("pause", "role/app")
	sp.Apply(role("forProvider: {login: true, connectionLimit: 3}"))
	sp.Run("rollback", "role/app")
	sp.Run("resume", "role/app")
	sp.Run("wait", "--for=condition=Ready", "role/app")
	sp.Equal("the role, after an edit that never took effect", state(), before)

	// A field that is only observed may change in the meantime, and is not restored.
	sp.Apply(role("managementPolicies: [Observe], forProvider: {connectionLimit: 9, login: true}"), "--wait")
	server.SQL("ALTER ROLE app CONNECTION LIMIT 11")
	sp.Apply(role(""), "--wait")
	sp.Equal("the role, after a time of observing", state(), strings.Replace(before, "9", "11", 1))
}

func TestARemovedValueFromBeforeTheAdoptionIsNotMatched(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	server.SQL(`CREATE ROLE app LOGIN CONNECTION LIMIT 9; GRANT app TO manager WITH ADMIN OPTION`)
	role := func(spec string) string { return e2e.Role(e2e.WithExternalName("app", "app"), spec) }
	state := server.Asking(`SELECT rolcanlogin, rolconnlimit FROM pg_roles WHERE rolname = 'app'`)
	upToDate := func() string { return sp.Field("role/app", `.status.conditions[?(@.type=="UpToDate")].reason`) }

	sp.Apply(role("forProvider: {login: true, connectionLimit: 20}"), "--wait")
	sp.Mentions(sp.RunWithInput(role(""), "plan", "-f", "-"),
		"connectionLimit is no longer declared and goes back to its value from before the adoption, 9",
		"login is no longer declared and stays at its value from before the adoption, true")
	sp.Apply(role(""), "--wait")
	sp.Run("reconcile", "role/app")
	sp.Equal("the role and its status", state()+" "+upToDate(), "t|9 NotReset")
	server.SQL("ALTER ROLE app NOLOGIN")
	sp.Run("reconcile", "role/app")
	sp.Equal("the role that someone else has changed", state()+" "+upToDate(), "f|9 Matched")
}

func TestConnectionSecretKeepsThePasswordThatWasWritten(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	app := func(limit string) string {
		return e2e.Role("app", "ignoreFields: [password], writeConnectionSecretToRef: {name: login}, "+
			"forProvider: {login: true, connectionLimit: "+limit+", password: {$from: secret/given, key: password}}")
	}
	sp.Apply(e2e.Secret("given", "first-password")+app("5"), "--wait")
	sp.Apply(e2e.Secret("given", "second-password")+app("6"), "--wait")
	sp.Run("reconcile", "role/app")
	sp.Equal("the login", server.Psql(sp.Get("secret/login").GetStringData(), "postgres"), "app")
}
