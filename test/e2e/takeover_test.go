package e2e

import (
	"strings"
	"testing"
)

func TestAdoptionDoesNotResetFieldsRemovedFromAnEarlierThing(t *testing.T) {
	t.Parallel()
	w, d := depotWorld(t)
	for name, adopt := range map[string]func(){
		"applied":  func() { w.apply(crateOf("applied", ""), "--adopt") },
		"resolved": func() { w.run("resolve", "crate/resolved", "--external-name", "resolved") },
	} {
		w.apply(crateOf(name, "forProvider: {size: 5}"), "--wait")
		d.edit(func(things map[string]crate) {
			things["a/"+name] = crate{ID: "by-hand", Zone: "a", Shape: "cube", Size: 77}
		})
		w.awaitSynced("crate/"+name, "AlreadyExists")
		w.apply(crateOf(name, ""))
		w.awaitSynced("crate/"+name, "AlreadyExists")
		adopt()
		w.run("wait", "--for=condition=Ready", "crate/"+name)
		w.equal("the size", d.size(name)(), "77")
	}
}

func TestConnectionSecretKeepsItsPassword(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	app := role("app", "deletionPolicy: Orphan, forProvider: {login: true}, writeConnectionSecretToRef: {name: login}")
	w.apply(app, "--wait")
	password := w.get("secret/login").GetStringData()["password"]
	same := func(when string) {
		t.Helper()
		w.eventually("the owner "+when, "app", func() string {
			owner, _, _ := w.try("", "get", "secret/login", "-o", "jsonpath={.metadata.ownerReferences[0].name}")
			return owner
		})
		login := w.get("secret/login").GetStringData()
		w.equal("the login "+when, server.psql(login, "postgres")+login["password"], "app"+password)
	}
	w.run("delete", "secret/login", "--wait=false")
	same("after the Secret was deleted")

	w.apply(role("app", "deletionPolicy: Orphan, forProvider: {login: true}"), "--wait")
	w.apply(app, "--wait")
	same("after the spec stopped naming it")

	w.run("delete", "role/app")
	w.apply(app, "--adopt", "--wait")
	w.run("reconcile", "role/app")
	same("after the role was orphaned and adopted")
}

func TestResourceThatWaitsIsStillObserved(t *testing.T) {
	t.Parallel()
	w, d := depotWorld(t)
	w.apply(crateOf("first", "ifMissing: Hold")+crateOf("second", "forProvider: {note: {$from: crate/first, path: status.atProvider.id}}"), "--wait")
	d.remove("a/first")
	w.awaitSynced("crate/second", "WaitingForDependency")
	w.equal("Ready", w.state("crate/second", "Ready"), "True/Available")
	d.remove("a/second")
	w.awaitState("crate/second", "Ready", "False/Creating")
	w.equal("the writes", d.writes("second"), "create")
}

func TestRebindingOneResourceMovesNoOther(t *testing.T) {
	t.Parallel()
	w, d := depotWorld(t)
	config := func(region string) string {
		return managed("depot.example.com/v1", "ProviderConfig", "default", "region: "+region)
	}
	w.apply(config("north")+crateOf("first", ""), "--wait")
	w.apply(config("south") + crateOf("second", ""))
	w.awaitSynced("crate/second", "TargetChanged")
	w.run("resolve", "crate/second", "--rebind")
	w.run("wait", "--for=condition=Ready", "crate/second")
	w.apply(crateOf("third", ""))
	w.awaitSynced("crate/third", "TargetChanged")
	w.equal("the writes", d.writes("third"), "")

	w.awaitSynced("crate/first", "TargetChanged")
	w.run("resolve", "providerconfig/default", "--rebind")
	w.run("wait", "--for=condition=Ready", "crate/third")
	w.awaitEvent("crate/first", "Warning", "LeftOnFormerTarget", "north")
}

func TestFieldsRemovedFromAnAdoptedThingReturnToWhatTheyWere(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	server.sql(`CREATE ROLE readers; CREATE ROLE writers; CREATE ROLE app LOGIN CREATEDB CONNECTION LIMIT 9 IN ROLE readers;
		ALTER ROLE app SET work_mem = '8MB'; GRANT app, readers, writers TO manager WITH ADMIN OPTION`)
	role := func(spec string) string { return role(named("app", "app"), spec) }
	state := server.asks(`SELECT rolcanlogin, rolcreatedb, rolconnlimit, rolconfig, pg_has_role(oid, 'readers', 'MEMBER'), pg_has_role(oid, 'writers', 'MEMBER')
		FROM pg_roles WHERE rolname = 'app'`)
	before := state()

	w.apply(role("forProvider: {connectionLimit: 20}"), "--wait")
	w.apply(role("forProvider: {connectionLimit: 30, login: false, memberOf: [writers], settings: {lock_timeout: 1s}}"), "--wait")
	w.equal("the role", state(), "f|t|30|{work_mem=8MB,lock_timeout=1s}|t|t")
	w.apply(role(""), "--wait")
	w.equal("the role, with nothing declared", state(), before)

	w.run("pause", "role/app")
	w.apply(role("forProvider: {login: true, connectionLimit: 3}"))
	w.run("rollback", "role/app")
	w.run("resume", "role/app")
	w.run("wait", "--for=condition=Ready", "role/app")
	w.equal("the role, after an edit that never landed", state(), before)

	// What is only compared may change meanwhile, and is not put back.
	w.apply(role("managementPolicies: [Observe], forProvider: {connectionLimit: 9, login: true}"), "--wait")
	server.sql("ALTER ROLE app CONNECTION LIMIT 11")
	w.apply(role(""), "--wait")
	w.equal("the role, after a time of observing", state(), strings.Replace(before, "9", "11", 1))
}

func TestARemovedValueFromBeforeTheAdoptionIsNotMatched(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	server.sql(`CREATE ROLE app LOGIN CONNECTION LIMIT 9; GRANT app TO manager WITH ADMIN OPTION`)
	role := func(spec string) string { return role(named("app", "app"), spec) }
	state := server.asks(`SELECT rolcanlogin, rolconnlimit FROM pg_roles WHERE rolname = 'app'`)
	upToDate := func() string { return w.field("role/app", `.status.conditions[?(@.type=="UpToDate")].reason`) }

	w.apply(role("forProvider: {login: true, connectionLimit: 20}"), "--wait")
	w.mentions(w.feed(role(""), "plan", "-f", "-"),
		"connectionLimit is no longer declared and goes back to its value from before the adoption, 9",
		"login is no longer declared and stays at its value from before the adoption, true")
	w.apply(role(""), "--wait")
	w.run("reconcile", "role/app")
	w.equal("the role and its status", state()+" "+upToDate(), "t|9 NotReset")
	server.sql("ALTER ROLE app NOLOGIN")
	w.run("reconcile", "role/app")
	w.equal("the role that someone else has changed", state()+" "+upToDate(), "f|9 Matched")
}

func TestConnectionSecretKeepsThePasswordThatWasWritten(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	app := func(limit string) string {
		return role("app", "ignoreFields: [password], writeConnectionSecretToRef: {name: login}, "+
			"forProvider: {login: true, connectionLimit: "+limit+", password: {$from: secret/given, key: password}}")
	}
	w.apply(secret("given", "first-password")+app("5"), "--wait")
	w.apply(secret("given", "second-password")+app("6"), "--wait")
	w.run("reconcile", "role/app")
	w.equal("the login", server.psql(w.get("secret/login").GetStringData(), "postgres"), "app")
}
