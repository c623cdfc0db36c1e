package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func TestDatabaseMadeByHandIsLeftAlone(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	server.sql("CREATE DATABASE prod OWNER manager")
	sent := len(server.statements())

	prod := database("prod", "forProvider: {connectionLimit: 5}")
	w.mentions(w.refused(prod, "apply", "-f", "-", "--wait"), "AlreadyExists", "--adopt")
	// An export of the parked resource must not turn into a request to adopt.
	w.mentions(w.apply(w.run("get", "database/prod", "-o", "yaml")), "unchanged")
	w.awaitPolls(1)
	w.run("delete", "database/prod")
	w.apply(prod)
	w.awaitSynced("database/prod", "AlreadyExists")
	w.run("delete", "database/prod", "--delete-data")

	w.equal("what was sent to the target", fmt.Sprint(server.statements()[sent:]), "[]")
	w.equal("the database", server.sql("SELECT datconnlimit FROM pg_database WHERE datname = 'prod'"), "-1")
}

func TestAdoptionIsExplicitAndProtects(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	for name, adopt := range map[string]func(manifest string){
		"flag":       func(manifest string) { w.apply(manifest, "--adopt") },
		"annotation": func(string) { w.run("annotate", "role/annotation", "crossplane.io/external-name=annotation") },
		"resolve":    func(string) { w.run("resolve", "role/resolve", "--external-name", "resolve") },
	} {
		server.sql(fmt.Sprintf("SET ROLE manager; CREATE ROLE %s LOGIN NOINHERIT PASSWORD 'theirs'", name))
		manifest := role(name, "forProvider: {connectionLimit: 4}, writeConnectionSecretToRef: {name: "+name+"}")
		w.apply(manifest)
		w.awaitSynced("role/"+name, "AlreadyExists")
		adopt(manifest)
		w.run("wait", "--for=condition=Ready", "role/"+name)

		w.equal("the role", server.sql("SELECT rolconnlimit, rolinherit, rolcanlogin FROM pg_roles WHERE rolname = "+literal(name)), "4|f|t")
		login := w.get("secret/" + name).GetStringData()
		w.equal("the published password", login["password"], "")
		login["password"] = "theirs"
		w.equal("the login", server.psql(login, "postgres"), name)
		w.mentions(w.refused("", "delete", "role/"+name), "adopted", "--delete-data")
	}

	server.sql("DROP ROLE flag")
	w.mentions(w.awaitSynced("role/flag", "Missing"), "setpoint resolve role/flag --create")
	if server.hasRole("flag") {
		t.Error("an adopted role was created again by itself")
	}
	w.run("resolve", "role/flag", "--create")
	w.eventually("the role", "4", server.asks("SELECT rolconnlimit FROM pg_roles WHERE rolname = 'flag'"))

	w.run("patch", "role/resolve", "-p", `{"spec":{"deletionPolicy":"Orphan"}}`)
	w.run("delete", "role/resolve")
	w.run("delete", "role/annotation", "--delete-data")
	if !server.hasRole("resolve") || server.hasRole("annotation") {
		t.Error("the orphaned role should stay, and the one deleted with consent should go")
	}
}

func TestNamesakeIsNeverTouched(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	w.apply(database("orders", "forProvider: {connectionLimit: 5}"), "--wait")
	w.stopWorkers()
	server.sql("DROP DATABASE orders")
	server.sql("CREATE DATABASE orders OWNER manager")
	w.startWorker()

	w.awaitSynced("database/orders", "AlreadyExists")
	w.run("delete", "database/orders", "--delete-data")
	w.equal("the namesake", server.sql("SELECT datconnlimit FROM pg_database WHERE datname = 'orders'"), "-1")
}

func TestOneThingHasOneOwner(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	w.apply(role("app", "forProvider: {connectionLimit: 1}"), "--wait")
	w.apply(role(named("second", "app"), "forProvider: {connectionLimit: 2}"))
	w.mentions(w.awaitSynced("role/second", "AlreadyExists"), "role/app")
	w.run("delete", "role/second", "--delete-data")
	w.equal("the role", server.sql("SELECT rolconnlimit FROM pg_roles WHERE rolname = 'app'"), "1")

	w.mentions(w.refused(role(named("app", "other"), "forProvider: {}"), "apply", "-f", "-"), "external-name", "bound")
	w.mentions(w.refused(role("app", "providerConfigRef: {name: other}"), "apply", "-f", "-"), "providerConfigRef", "bound")
}

