package consent_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/test/e2e"
)

func TestDatabaseMadeByHandIsLeftAlone(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	server.SQL("CREATE DATABASE prod OWNER manager")
	sent := len(server.Statements())

	prod := e2e.Database("prod", "forProvider: {connectionLimit: 5}")
	sp.Mentions(sp.RunFailing(prod, "apply", "-f", "-", "--wait"), "AlreadyExists", "--adopt")
	// An export of the parked resource must not turn into a request to adopt.
	sp.Mentions(sp.Apply(sp.Run("get", "database/prod", "-o", "yaml")), "unchanged")
	sp.AwaitPolls(1)
	sp.Run("delete", "database/prod")
	sp.Apply(prod)
	sp.AwaitSynced("database/prod", "AlreadyExists")
	sp.Run("delete", "database/prod", "--delete-data")

	sp.Equal("what was sent to the target", fmt.Sprint(server.Statements()[sent:]), "[]")
	sp.Equal("the database", server.SQL("SELECT datconnlimit FROM pg_database WHERE datname = 'prod'"), "-1")
}

func TestAdoptionIsExplicitAndProtects(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	for name, adopt := range map[string]func(manifest string){
		"flag":       func(manifest string) { sp.Apply(manifest, "--adopt") },
		"annotation": func(string) { sp.Run("annotate", "role/annotation", "crossplane.io/external-name=annotation") },
		"resolve":    func(string) { sp.Run("resolve", "role/resolve", "--external-name", "resolve") },
	} {
		server.SQL(fmt.Sprintf("SET ROLE manager; CREATE ROLE %s LOGIN NOINHERIT PASSWORD 'theirs'", name))
		manifest := e2e.Role(name, "forProvider: {connectionLimit: 4}, writeConnectionSecretToRef: {name: "+name+"}")
		sp.Apply(manifest)
		sp.AwaitSynced("role/"+name, "AlreadyExists")
		adopt(manifest)
		sp.Run("wait", "--for=condition=Ready", "role/"+name)

		sp.Equal("the role", server.SQL(
			"SELECT rolconnlimit, rolinherit, rolcanlogin FROM pg_roles WHERE rolname = "+e2e.SQLLiteral(name)), "4|f|t")
		login := sp.Get("secret/" + name).GetStringData()
		sp.Equal("the published password", login["password"], "")
		login["password"] = "theirs"
		sp.Equal("the login", server.Psql(login, "postgres"), name)
		sp.Mentions(sp.RunFailing("", "delete", "role/"+name), "adopted", "--delete-data")
	}

	server.SQL("DROP ROLE flag")
	sp.Mentions(sp.AwaitSynced("role/flag", "Missing"), "setpoint resolve role/flag --create")
	if server.HasRole("flag") {
		t.Error("an adopted role was created again by itself")
	}
	sp.Run("resolve", "role/flag", "--create")
	sp.Eventually("the role", "4", server.Asking("SELECT rolconnlimit FROM pg_roles WHERE rolname = 'flag'"))

	sp.Run("patch", "role/resolve", "-p", `{"spec":{"deletionPolicy":"Orphan"}}`)
	sp.Run("delete", "role/resolve")
	sp.Run("delete", "role/annotation", "--delete-data")
	if !server.HasRole("resolve") || server.HasRole("annotation") {
		t.Error("the orphaned role should stay, and the one deleted with consent should go")
	}
}

func TestAnotherDatabaseWithTheSameNameIsNeverTouched(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	sp.Apply(e2e.Database("orders", "forProvider: {connectionLimit: 5}"), "--wait")
	sp.StopWorkers()
	server.SQL("DROP DATABASE orders")
	server.SQL("CREATE DATABASE orders OWNER manager")
	sp.AddWorker()

	sp.AwaitSynced("database/orders", "AlreadyExists")
	sp.Run("delete", "database/orders", "--delete-data")
	sp.Equal("the namesake", server.SQL("SELECT datconnlimit FROM pg_database WHERE datname = 'orders'"), "-1")
}

func TestAnExternalResourceHasOneOwner(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	sp.Apply(e2e.Role("app", "forProvider: {connectionLimit: 1}"), "--wait")
	sp.Apply(e2e.Role(e2e.WithExternalName("second", "app"), "forProvider: {connectionLimit: 2}"))
	sp.Mentions(sp.AwaitSynced("role/second", "AlreadyExists"), "role/app")
	sp.Run("delete", "role/second", "--delete-data")
	sp.Equal("the role", server.SQL("SELECT rolconnlimit FROM pg_roles WHERE rolname = 'app'"), "1")

	sp.Mentions(sp.RunFailing(e2e.Role(e2e.WithExternalName("app", "other"), "forProvider: {}"), "apply", "-f", "-"),
		"external-name", "bound")
	sp.Mentions(sp.RunFailing(e2e.Role("app", "providerConfigRef: {name: other}"), "apply", "-f", "-"),
		"providerConfigRef", "bound")
}

