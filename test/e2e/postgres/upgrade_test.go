//go:build postgres18 && unix

package postgres_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/setpoint/setpoint/internal/devstack/localpg"
	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/test/e2e"
)

// startIn starts the server in a folder, on a port unless that is 0.
func startIn(t *testing.T, dir string, port int) *e2e.Postgres {
	t.Helper()
	server, err := localpg.Start(t.Context(),
		localpg.Config{Dir: dir, Port: port, Offline: true, Settings: map[string]string{"fsync": "off"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Stop() })
	return &e2e.Postgres{Server: server, T: t}
}

func TestPgUpgradeNeedsOneRebind(t *testing.T) {
	newBin := os.Getenv("POSTGRES18_BIN")
	if newBin == "" {
		t.Fatal("POSTGRES18_BIN is not set; run make test-postgres18")
	}
	// Under root, Postgres runs as another account, which could not enter t.TempDir.
	dir, err := os.MkdirTemp("", "setpoint-upgrade-")
	sp := e2e.Start(t)
	sp.Must(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	sp.Must(os.Chmod(dir, 0o711))
	oldDir, newDir := filepath.Join(dir, "old"), filepath.Join(dir, "new")

	old := startIn(t, oldDir, 0)
	t.Log("upgrading from", old.SQL("SHOW server_version"))
	old.SQL("CREATE ROLE manager LOGIN CREATEROLE CREATEDB PASSWORD '" + e2e.ManagerPassword + "'")
	sp.AddProvider("postgres")
	sp.Apply(old.Config("default", e2e.ManagerPassword))
	manifests := stockShop(sp, old)
	checksums := old.SQL("SHOW data_checksums")
	sp.Must(old.Stop())

	t.Setenv("SETPOINT_POSTGRES_BIN", newBin)
	empty := startIn(t, newDir, 0)
	empty.SQL("ALTER ROLE postgres PASSWORD " + e2e.SQLLiteral(old.Password()))
	sp.Must(empty.Stop())
	sp.Must(os.WriteFile(filepath.Join(newDir, "password"), []byte(old.Password()), 0o600))

	newData := filepath.Join(newDir, "data")
	asOwner := func(program string, args ...string) {
		t.Helper()
		info, err := os.Stat(newData)
		sp.Must(err)
		cmd := exec.CommandContext(t.Context(), filepath.Join(newBin, program), args...)
		cmd.Dir = newData
		cmd.Env = append(stack.Environ(), "PGPASSWORD="+old.Password())
		if owner := info.Sys().(*syscall.Stat_t); os.Geteuid() == 0 {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}}
		}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", program, err, out)
		}
	}
	if checksums == "off" {
		asOwner("pg_checksums", "--disable", "--no-sync", newData)
	}
	asOwner("pg_upgrade", "--no-sync", "--username", "postgres",
		"--old-bindir", old.BinDir(), "--old-datadir", filepath.Join(oldDir, "data"), "--new-datadir", newData)

	upgraded := startIn(t, newDir, old.Port())
	sp.Equal("the version", upgraded.SQL("SELECT current_setting('server_version_num')::int / 10000"), "18")
	// From Postgres 16 on, CREATEROLE reaches only the roles on which the login has the admin option.
	upgraded.SQL("GRANT app, legacy TO manager WITH ADMIN TRUE, INHERIT FALSE, SET FALSE")
	recoverShop(sp, upgraded, manifests)
	sp.Equal("what ALL has come to include",
		sqlInShop(upgraded, "SELECT has_table_privilege('app', 'sales.orders', 'MAINTAIN')"), "t")
	sp.Run("rotate-password", "role/app")
	sp.Equal("the login", appLogsIn(sp, upgraded), "app")
}
