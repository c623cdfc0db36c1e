package dev_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/setpoint/setpoint/internal/devstack/localpg"
)

func TestDevServesALoadedStoreOnlyWithRestoreAndANewerOneNever(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.env = append(u.env, "PATH="+programs.postgresBin+":"+os.Getenv("PATH"))
	d := u.dev("-f", u.quickstart())
	u.shell(". '" + u.data("env") +
		`'; pg_dump -Fc -f backup "$SETPOINT_DATABASE_URL"; pg_restore --clean -e -d "$SETPOINT_DATABASE_URL" backup`)
	d.prints("not serving until the store is restored")
	d.stop(syscall.SIGTERM)
	u.startDev().fails("loaded from a backup", "--restore")

	// The backup is from before a change of key.
	check(t, os.Rename(u.data("seal.key"), u.data("earlier-seal.keys")))
	check(t, os.WriteFile(u.data("seal.key"), []byte("a-new-key-of-at-least-32-characters\n"), 0o600))
	d = u.dev("--restore")
	d.prints("everything is frozen")
	u.join("rotate-key").succeeds()
	if who := u.psql("SELECT current_user"); who != "app" {
		t.Errorf("logged in as %q", who)
	}
	d.stop(syscall.SIGTERM)

	// Dev's Postgres runs only with dev, so the test starts it by itself.
	dumpAfter := func(statement string) string {
		server, err := localpg.Start(t.Context(), localpg.Config{Dir: u.data("store"), Offline: true})
		check(t, err)
		defer func() { check(t, server.Stop()) }()
		u.start(filepath.Join(programs.postgresBin, "psql"), "-c", statement, server.URL("setpoint")).succeeds()
		return u.shell("pg_dump '" + server.URL("setpoint") + `' >dump; grep -v '^.*restrict ' dump`)
	}
	before := dumpAfter("INSERT INTO migrations (version_id, is_applied) VALUES (99999, true)")
	u.startDev().fails("version 99999", "newer release")
	if dumpAfter("SELECT") != before {
		t.Error("dev changed a store that it refused")
	}
}