func TestUsersAreDeletedFirst(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	manifests := server.config("prod", managerPassword)
	for i := range 5 {
		manifests += database(fmt.Sprint("db", i), "providerConfigRef: {name: prod}")
	}
	w.apply(manifests, "--wait")
	w.mentions(w.refused("", "delete", "secret/prod-login"), "providerconfig/prod")
	w.mentions(w.refused("", "delete", "providerconfig/prod"), "database/db0", "database/db4")
	w.mentions(w.refused("", "delete", "provider/postgres"), "database/db0")

	cursor := w.revision()
	w.feed(manifests, "delete", "-f", "-", "--delete-data")
	var order []string
	for _, change := range w.history(cursor) {
		if change.GetType() == apiv1.ChangeType_CHANGE_TYPE_DELETED {
			order = append(order, change.GetResource().GetKind())
		}
	}
	w.equal("the order", strings.Join(order, " "), strings.Join(append(slices.Repeat([]string{"Database"}, 5), "ProviderConfig", "Secret"), " "))
	w.equal("the databases left", server.sql("SELECT count(*) FROM pg_database WHERE datname LIKE 'db_'"), "0")
}

func TestRoleThatOwnsATableStays(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	w.apply(role("app", "forProvider: {}"), "--wait")
	server.sql("CREATE DATABASE elsewhere")
	elsewhere := server.URL("elsewhere")
	query(t, elsewhere, "CREATE TABLE kept AS SELECT 42 AS answer; ALTER TABLE kept OWNER TO app")

	w.run("delete", "role/app", "--wait=false")
	w.mentions(w.awaitSynced("role/app", "ReconcileError"), "elsewhere")
	w.equal("the table", query(t, elsewhere, "SELECT answer FROM kept"), "42")

	query(t, elsewhere, "ALTER TABLE kept OWNER TO postgres")
	w.run("wait", "--for=delete", "role/app", "--timeout", patience.String())
	if server.hasRole("app") {
		t.Error("the role is still there")
	}
}

func TestAnotherServerBehindTheConfigParks(t *testing.T) {
	t.Parallel()
	w, first := postgresWorld(t)
	second := newTarget(t)
	w.run("apply", "-f", quickstart, "--wait")
	w.apply(database("doomed", "deletionPolicy: Delete"), "--wait")
	sent := len(second.statements())

	w.apply(second.config("default", managerPassword))
	w.run("delete", "database/doomed", "--wait=false")
	w.apply(role("newcomer", "forProvider: {}"))
	for _, name := range []string{"role/app", "database/orders", "database/doomed", "role/newcomer"} {
		w.mentions(w.awaitSynced(name, "TargetChanged"), "setpoint resolve "+name+" --rebind")
	}
	w.awaitPolls(2)
	w.get("database/doomed")
	w.equal("what was sent to the other server", fmt.Sprint(second.statements()[sent:]), "[]")

	w.apply(first.config("default", managerPassword))
	w.run("wait", "--for=delete", "database/doomed")
	w.run("wait", "--for=condition=Ready", "role/app", "role/newcomer", "database/orders")
	if first.hasDatabase("doomed") || !first.hasRole("newcomer") {
		t.Error("the work that was parked was not done on the first server")
	}

	w.apply(second.config("default", managerPassword))
	for _, name := range []string{"role/app", "database/orders", "role/newcomer"} {
		w.awaitSynced(name, "TargetChanged")
	}
	w.run("resolve", "providerconfig/default", "--rebind")
	w.awaitSynced("database/orders", "Missing")
	w.run("resolve", "database/orders", "--create")
	w.run("wait", "--for=condition=Ready", "-f", quickstart)
	login := w.get("secret/app-credentials").GetStringData()
	w.equal("the port", login["port"], fmt.Sprint(second.Port()))
	w.equal("the login", second.psql(login, "orders"), "app")
	if !first.hasDatabase("orders") {
		t.Error("the first server lost its database")
	}
}

func TestConnectionSecretOverwritesNothingAndComesBack(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	w.apply(secret("app-credentials", "precious"))
	w.run("apply", "-f", quickstart)
	w.mentions(w.awaitSynced("role/app", "ReconcileError"), "secret/app-credentials")
	w.equal("the Secret", w.get("secret/app-credentials").GetStringData()["password"], "precious")

	w.run("delete", "secret/app-credentials")
	w.run("wait", "--for=condition=Ready", "-f", quickstart)
	password := w.get("secret/app-credentials").GetStringData()["password"]
	w.run("delete", "secret/app-credentials")
	w.eventually("the password", password, func() string {
		stdout, _, _ := w.try("", "get", "secret/app-credentials", "--reveal", "-o", "jsonpath={.stringData.password}")
		return stdout
	})
	w.equal("the login", server.psql(w.get("secret/app-credentials").GetStringData(), "orders"), "app")
}
