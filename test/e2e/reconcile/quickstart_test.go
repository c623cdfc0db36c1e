package reconcile_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/test/e2e"
)

const bothUnchanged = "role.postgres.setpoint.dev/app unchanged\ndatabase.postgres.setpoint.dev/orders unchanged\n"

func TestQuickstartExistsAndGoesAway(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	sp.Equal("the output", sp.Run("apply", "-f", e2e.Quickstart, "--wait"),
		"role.postgres.setpoint.dev/app created\ndatabase.postgres.setpoint.dev/orders created\n")
	sp.Equal("the login", server.Psql(sp.Get("secret/app-credentials").GetStringData(), "orders"), "app")
	sp.Equal("the database",
		server.SQL("SELECT datdba::regrole, datconnlimit FROM pg_database WHERE datname = 'orders'"), "app|50")

	// Any write to a row gives it another xmin, even one that takes no revision.
	const rows = "SELECT key, xmin FROM resources ORDER BY key"
	revision := sp.Revision()
	stored := e2e.Query(t, sp.DatabaseURL, rows)
	sent := len(server.Statements())
	sp.Equal("the second apply", sp.Run("apply", "-f", e2e.Quickstart), bothUnchanged)
	sp.AwaitPolls(2)
	sp.Equal("the revision", sp.Revision(), revision)
	sp.Equal("the stored rows", e2e.Query(t, sp.DatabaseURL, rows), stored)
	sp.Equal("what was sent to the target", fmt.Sprint(server.Statements()[sent:]), "[]")

	sp.Mentions(sp.RunFailing("", "delete", "-f", e2e.Quickstart), "database/orders", "--delete-data")
	sp.Equal("the revision after a refused delete", sp.Revision(), revision)

	sp.Equal("the output", sp.Run("delete", "-f", e2e.Quickstart, "--delete-data"),
		"database.postgres.setpoint.dev/orders deleted\nrole.postgres.setpoint.dev/app deleted\n")
	if server.HasDatabase("orders") || server.HasRole("app") {
		t.Error("the database or the role is still there")
	}
	drops := slices.DeleteFunc(server.Statements(), func(s string) bool { return !strings.HasPrefix(s, "DROP") })
	if len(drops) != 2 || !strings.HasPrefix(drops[0], "DROP DATABASE") || !strings.HasPrefix(drops[1], "DROP ROLE") {
		t.Errorf("the target was sent %q, want the database dropped and then the role", drops)
	}
	sp.Mentions(sp.RunFailing("", "get", "secret/app-credentials"), "not found")
}

func TestChangesByHandAreUndone(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	sp.Run("apply", "-f", e2e.Quickstart, "--wait")
	login := sp.Get("secret/app-credentials").GetStringData()

	server.SQL("ALTER ROLE app CONNECTION LIMIT 3")
	sp.Eventually("the role's limit", "20", server.Asking("SELECT rolconnlimit FROM pg_roles WHERE rolname = 'app'"))
	sp.AwaitEvent("role/app", "UpdatedExternalResource", "drift", "connectionLimit: observed 3, desired 20")

	const orders = "SELECT datdba::regrole, datconnlimit FROM pg_database WHERE datname = 'orders'"
	server.SQL("ALTER DATABASE orders CONNECTION LIMIT 7")
	sp.Eventually("the database", "app|50", server.Asking(orders))
	sp.AwaitEvent("database/orders", "UpdatedExternalResource", "connectionLimit: observed 7, desired 50")

	sp.Run("patch", "database/orders", "-p", "spec: {ifMissing: Recreate}")
	server.SQL("DROP DATABASE orders")
	sp.Eventually("the database", "app|50", server.Asking(orders))
	sp.AwaitEvent("database/orders", "Warning", "exists: observed false, desired true")

	// Both at once: the role comes back first, with the password that it had.
	sp.Run("wait", "--for=condition=Ready", "-f", e2e.Quickstart)
	sp.StopWorkers()
	server.SQL("DROP DATABASE orders")
	server.SQL("DROP ROLE app")
	sp.AddWorker()
	sp.Eventually("the database", "app|50", server.Asking(orders))
	sp.Equal("the login", server.Psql(login, "orders"), "app")

	// An attribute that the spec does not declare is not Setpoint's to undo.
	server.SQL("ALTER ROLE app CREATEDB")
	sp.Eventually("what is observed", "true", func() string {
		return sp.Run("get", "role/app", "-o", "jsonpath={.status.atProvider.createDatabase}")
	})
	sp.Run("wait", "--for=condition=Ready", "-f", e2e.Quickstart)
	revision := sp.Revision()
	sp.AwaitPolls(3)
	sp.Equal("the revision after quiet polls", sp.Revision(), revision)
	sp.Equal("CREATEDB", server.SQL("SELECT rolcreatedb FROM pg_roles WHERE rolname = 'app'"), "t")
}

func TestExportedManifestsApplyUnchanged(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	sp.Run("apply", "-f", e2e.Quickstart, "--wait")
	exported := sp.Run("get", "role/app", "database/orders", "-o", "yaml")
	sp.Mentions(exported, "setpoint.dev/external-name: orders", "setpoint.dev/external-create-pending",
		"setpoint.dev/external-create-succeeded")

	sp.Equal("applying the export", sp.Apply(exported), bothUnchanged)
	sp.Equal("applying the original", sp.Run("apply", "-f", e2e.Quickstart), bothUnchanged)
	sp.Equal("the export afterwards", sp.Run("get", "role/app", "database/orders", "-o", "yaml"), exported)

	// A Secret is exported without its values, and applying that must not empty it.
	revision := sp.Revision()
	sp.Apply(sp.Run("get", "secrets", "-o", "yaml"))
	sp.Equal("the revision", sp.Revision(), revision)
	sp.Equal("the login", server.Psql(sp.Get("secret/app-credentials").GetStringData(), "orders"), "app")
}

func TestResourceMayHaveItsOwnPollInterval(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t, "SETPOINT_POLL=8760h")
	sp.Apply(e2e.Role("watched", "forProvider: {connectionLimit: 5}"), "--wait")
	sp.Run("annotate", "role/watched", "crossplane.io/poll-interval=200ms")
	server.SQL("ALTER ROLE watched CONNECTION LIMIT 1")
	sp.Eventually("the role's limit", "5", server.Asking("SELECT rolconnlimit FROM pg_roles WHERE rolname = 'watched'"))

	// The sweep is removed with its last resource.
	sp.Run("delete", "role/watched")
	sp.Eventually("the sweeps", "0", func() string {
		return e2e.Query(t, sp.DatabaseURL, "SELECT count(*) FROM work WHERE id LIKE 'sweep/%/200ms/%'")
	})
}
