package recovery_test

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
	"github.com/setpoint/setpoint/test/e2e"
)

// runPostgresTool runs one of Postgres's own programs.
func runPostgresTool(sp *e2e.Setpoint, program string, args ...string) string {
	sp.T.Helper()
	bin, err := localpg.Find(sp.T.Context(), localpg.Config{Offline: true})
	sp.Must(err)
	cmd := exec.CommandContext(sp.T.Context(), filepath.Join(bin, program), args...)
	cmd.Env = stack.Environ()
	out, err := cmd.CombinedOutput()
	if err != nil {
		sp.T.Fatalf("%s: %v\n%s", program, err, out)
	}
	return string(out)
}

func backUp(sp *e2e.Setpoint) (file string) {
	file = filepath.Join(sp.T.TempDir(), "setpoint.dump")
	runPostgresTool(sp, "pg_dump", "-Fc", "-f", file, sp.DatabaseURL)
	return file
}

// loadBackup returns a new database that holds a backup.
func loadBackup(sp *e2e.Setpoint, file string, flags ...string) (url string) {
	url = pgtest.Database(sp.T)
	loadBackupInto(sp, url, file, flags...)
	return url
}

func loadBackupInto(sp *e2e.Setpoint, url, file string, flags ...string) {
	runPostgresTool(sp, "pg_restore", append(flags, "--no-owner", "--exit-on-error", "-d", url, file)...)
}

// dumpOf returns all that a database holds, without the token that each dump draws at random.
func dumpOf(sp *e2e.Setpoint, url string) string {
	return regexp.MustCompile(`(?m)^\\(un)?restrict .*$`).ReplaceAllString(runPostgresTool(sp, "pg_dump", url), "")
}

// serveFrom moves the state service to another database, under workers that keep running.
func serveFrom(sp *e2e.Setpoint, url string, env ...string) {
	sp.T.Helper()
	sp.Must(sp.State.Stop())
	sp.DatabaseURL = url
	sp.Env = append(append(sp.Env, "SETPOINT_DATABASE_URL="+url), env...)
	_, err := sp.Restart(sp.T.Context(), sp.State)
	sp.Must(err)
}

// dieAt runs a command that is killed at a failpoint.
func dieAt(sp *e2e.Setpoint, failpoint string, args ...string) {
	sp.T.Helper()
	ctx, cancel := context.WithTimeout(sp.T.Context(), e2e.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, sp.Binary, args...)
	cmd.Env = append(append(stack.Environ(), sp.Env...), "SETPOINT_FAILPOINT="+failpoint)
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != -1 || ctx.Err() != nil {
		sp.T.Fatalf("setpoint %s did not die at %s: %s\n%s", args[0], failpoint, cmd.ProcessState, out)
	}
}

// refusesToServe starts a replica that must refuse the database, and returns its error message.
func refusesToServe(sp *e2e.Setpoint, url string, flags ...string) string {
	sp.T.Helper()
	return sp.RunFailing("",
		append([]string{"serve", "state", "--listen=127.0.0.1:0", "--database-url", url}, flags...)...)
}

func TestRefusedDatabaseIsLeftUntouched(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	sp.Apply(e2e.Secret("login", "hunter2"))
	backup := backUp(sp)
	untouched := func(url string, refusals func()) {
		t.Helper()
		before := dumpOf(sp, url)
		refusals()
		sp.Equal("the dump after the refusals", dumpOf(sp, url), before)
	}

	url := loadBackup(sp, backup)
	untouched(url, func() {
		sp.Mentions(refusesToServe(sp, url), "loaded from a backup", "setpoint restore")
		sp.Mentions(sp.RunFailing("", "rotate-key", "--database-url", url), "setpoint restore")
		sp.Mentions(sp.RunFailing("", "restore", "--database-url", url, "--seal-key", strings.Repeat("x", 32)), "another key")
	})
	dieAt(sp, "restore/before-finish", "restore", "--database-url", url)
	sp.Mentions(refusesToServe(sp, url), "setpoint restore")
	sp.Mentions(sp.Run("restore", "--database-url", url), "frozen")

	e2e.Query(t, url, "INSERT INTO migrations (version_id, is_applied) VALUES (99999, true)")
	untouched(url, func() {
		sp.Mentions(refusesToServe(sp, url), "version 99999", "newer release")
		for _, command := range []string{"migrate", "restore", "rotate-key"} {
			sp.Mentions(sp.RunFailing("", command, "--database-url", url), "version 99999", "newer release")
		}
	})

	empty := pgtest.Database(t)
	part := loadBackup(sp, backup, "--section=pre-data", "--section=data")
	untouched(empty, func() { sp.Mentions(sp.RunFailing("", "restore", "--database-url", empty), "holds no store") })
	untouched(part, func() {
		sp.Mentions(sp.RunFailing("", "restore", "--database-url", part), "only in part")
		sp.Mentions(refusesToServe(sp, part), "only in part")
	})
}

func TestInterruptedRotationLosesNoPasswordAndOldBackupsNeedTheOldKey(t *testing.T) {
	t.Parallel()
	oldKey, newKey := strings.Repeat("o", 32), strings.Repeat("n", 32)
	sp, server := e2e.StartWithPostgres(t, "SETPOINT_SEAL_KEY="+oldKey)
	sp.Apply(e2e.Role("app", "forProvider: {login: true}, writeConnectionSecretToRef: {name: app}"), "--wait")
	backup := backUp(sp)
	revision := sp.Revision()
	keyFile := filepath.Join(t.TempDir(), "old.key")
	sp.Must(os.WriteFile(keyFile, []byte(oldKey+"\n"), 0o600))

	serveFrom(sp, sp.DatabaseURL, "SETPOINT_SEAL_KEY="+newKey, "SETPOINT_EARLIER_SEAL_KEYS_FILE="+keyFile)
	dieAt(sp, "rotate/after-switch", "rotate-key")
	sp.Mentions(refusesToServe(sp, sp.DatabaseURL, "--earlier-seal-keys="), "another key", "setpoint rotate-key")
	sp.Mentions(sp.Run("rotate-key"), "values sealed again: 3")
	serveFrom(sp, sp.DatabaseURL, "SETPOINT_EARLIER_SEAL_KEYS_FILE=")
	sp.Equal("the revision", sp.Revision(), revision)

	// Making the role again takes the generated password and the provider's login.
	login := sp.Get("secret/app").GetStringData()
	server.SQL("DROP ROLE app")
	sp.Run("reconcile", "role/app")
	// Just after a restart of the state service, the first pass may end before it writes.
	sp.Eventually("the roles named app", "1", server.Asking("SELECT count(*) FROM pg_roles WHERE rolname = 'app'"))
	sp.Equal("the login", server.Psql(login, "postgres"), "app")

	url := loadBackup(sp, backup)
	sp.Mentions(sp.RunFailing("", "restore", "--database-url", url), "another key", "--earlier-seal-keys")
	sp.Run("restore", "--database-url", url, "--earlier-seal-keys", oldKey)
}
