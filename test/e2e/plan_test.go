package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// planned returns a line for each step of a plan: its action, its resource and its changes.
func (w *world) planned(manifests string, flags ...string) string {
	w.t.Helper()
	var plan struct {
		Summary struct{ Failing int }
		Steps   []struct {
			Resource            struct{ Name string }
			Action, Reason      string
			Destructive, Adopts bool
			Changes             []struct{ Path, UnknownFrom string }
		}
	}
	stdout, stderr, err := w.try(manifests, append([]string{"plan", "-f", "-", "-o", "json"}, flags...)...)
	if json.Unmarshal([]byte(stdout), &plan) != nil || (err != nil) != (plan.Summary.Failing > 0) {
		w.t.Fatalf("the plan ended with %v:\n%s%s", err, stdout, stderr)
	}
	var lines []string
	for _, s := range plan.Steps {
		line := s.Action + pick(s.Destructive, "!", "") + pick(s.Adopts, "+adopt", "") + " " + s.Resource.Name
		for _, c := range s.Changes {
			line += " " + c.Path + pick(c.UnknownFrom != "", "?", "")
		}
		lines = append(lines, strings.TrimSpace(line+" "+s.Reason))
	}
	return strings.Join(lines, "\n")
}

func TestPlanIsInOrderAndChangesNothing(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	server.sql("CREATE DATABASE legacy OWNER manager CONNECTION LIMIT 3")
	server.sql("CREATE DATABASE theirs")
	const owner = "owner: {$from: role/app, path: status.atProvider.name}"
	orders, legacy := database("orders", "forProvider: {"+owner+"}"), database(named("legacy", "legacy"), "forProvider: {connectionLimit: 5}")
	app := role("app", "forProvider: {login: true, password: {$from: secret/app, key: password}}") + secret("app", "plan-s3cret")
	manifests := orders + database("theirs", "") + database("after", "dependsOn: [database/theirs]") + legacy + database(named("twin", "legacy"), "") + app
	revision, statements := w.revision(), len(server.statements())
	w.equal("the plan", w.planned(manifests), strings.Join([]string{
		"blocked theirs AlreadyExists", "update+adopt legacy connectionLimit", "blocked twin AlreadyExists", "none app",
		"blocked after WaitingForDependency", "create app login password", "create orders owner?",
	}, "\n"))
	file := filepath.Join(t.TempDir(), "plan")
	text := w.feed(orders+legacy+app, "plan", "-f", "-", "--out", file)
	w.mentions(text, "known after apply")
	saved, err := os.ReadFile(file)
	if w.check(err); strings.Contains(text+string(saved), "plan-s3cret") {
		t.Error("a plan shows a Secret's value")
	}
	w.equal("the revision", w.revision(), revision)
	w.equal("the statements", fmt.Sprint(server.statements()[statements:]), "[]")

	w.run("apply", "--plan", file)
	w.run("wait", "--for=condition=Ready", "database/orders")
	w.equal("the login", server.psql(map[string]string{"host": "127.0.0.1", "port": fmt.Sprint(server.Port()), "username": "app", "password": "plan-s3cret"}, "orders"), "app")

	// A new value reaches a role that the file does not name.
	w.equal("the plan of a rotation", w.planned(secret("app", "another")), "none app\nupdate app password")
}

func TestSavedPlanIsRefusedOnceAnythingHasChanged(t *testing.T) {
	t.Parallel()
	w, d := depotWorld(t, "SETPOINT_POLL=24h")
	w.apply(crateOf("box", "forProvider: {size: 1}")+crateOf("old", "deletionPolicy: Delete"), "--set", "app", "--wait")
	wanted := crateOf("box", "forProvider: {size: 2}") + crateOf("new", "")
	flags := []string{"--set", "app", "--prune"}
	w.equal("the plan", w.planned(wanted, flags...), "update box size\ncreate new\ndelete! old")

	file := filepath.Join(t.TempDir(), "plan")
	for _, c := range []struct {
		blamed string
		change func()
	}{
		{"crate/box", func() { d.put("box", 7) }},
		{"crate/old", func() { d.put("old", 7) }},
		{"crate/box", func() { w.run("label", "crate/box", "team=a") }},
		{"crate/extra", func() { w.apply(crateOf("extra", "deletionPolicy: Delete"), "--set", "app", "--wait") }},
		{"crate/new", func() { d.put("new", 1) }},
	} {
		w.feed(wanted, append([]string{"plan", "-f", "-", "--out", file}, flags...)...)
		c.change()
		revision := w.revision()
		w.mentions(w.refused("", "apply", "--plan", file), "stale", c.blamed)
		w.equal("the revision", w.revision(), revision)
	}
	d.remove("a/new")
	w.feed(wanted, append([]string{"plan", "-f", "-", "--out", file}, flags...)...)
	w.run("apply", "--plan", file, "--wait")
	w.equal("the crates", d.addresses()+" "+d.size("box")(), "a/box a/new 2")
	w.refused("", "apply", "--plan", file)
}

func TestPruneDeletesOnlyWhatItsSetHeld(t *testing.T) {
	t.Parallel()
	w, d := depotWorld(t)
	kept := crateOf("kept", "")
	w.apply(kept+crateOf("a", "")+crateOf("b", "dependsOn: [crate/a]"), "--set", "app", "--wait")
	w.apply(crateOf("staged", ""), "--set", "app", "-n", "staging", "--wait")
	w.apply(crateOf("loose", ""), "--wait")
	prune := []string{"apply", "-f", "-", "--set", "app", "--prune"}

	w.refused("", prune...)
	w.mentions(w.refused(kept, prune...), "crate/a", "holds data", "--delete-data")
	w.mentions(w.refused(kept, append(prune, "--delete-data", "--max-deletes", "1")...), "--max-deletes 2")
	w.mentions(w.refused(kept+crateOf(named("renamed", "a"), ""), append(prune, "--delete-data")...), "setpoint move crate/a renamed")
	w.mentions(w.refused(kept, "apply", "-f", "-", "--set", "other"), `"app"`)
	w.equal("the plan", w.planned(kept, "--set", "app", "--prune", "--delete-data"), "none kept\ndelete! b\ndelete! a")
	w.equal("the crates", d.addresses(), "a/a a/b a/kept a/loose a/staged")

	w.mentions(w.feed(kept, append(prune, "--delete-data", "--wait")...), "crate.depot.example.com/a pruned", "crate.depot.example.com/b pruned")
	w.equal("the crates", d.addresses(), "a/kept a/loose a/staged")
}

func TestPlanCreatesWhatCannotBeLookedForYet(t *testing.T) {
	t.Parallel()
	w, _ := postgresWorld(t)
	w.startProvider("sim")
	grant := managed("postgres.setpoint.dev/v1", "Grant", "reads", "forProvider: {role: manager, database: postgres, schema: public, objectType: table, "+
		"privileges: [SELECT], objects: {$from: widget/tables, path: status.atProvider.data.names}}")
	w.equal("the plan", w.planned(grant+widget("tables", "")), "create tables\ncreate reads database objectType objects? privileges role schema")
}
