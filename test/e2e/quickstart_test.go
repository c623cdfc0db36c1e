package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const bothUnchanged = "role.postgres.setpoint.dev/app unchanged\ndatabase.postgres.setpoint.dev/orders unchanged\n"

func TestQuickstartExistsAndGoesAway(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	w.equal("the output", w.run("apply", "-f", quickstart, "--wait"), "role.postgres.setpoint.dev/app created\ndatabase.postgres.setpoint.dev/orders created\n")
	w.equal("the login", server.psql(w.get("secret/app-credentials").GetStringData(), "orders"), "app")
	w.equal("the database", server.sql("SELECT datdba::regrole, datconnlimit FROM pg_database WHERE datname = 'orders'"), "app|50")

	// Any write to a row gives it another xmin, even one that takes no revision.
	const rows = "SELECT key, xmin FROM resources ORDER BY key"
	revision, stored, sent := w.revision(), query(t, w.DatabaseURL, rows), len(server.statements())
	w.equal("the second apply", w.run("apply", "-f", quickstart), bothUnchanged)
	w.awaitPolls(2)
	w.equal("the revision", w.revision(), revision)
	w.equal("the stored rows", query(t, w.DatabaseURL, rows), stored)
	w.equal("what was sent to the target", fmt.Sprint(server.statements()[sent:]), "[]")

	w.mentions(w.refused("", "delete", "-f", quickstart), "database/orders", "--delete-data")
	w.equal("the revision after a refused delete", w.revision(), revision)

	w.equal("the output", w.run("delete", "-f", quickstart, "--delete-data"), "database.postgres.setpoint.dev/orders deleted\nrole.postgres.setpoint.dev/app deleted\n")
	if server.hasDatabase("orders") || server.hasRole("app") {
		t.Error("the database or the role is still there")
	}
	drops := slices.DeleteFunc(server.statements(), func(s string) bool { return !strings.HasPrefix(s, "DROP") })
	if len(drops) != 2 || !strings.HasPrefix(drops[0], "DROP DATABASE") || !strings.HasPrefix(drops[1], "DROP ROLE") {
		t.Errorf("the target was sent %q, want the database dropped and then the role", drops)
	}
	w.mentions(w.refused("", "get", "secret/app-credentials"), "not found")
}

func TestChangesByHandAreUndone(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	w.run("apply", "-f", quickstart, "--wait")
	login := w.get("secret/app-credentials").GetStringData()

	server.sql("ALTER ROLE app CONNECTION LIMIT 3")
	w.eventually("the role's limit", "20", server.asks("SELECT rolconnlimit FROM pg_roles WHERE rolname = 'app'"))
	w.awaitEvent("role/app", "UpdatedExternalResource", "drift", "connectionLimit: observed 3, desired 20")

	const orders = "SELECT datdba::regrole, datconnlimit FROM pg_database WHERE datname = 'orders'"
	server.sql("ALTER DATABASE orders CONNECTION LIMIT 7")
	w.eventually("the database", "app|50", server.asks(orders))
	w.awaitEvent("database/orders", "UpdatedExternalResource", "connectionLimit: observed 7, desired 50")

	w.run("patch", "database/orders", "-p", "spec: {ifMissing: Recreate}")
	server.sql("DROP DATABASE orders")
	w.eventually("the database", "app|50", server.asks(orders))
	w.awaitEvent("database/orders", "Warning", "exists: observed false, desired true")

	// Both at once: the role comes back first, with the password that it had.
	w.run("wait", "--for=condition=Ready", "-f", quickstart)
	w.stopWorkers()
	server.sql("DROP DATABASE orders")
	server.sql("DROP ROLE app")
	w.startWorker()
	w.eventually("the database", "app|50", server.asks(orders))
	w.equal("the login", server.psql(login, "orders"), "app")

	// An attribute that the spec does not declare is not Setpoint's to undo.
	server.sql("ALTER ROLE app CREATEDB")
	w.eventually("what is observed", "true", func() string {
		return w.run("get", "role/app", "-o", "jsonpath={.status.atProvider.createDatabase}")
	})
	w.run("wait", "--for=condition=Ready", "-f", quickstart)
	revision := w.revision()
	w.awaitPolls(3)
	w.equal("the revision after quiet polls", w.revision(), revision)
	w.equal("CREATEDB", server.sql("SELECT rolcreatedb FROM pg_roles WHERE rolname = 'app'"), "t")
}

func TestExportedManifestsApplyUnchanged(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	w.run("apply", "-f", quickstart, "--wait")
	exported := w.run("get", "role/app", "database/orders", "-o", "yaml")
	w.mentions(exported, "setpoint.dev/external-name: orders", "setpoint.dev/external-create-pending", "setpoint.dev/external-create-succeeded")

	w.equal("applying the export", w.apply(exported), bothUnchanged)
	w.equal("applying the original", w.run("apply", "-f", quickstart), bothUnchanged)
	w.equal("the export afterwards", w.run("get", "role/app", "database/orders", "-o", "yaml"), exported)

	// A Secret is exported without its values, and applying that must not empty it.
	revision := w.revision()
	w.apply(w.run("get", "secrets", "-o", "yaml"))
	w.equal("the revision", w.revision(), revision)
	w.equal("the login", server.psql(w.get("secret/app-credentials").GetStringData(), "orders"), "app")
}

func TestResourceMayHaveItsOwnPollInterval(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t, "SETPOINT_POLL=8760h")
	w.apply(role("watched", "forProvider: {connectionLimit: 5}"), "--wait")
	w.run("annotate", "role/watched", "crossplane.io/poll-interval=200ms")
	server.sql("ALTER ROLE watched CONNECTION LIMIT 1")
	w.eventually("the role's limit", "5", server.asks("SELECT rolconnlimit FROM pg_roles WHERE rolname = 'watched'"))

	// A sweep that has no resources left goes too.
	w.run("delete", "role/watched")
	w.eventually("the sweeps", "0", func() string {
		return query(t, w.DatabaseURL, "SELECT count(*) FROM work WHERE id LIKE 'sweep/%/200ms/%'")
	})
}
