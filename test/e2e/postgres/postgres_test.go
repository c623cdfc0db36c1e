package postgres_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/test/e2e"
)

func TestAwkwardNamesAndPasswordsWork(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	const password = `it's a \ "test"`
	names := []string{
		"tenant-user", "MixedCase", `a"b`, "select", "çay", "x'; DROP ROLE manager; --", strings.Repeat("n", 63),
	}
	manifests := func(limit int) string {
		all := e2e.Secret("awkward", password)
		for i, name := range names {
			id := fmt.Sprint("n", i)
			all += e2e.Role(e2e.WithExternalName(id, name), fmt.Sprintf(
				"forProvider: {login: true, connectionLimit: %d, password: {$from: secret/awkward, key: password}}, "+
					"writeConnectionSecretToRef: {name: %s}", limit, id))
			all += e2e.Database(e2e.WithExternalName(id, name),
				fmt.Sprintf("forProvider: {connectionLimit: %d, owner: {$from: role/%s, path: status.atProvider.name}}", limit, id))
		}
		return all
	}
	for _, limit := range []int{5, 6} {
		sp.Apply(manifests(limit), "--wait")
		for i, name := range names {
			sp.Equal("the limits of "+name,
				server.SQL("SELECT rolconnlimit, datconnlimit FROM pg_roles JOIN pg_database ON datdba = pg_roles.oid WHERE "+
					"rolname = datname AND rolname = "+e2e.SQLLiteral(name)),
				fmt.Sprintf("%d|%[1]d", limit))
			login := sp.Get(fmt.Sprint("secret/n", i)).GetStringData()
			sp.Equal("the password", login["password"], password)
			sp.Equal("the login", server.Psql(login, name), name)
		}
	}
	sp.RunWithInput(manifests(6), "delete", "-f", "-", "--delete-data")
	for _, name := range names {
		if server.HasRole(name) || server.HasDatabase(name) {
			t.Errorf("%s is still there", name)
		}
	}

	// The second has 32 letters, and 64 bytes.
	for _, name := range []string{strings.Repeat("n", 64), e2e.WithExternalName("short", strings.Repeat("ç", 32))} {
		sp.Mentions(sp.RunFailing(e2e.Role(name, "forProvider: {}"), "apply", "-f", "-"), "64 bytes", "63")
	}
}

func TestWrongLoginShowsAndDoesNotHoldUpADelete(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	manifest := e2e.Role("app", "providerConfigRef: {name: wrong}")
	sp.Apply(server.Config("wrong", "not-the-password"), "--wait")
	sp.Apply(manifest)
	sp.Mentions(sp.AwaitSynced("role/app", "ReconcileError"), `password authentication failed for user "manager"`)

	// Retries fold into one event, and write no revision.
	revision := sp.Revision()
	sp.Run("wait", "--for=condition=Synced=False", "role/app")
	sp.Mentions(sp.RunFailing("", "reconcile", "role/app"), "password authentication failed")
	sp.Equal("the revision", sp.Revision(), revision)
	sp.Equal("the events", e2e.Query(t, sp.DatabaseURL, "SELECT reason, count > 1 FROM events WHERE key LIKE 'role.%'"),
		"CannotObserveExternalResource|t")

	// The delete call itself removes it. No worker is needed.
	sp.StopWorkers()
	sp.Run("delete", "role/app")

	sp.AddWorker()
	sp.Apply(manifest)
	sp.AwaitSynced("role/app", "ReconcileError")
	sp.Apply(e2e.Secret("wrong-login", e2e.ManagerPassword))
	sp.Run("wait", "--for=condition=Ready", "role/app")
	if !server.HasRole("app") {
		t.Error("the role was not created once the password was right")
	}
}