func TestDependentsAreDeletedFirst(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	manifests := server.Config("prod", e2e.ManagerPassword)
	for i := range 5 {
		manifests += e2e.Database(fmt.Sprint("db", i), "providerConfigRef: {name: prod}")
	}
	sp.Apply(manifests, "--wait")
	sp.Mentions(sp.RunFailing("", "delete", "secret/prod-login"), "providerconfig/prod")
	sp.Mentions(sp.RunFailing("", "delete", "providerconfig/prod"), "database/db0", "database/db4")
	sp.Mentions(sp.RunFailing("", "delete", "provider/postgres"), "database/db0")

	cursor := sp.Revision()
	sp.RunWithInput(manifests, "delete", "-f", "-", "--delete-data")
	var order []string
	for _, change := range sp.History(cursor) {
		if change.GetType() == apiv1.ChangeType_CHANGE_TYPE_DELETED {
			order = append(order, change.GetResource().GetKind())
		}
	}
	sp.Equal("the order", strings.Join(order, " "),
		strings.Join(append(slices.Repeat([]string{"Database"}, 5), "ProviderConfig", "Secret"), " "))
	sp.Equal("the databases left", server.SQL("SELECT count(*) FROM pg_database WHERE datname LIKE 'db_'"), "0")
}

func TestRoleThatOwnsATableStays(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	sp.Apply(e2e.Role("app", "forProvider: {}"), "--wait")
	server.SQL("CREATE DATABASE elsewhere")
	elsewhere := server.URL("elsewhere")
	e2e.Query(t, elsewhere, "CREATE TABLE kept AS SELECT 42 AS answer; ALTER TABLE kept OWNER TO app")

	sp.Run("delete", "role/app", "--wait=false")
	sp.Mentions(sp.AwaitSynced("role/app", "ReconcileError"), "elsewhere")
	sp.Equal("the table", e2e.Query(t, elsewhere, "SELECT answer FROM kept"), "42")

	e2e.Query(t, elsewhere, "ALTER TABLE kept OWNER TO postgres")
	sp.Run("wait", "--for=delete", "role/app", "--timeout", e2e.Patience.String())
	if server.HasRole("app") {
		t.Error("the role is still there")
	}
}

func TestAnotherServerBehindTheConfigParks(t *testing.T) {
	t.Parallel()
	sp, first := e2e.StartWithPostgres(t)
	second := e2e.NewPostgres(t)
	sp.Run("apply", "-f", e2e.Quickstart, "--wait")
	sp.Apply(e2e.Database("doomed", "deletionPolicy: Delete"), "--wait")
	sent := len(second.Statements())

	sp.Apply(second.Config("default", e2e.ManagerPassword))
	sp.Run("delete", "database/doomed", "--wait=false")
	sp.Apply(e2e.Role("newcomer", "forProvider: {}"))
	for _, name := range []string{"role/app", "database/orders", "database/doomed", "role/newcomer"} {
		sp.Mentions(sp.AwaitSynced(name, "TargetChanged"), "setpoint resolve "+name+" --rebind")
	}
	sp.AwaitPolls(2)
	sp.Get("database/doomed")
	sp.Equal("what was sent to the other server", fmt.Sprint(second.Statements()[sent:]), "[]")

	sp.Apply(first.Config("default", e2e.ManagerPassword))
	sp.Run("wait", "--for=delete", "database/doomed")
	sp.Run("wait", "--for=condition=Ready", "role/app", "role/newcomer", "database/orders")
	if first.HasDatabase("doomed") || !first.HasRole("newcomer") {
		t.Error("the work that was parked was not done on the first server")
	}

	sp.Apply(second.Config("default", e2e.ManagerPassword))
	for _, name := range []string{"role/app", "database/orders", "role/newcomer"} {
		sp.AwaitSynced(name, "TargetChanged")
	}
	sp.Run("resolve", "providerconfig/default", "--rebind")
	sp.AwaitSynced("database/orders", "Missing")
	sp.Run("resolve", "database/orders", "--create")
	sp.Run("wait", "--for=condition=Ready", "-f", e2e.Quickstart)
	login := sp.Get("secret/app-credentials").GetStringData()
	sp.Equal("the port", login["port"], fmt.Sprint(second.Port()))
	sp.Equal("the login", second.Psql(login, "orders"), "app")
	if !first.HasDatabase("orders") {
		t.Error("the first server lost its database")
	}
}

func TestConnectionSecretOverwritesNothingAndComesBack(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	sp.Apply(e2e.Secret("app-credentials", "precious"))
	sp.Run("apply", "-f", e2e.Quickstart)
	sp.Mentions(sp.AwaitSynced("role/app", "ReconcileError"), "secret/app-credentials")
	sp.Equal("the Secret", sp.Get("secret/app-credentials").GetStringData()["password"], "precious")

	sp.Run("delete", "secret/app-credentials")
	sp.Run("wait", "--for=condition=Ready", "-f", e2e.Quickstart)
	password := sp.Get("secret/app-credentials").GetStringData()["password"]
	sp.Run("delete", "secret/app-credentials")
	sp.Eventually("the password", password, func() string {
		stdout, _, _ := sp.Try("", "get", "secret/app-credentials", "--reveal", "-o", "jsonpath={.stringData.password}")
		return stdout
	})
	sp.Equal("the login", server.Psql(sp.Get("secret/app-credentials").GetStringData(), "orders"), "app")
}
