package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/devstack/localpg"
	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	"github.com/setpoint/setpoint/internal/testkit/stack"
)

// pg runs one of Postgres's own programs.
func (w *world) pg(program string, args ...string) string {
	w.t.Helper()
	bin, err := localpg.Find(w.t.Context(), localpg.Config{Offline: true})
	w.check(err)
	cmd := exec.CommandContext(w.t.Context(), filepath.Join(bin, program), args...)
	cmd.Env = stack.Environ()
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("%s: %v\n%s", program, err, out)
	}
	return string(out)
}

func (w *world) backUp() (file string) {
	file = filepath.Join(w.t.TempDir(), "setpoint.dump")
	w.pg("pg_dump", "-Fc", "-f", file, w.DatabaseURL)
	return file
}

// load returns a new database that holds a backup.
func (w *world) load(file string, flags ...string) (url string) {
	url = pgtest.Database(w.t)
	w.loadInto(url, file, flags...)
	return url
}

func (w *world) loadInto(url, file string, flags ...string) {
	w.pg("pg_restore", append(flags, "--no-owner", "--exit-on-error", "-d", url, file)...)
}

// contents returns all that a database holds, without the token that each dump draws at random.
func (w *world) contents(url string) string {
	return regexp.MustCompile(`(?m)^\\(un)?restrict .*$`).ReplaceAllString(w.pg("pg_dump", url), "")
}

// serveFrom moves the state service to another database, under workers that keep running.
func (w *world) serveFrom(url string, env ...string) {
	w.t.Helper()
	w.check(w.State.Stop())
	w.DatabaseURL, w.Env = url, append(append(w.Env, "SETPOINT_DATABASE_URL="+url), env...)
	_, err := w.Restart(w.t.Context(), w.State)
	w.check(err)
}

// dieAt runs a command that is killed at a failpoint.
func (w *world) dieAt(failpoint string, args ...string) {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, serviceBinary, args...)
	cmd.Env = append(append(stack.Environ(), w.Env...), "SETPOINT_FAILPOINT="+failpoint)
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != -1 || ctx.Err() != nil {
		w.t.Fatalf("setpoint %s did not die at %s: %s\n%s", args[0], failpoint, cmd.ProcessState, out)
	}
}

// refusesToServe starts a replica on a database, and returns why it ended.
func (w *world) refusesToServe(url string, flags ...string) string {
	w.t.Helper()
	return w.refused("", append([]string{"serve", "state", "--listen=127.0.0.1:0", "--database-url", url}, flags...)...)
}

func TestRefusedDatabaseIsLeftUntouched(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.apply(secret("login", "hunter2"))
	backup := w.backUp()
	untouched := func(url string, refusals func()) {
		t.Helper()
		before := w.contents(url)
		refusals()
		w.equal("the dump after the refusals", w.contents(url), before)
	}

	url := w.load(backup)
	untouched(url, func() {
		w.mentions(w.refusesToServe(url), "loaded from a backup", "setpoint restore")
		w.mentions(w.refused("", "rotate-key", "--database-url", url), "setpoint restore")
		w.mentions(w.refused("", "restore", "--database-url", url, "--seal-key", strings.Repeat("x", 32)), "another key")
	})
	w.dieAt("restore/before-finish", "restore", "--database-url", url)
	w.mentions(w.refusesToServe(url), "setpoint restore")
	w.mentions(w.run("restore", "--database-url", url), "frozen")

	query(t, url, "INSERT INTO migrations (version_id, is_applied) VALUES (99999, true)")
	untouched(url, func() {
		w.mentions(w.refusesToServe(url), "version 99999", "newer release")
		for _, command := range []string{"migrate", "restore", "rotate-key"} {
			w.mentions(w.refused("", command, "--database-url", url), "version 99999", "newer release")
		}
	})

	empty, part := pgtest.Database(t), w.load(backup, "--section=pre-data", "--section=data")
	untouched(empty, func() { w.mentions(w.refused("", "restore", "--database-url", empty), "holds no store") })
	untouched(part, func() {
		w.mentions(w.refused("", "restore", "--database-url", part), "only in part")
		w.mentions(w.refusesToServe(part), "only in part")
	})
}

func TestInterruptedRotationLosesNoPasswordAndOldBackupsNeedTheOldKey(t *testing.T) {
	t.Parallel()
	oldKey, newKey := strings.Repeat("o", 32), strings.Repeat("n", 32)
	w, server := postgresWorld(t, "SETPOINT_SEAL_KEY="+oldKey)
	w.apply(role("app", "forProvider: {login: true}, writeConnectionSecretToRef: {name: app}"), "--wait")
	backup, revision := w.backUp(), w.revision()
	keyFile := filepath.Join(t.TempDir(), "old.key")
	w.check(os.WriteFile(keyFile, []byte(oldKey+"\n"), 0o600))

	w.serveFrom(w.DatabaseURL, "SETPOINT_SEAL_KEY="+newKey, "SETPOINT_EARLIER_SEAL_KEYS_FILE="+keyFile)
	w.dieAt("rotate/after-switch", "rotate-key")
	w.mentions(w.refusesToServe(w.DatabaseURL, "--earlier-seal-keys="), "another key", "setpoint rotate-key")
	w.mentions(w.run("rotate-key"), "values sealed again: 3")
	w.serveFrom(w.DatabaseURL, "SETPOINT_EARLIER_SEAL_KEYS_FILE=")
	w.equal("the revision", w.revision(), revision)

	// Making the role again takes the generated password and the provider's login.
	login := w.get("secret/app").GetStringData()
	server.sql("DROP ROLE app")
	w.run("reconcile", "role/app")
	// Just after a restart of the state service, the first pass may end before it writes.
	w.eventually("the roles named app", "1", server.asks("SELECT count(*) FROM pg_roles WHERE rolname = 'app'"))
	w.equal("the login", server.psql(login, "postgres"), "app")

	url := w.load(backup)
	w.mentions(w.refused("", "restore", "--database-url", url), "another key", "--earlier-seal-keys")
	w.run("restore", "--database-url", url, "--earlier-seal-keys", oldKey)
}
