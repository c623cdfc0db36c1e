package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestAwkwardNamesAndPasswordsWork(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	const password = `it's a \ "test"`
	names := []string{"tenant-user", "MixedCase", `a"b`, "select", "çay", "x'; DROP ROLE manager; --", strings.Repeat("n", 63)}
	manifests := func(limit int) string {
		all := secret("awkward", password)
		for i, name := range names {
			id := fmt.Sprint("n", i)
			all += role(named(id, name), fmt.Sprintf(
				"forProvider: {login: true, connectionLimit: %d, password: {$from: secret/awkward, key: password}}, writeConnectionSecretToRef: {name: %s}", limit, id))
			all += database(named(id, name), fmt.Sprintf("forProvider: {connectionLimit: %d, owner: {$from: role/%s, path: status.atProvider.name}}", limit, id))
		}
		return all
	}
	for _, limit := range []int{5, 6} {
		w.apply(manifests(limit), "--wait")
		for i, name := range names {
			w.equal("the limits of "+name, server.sql("SELECT rolconnlimit, datconnlimit FROM pg_roles JOIN pg_database ON datdba = pg_roles.oid WHERE rolname = datname AND rolname = "+literal(name)),
				fmt.Sprintf("%d|%[1]d", limit))
			login := w.get(fmt.Sprint("secret/n", i)).GetStringData()
			w.equal("the password", login["password"], password)
			w.equal("the login", server.psql(login, name), name)
		}
	}
	w.feed(manifests(6), "delete", "-f", "-", "--delete-data")
	for _, name := range names {
		if server.hasRole(name) || server.hasDatabase(name) {
			t.Errorf("%s is still there", name)
		}
	}

	// The second has 32 letters, and 64 bytes.
	for _, name := range []string{strings.Repeat("n", 64), named("short", strings.Repeat("ç", 32))} {
		w.mentions(w.refused(role(name, "forProvider: {}"), "apply", "-f", "-"), "64 bytes", "63")
	}
}

func TestWrongLoginShowsAndDoesNotHoldUpADelete(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	manifest := role("app", "providerConfigRef: {name: wrong}")
	w.apply(server.config("wrong", "not-the-password"), "--wait")
	w.apply(manifest)
	w.mentions(w.awaitSynced("role/app", "ReconcileError"), `password authentication failed for user "manager"`)

	// Retries fold into one event, and write no revision.
	revision := w.revision()
	w.run("wait", "--for=condition=Synced=False", "role/app")
	w.mentions(w.refused("", "reconcile", "role/app"), "password authentication failed")
	w.equal("the revision", w.revision(), revision)
	w.equal("the events", query(t, w.DatabaseURL, "SELECT reason, count > 1 FROM events WHERE key LIKE 'role.%'"), "CannotObserveExternalResource|t")

	// It goes in the call that deletes it: no worker is needed.
	w.stopWorkers()
	w.run("delete", "role/app")

	w.startWorker()
	w.apply(manifest)
	w.awaitSynced("role/app", "ReconcileError")
	w.apply(secret("wrong-login", managerPassword))
	w.run("wait", "--for=condition=Ready", "role/app")
	if !server.hasRole("app") {
		t.Error("the role was not created once the password was right")
	}
}

func TestRemovedFieldReturnsToItsDefault(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	const limits = "SELECT rolconnlimit, datconnlimit FROM pg_roles, pg_database WHERE rolname = 'app' AND datname = 'app'"
	w.apply(role("app", "forProvider: {connectionLimit: 5}")+database("app", "forProvider: {connectionLimit: 5}"), "--wait")
	w.equal("the limits", server.sql(limits), "5|5")
	w.apply(role("app", "forProvider: {}")+database("app", "forProvider: {}"), "--wait")
	w.equal("the limits", server.sql(limits), "-1|-1")

	// From then on it is not managed.
	server.sql("ALTER ROLE app CONNECTION LIMIT 9")
	w.run("reconcile", "role/app")
	w.equal("the limits", server.sql(limits), "9|-1")
}

func TestNoSuperuserIsNeeded(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	manifests := func(owner string, limit int) string {
		return role("first", "forProvider: {superuser: false, connectionLimit: "+fmt.Sprint(limit)+"}") + role("second", "forProvider: {}") +
			database("shop", fmt.Sprintf("forProvider: {owner: {$from: role/%s, path: status.atProvider.name}, connectionLimit: %d}", owner, limit))
	}
	const shop = "SELECT datdba::regrole, datconnlimit FROM pg_database WHERE datname = 'shop'"
	w.apply(manifests("first", 1), "--wait")
	w.equal("the database", server.sql(shop), "first|1")
	sent := len(server.statements())
	w.apply(manifests("second", 2), "--wait")
	w.equal("the database", server.sql(shop), "second|2")
	if updates := strings.Join(server.statements()[sent:], "\n"); !strings.Contains(updates, "ALTER ROLE") || strings.Contains(updates, "SUPERUSER") {
		t.Errorf("an update should send only what changed, but sent:\n%s", updates)
	}

	// The memberships that the provider took are no drift.
	revision, sent := w.revision(), len(server.statements())
	w.awaitPolls(2)
	w.equal("the revision", w.revision(), revision)
	w.equal("what was sent to the target", fmt.Sprint(server.statements()[sent:]), "[]")

	w.feed(manifests("second", 2), "delete", "-f", "-", "--delete-data")
	if server.hasDatabase("shop") || server.hasRole("first") || server.hasRole("second") {
		t.Error("something is still there")
	}
}

func TestPasswordsReachTheServerAsVerifiers(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	const withSecret = "forProvider: {login: true, password: {$from: secret/chosen, key: password}}, writeConnectionSecretToRef: {name: app}"
	var passwords []string
	logsIn := func(want string) {
		t.Helper()
		login := w.get("secret/app").GetStringData()
		if want != "" {
			w.equal("the published password", login["password"], want)
		}
		w.equal("the login", server.psql(login, "postgres"), "app")
		passwords = append(passwords, login["password"])
	}
	w.apply(secret("chosen", "first-password")+role("app", withSecret), "--wait")
	logsIn("first-password")
	w.mentions(w.run("describe", "role/app"), "password cannot be observed")

	// A new value holds a wait like an edit, although the role's manifest is as it was.
	w.stopWorkers()
	w.apply(secret("chosen", "second-password"))
	w.refused("", "wait", "--for=condition=Ready", "role/app", "--timeout", "300ms")
	w.startWorker()
	w.run("wait", "--for=condition=Ready", "role/app")
	logsIn("second-password")

	w.apply(role("app", "forProvider: {login: true}, writeConnectionSecretToRef: {name: app}"), "--wait")
	logsIn("")
	if passwords[2] == passwords[1] {
		t.Error("a password that is no longer declared is still in use")
	}

	log, err := os.ReadFile(server.LogFile())
	w.check(err)
	w.equal("the verifiers sent", server.sent("SCRAM-SHA-256$"), "3")
	for _, password := range passwords {
		if strings.Contains(string(log), password) {
			t.Errorf("the server's log holds the password %q", password)
		}
	}
}
