//go:build pgbouncer

package recovery_test

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/internal/testkit/wait"
	"github.com/setpoint/setpoint/test/e2e"
)

// behindPgBouncer returns the URL of a database through a PgBouncer in session mode, with otherwise default settings.
func behindPgBouncer(t *testing.T, direct string) string {
	t.Helper()
	u, err := url.Parse(direct)
	if err != nil {
		t.Fatal(err)
	}
	port := stack.FreePort()
	config := fmt.Sprintf("[databases]\n* = host=%s port=%s user=%s", u.Hostname(), u.Port(), u.User.Username())
	if password, _ := u.User.Password(); password != "" {
		config += " password=" + password
	}
	config += fmt.Sprintf("\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\nunix_socket_dir =\n"+
		"auth_type = any\npool_mode = session\n", port)
	if os.Getuid() == 0 {
		config += "user = nobody\n"
	}
	file := filepath.Join(t.TempDir(), "pgbouncer.ini")
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	pooler := exec.CommandContext(t.Context(), "pgbouncer", file)
	if err := pooler.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pooler.Wait() })
	u.Host = fmt.Sprint("127.0.0.1:", port)
	wait.Until(t, "PgBouncer to listen", func() error {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", u.Host)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return u.String()
}

func TestPoolerInSessionModeCarriesTheStore(t *testing.T) {
	direct := pgtest.Database(t)
	pooled := behindPgBouncer(t, direct)
	t.Run("setpoint", func(t *testing.T) {
		sp := e2e.StartWith(t, stack.Options{Binary: e2e.ServiceBinary(t), DatabaseURL: pooled})
		sp.AddProvider("sim")
		sp.Apply(e2e.Widget("w", "forProvider: {}"), "--wait")
		sp.Equal("the stored Widgets", e2e.Query(t, direct, `SELECT count(*) FROM resources WHERE key LIKE 'widget.%'`), "1")
	})
}