func TestRemovedFieldReturnsToItsDefault(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	const limits = "SELECT rolconnlimit, datconnlimit FROM pg_roles, pg_database WHERE rolname = 'app' AND datname = 'app'"
	sp.Apply(e2e.Role("app", "forProvider: {connectionLimit: 5}")+
		e2e.Database("app", "forProvider: {connectionLimit: 5}"), "--wait")
	sp.Equal("the limits", server.SQL(limits), "5|5")
	sp.Apply(e2e.Role("app", "forProvider: {}")+e2e.Database("app", "forProvider: {}"), "--wait")
	sp.Equal("the limits", server.SQL(limits), "-1|-1")

	// From then on it is not managed.
	server.SQL("ALTER ROLE app CONNECTION LIMIT 9")
	sp.Run("reconcile", "role/app")
	sp.Equal("the limits", server.SQL(limits), "9|-1")
}

func TestNoSuperuserIsNeeded(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	manifests := func(owner string, limit int) string {
		return e2e.Role("first", "forProvider: {superuser: false, connectionLimit: "+fmt.Sprint(limit)+"}") +
			e2e.Role("second", "forProvider: {}") +
			e2e.Database("shop", fmt.Sprintf(
				"forProvider: {owner: {$from: role/%s, path: status.atProvider.name}, connectionLimit: %d}", owner, limit))
	}
	const shop = "SELECT datdba::regrole, datconnlimit FROM pg_database WHERE datname = 'shop'"
	sp.Apply(manifests("first", 1), "--wait")
	sp.Equal("the database", server.SQL(shop), "first|1")
	sent := len(server.Statements())
	sp.Apply(manifests("second", 2), "--wait")
	sp.Equal("the database", server.SQL(shop), "second|2")
	if updates := strings.Join(server.Statements()[sent:], "\n"); !strings.Contains(updates, "ALTER ROLE") ||
		strings.Contains(updates, "SUPERUSER") {
		t.Errorf("an update should send only what changed, but sent:\n%s", updates)
	}

	// The memberships that the provider has granted itself are not drift.
	revision := sp.Revision()
	sent = len(server.Statements())
	sp.AwaitPolls(2)
	sp.Equal("the revision", sp.Revision(), revision)
	sp.Equal("what was sent to the target", fmt.Sprint(server.Statements()[sent:]), "[]")

	sp.RunWithInput(manifests("second", 2), "delete", "-f", "-", "--delete-data")
	if server.HasDatabase("shop") || server.HasRole("first") || server.HasRole("second") {
		t.Error("something is still there")
	}
}

func TestPasswordsReachTheServerAsVerifiers(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	const withSecret = "forProvider: {login: true, password: {$from: secret/chosen, key: password}}, " +
		"writeConnectionSecretToRef: {name: app}"
	var passwords []string
	logsIn := func(want string) {
		t.Helper()
		login := sp.Get("secret/app").GetStringData()
		if want != "" {
			sp.Equal("the published password", login["password"], want)
		}
		sp.Equal("the login", server.Psql(login, "postgres"), "app")
		passwords = append(passwords, login["password"])
	}
	sp.Apply(e2e.Secret("chosen", "first-password")+e2e.Role("app", withSecret), "--wait")
	logsIn("first-password")
	sp.Mentions(sp.Run("describe", "role/app"), "password cannot be observed")

	// A wait covers a new value of the Secret as it does an edit, although the role's manifest has not changed.
	sp.StopWorkers()
	sp.Apply(e2e.Secret("chosen", "second-password"))
	sp.RunFailing("", "wait", "--for=condition=Ready", "role/app", "--timeout", "300ms")
	sp.AddWorker()
	sp.Run("wait", "--for=condition=Ready", "role/app")
	logsIn("second-password")

	sp.Apply(e2e.Role("app", "forProvider: {login: true}, writeConnectionSecretToRef: {name: app}"), "--wait")
	logsIn("")
	if passwords[2] == passwords[1] {
		t.Error("a password that is no longer declared is still in use")
	}

	log, err := os.ReadFile(server.LogFile())
	sp.Must(err)
	sp.Equal("the verifiers sent", server.CountStatements("SCRAM-SHA-256$4096:"), "3")
	for _, password := range passwords {
		if strings.Contains(string(log), password) {
			t.Errorf("the server's log holds the password %q", password)
		}
	}
}
