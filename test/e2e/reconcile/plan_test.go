package reconcile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/test/e2e"
)

func TestPlanIsInOrderAndChangesNothing(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	server.SQL("CREATE DATABASE legacy OWNER manager CONNECTION LIMIT 3")
	server.SQL("CREATE DATABASE theirs")
	const owner = "owner: {$from: role/app, path: status.atProvider.name}"
	orders := e2e.Database("orders", "forProvider: {"+owner+"}")
	legacy := e2e.Database(e2e.WithExternalName("legacy", "legacy"), "forProvider: {connectionLimit: 5}")
	app := e2e.Role("app", "forProvider: {login: true, password: {$from: secret/app, key: password}}") +
		e2e.Secret("app", "plan-s3cret")
	manifests := orders + e2e.Database("theirs", "") + e2e.Database("after", "dependsOn: [database/theirs]") +
		legacy + e2e.Database(e2e.WithExternalName("twin", "legacy"), "") + app
	revision := sp.Revision()
	statements := len(server.Statements())
	sp.Equal("the plan", sp.PlanSteps(manifests), strings.Join([]string{
		"blocked theirs AlreadyExists", "update+adopt legacy connectionLimit", "blocked twin AlreadyExists", "none app",
		"blocked after WaitingForDependency", "create app login password", "create orders owner?",
	}, "\n"))
	file := filepath.Join(t.TempDir(), "plan")
	text := sp.RunWithInput(orders+legacy+app, "plan", "-f", "-", "--out", file)
	sp.Mentions(text, "known after apply")
	saved, err := os.ReadFile(file)
	sp.Must(err)
	if strings.Contains(text+string(saved), "plan-s3cret") {
		t.Error("a plan shows a Secret's value")
	}
	sp.Equal("the revision", sp.Revision(), revision)
	sp.Equal("the statements", fmt.Sprint(server.Statements()[statements:]), "[]")

	sp.Run("apply", "--plan", file)
	sp.Run("wait", "--for=condition=Ready", "database/orders")
	sp.Equal("the login", server.Psql(map[string]string{
		"host": "127.0.0.1", "port": fmt.Sprint(server.Port()), "username": "app", "password": "plan-s3cret",
	}, "orders"), "app")

	// A new value reaches a role that the file does not name.
	sp.Equal("the plan of a rotation", sp.PlanSteps(e2e.Secret("app", "another")), "none app\nupdate app password")
}

func TestSavedPlanIsRefusedOnceAnythingHasChanged(t *testing.T) {
	t.Parallel()
	sp, d := e2e.StartWithDepot(t, "SETPOINT_POLL=24h")
	sp.Apply(e2e.CrateManifest("box", "forProvider: {size: 1}")+
		e2e.CrateManifest("old", "deletionPolicy: Delete"), "--set", "app", "--wait")
	wanted := e2e.CrateManifest("box", "forProvider: {size: 2}") + e2e.CrateManifest("new", "")
	flags := []string{"--set", "app", "--prune"}
	sp.Equal("the plan", sp.PlanSteps(wanted, flags...), "update box size\ncreate new\ndelete! old")

	file := filepath.Join(t.TempDir(), "plan")
	for _, c := range []struct {
		blamed string
		change func()
	}{
		{"crate/box", func() { d.Put("box", 7) }},
		{"crate/old", func() { d.Put("old", 7) }},
		{"crate/box", func() { sp.Run("label", "crate/box", "team=a") }},
		{"crate/extra", func() { sp.Apply(e2e.CrateManifest("extra", "deletionPolicy: Delete"), "--set", "app", "--wait") }},
		{"crate/new", func() { d.Put("new", 1) }},
	} {
		sp.RunWithInput(wanted, append([]string{"plan", "-f", "-", "--out", file}, flags...)...)
		c.change()
		revision := sp.Revision()
		sp.Mentions(sp.RunFailing("", "apply", "--plan", file), "stale", c.blamed)
		sp.Equal("the revision", sp.Revision(), revision)
	}
	d.Remove("a/new")
	sp.RunWithInput(wanted, append([]string{"plan", "-f", "-", "--out", file}, flags...)...)
	sp.Run("apply", "--plan", file, "--wait")
	sp.Equal("the crates", d.Addresses()+" "+d.Size("box")(), "a/box a/new 2")
	sp.RunFailing("", "apply", "--plan", file)
}

func TestPruneDeletesOnlyWhatItsSetHeld(t *testing.T) {
	t.Parallel()
	sp, d := e2e.StartWithDepot(t)
	kept := e2e.CrateManifest("kept", "")
	sp.Apply(kept+e2e.CrateManifest("a", "")+e2e.CrateManifest("b", "dependsOn: [crate/a]"), "--set", "app", "--wait")
	sp.Apply(e2e.CrateManifest("staged", ""), "--set", "app", "-n", "staging", "--wait")
	sp.Apply(e2e.CrateManifest("loose", ""), "--wait")
	prune := []string{"apply", "-f", "-", "--set", "app", "--prune"}

	sp.RunFailing("", prune...)
	sp.Mentions(sp.RunFailing(kept, prune...), "crate/a", "holds data", "--delete-data")
	sp.Mentions(sp.RunFailing(kept, append(prune, "--delete-data", "--max-deletes", "1")...), "--max-deletes 2")
	sp.Mentions(sp.RunFailing(kept+e2e.CrateManifest(e2e.WithExternalName("renamed", "a"), ""),
		append(prune, "--delete-data")...), "setpoint move crate/a renamed")
	sp.Mentions(sp.RunFailing(kept, "apply", "-f", "-", "--set", "other"), `"app"`)
	sp.Equal("the plan", sp.PlanSteps(kept, "--set", "app", "--prune", "--delete-data"), "none kept\ndelete! b\ndelete! a")
	sp.Equal("the crates", d.Addresses(), "a/a a/b a/kept a/loose a/staged")

	sp.Mentions(sp.RunWithInput(kept, append(prune, "--delete-data", "--wait")...),
		"crate.depot.example.com/a pruned", "crate.depot.example.com/b pruned")
	sp.Equal("the crates", d.Addresses(), "a/kept a/loose a/staged")
}

func TestPlanCreatesWhatCannotBeLookedForYet(t *testing.T) {
	t.Parallel()
	sp, _ := e2e.StartWithPostgres(t)
	sp.AddProvider("sim")
	grant := e2e.Manifest("postgres.setpoint.dev/v1", "Grant", "reads",
		"forProvider: {role: manager, database: postgres, schema: public, objectType: table, "+
			"privileges: [SELECT], objects: {$from: widget/tables, path: status.atProvider.data.names}}")
	sp.Equal("the plan", sp.PlanSteps(grant+e2e.Widget("tables", "")),
		"create tables\ncreate reads database objectType objects? privileges role schema")
}
