package localpg

import (
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func awaitInitdb(t *testing.T, dir string) {
	t.Helper()
	eventually(t, "initdb is at work", func() bool {
		return exists(filepath.Join(dir, stagingDir, dataDir, "PG_VERSION"))
	})
}

func TestKilledOwnerLeavesNoServerAndARestartSucceeds(t *testing.T) {
	t.Parallel()
	for name, sign := range map[string]int{"process": 1, "process group": -1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			kill := func(o *owner) { must(t, syscall.Kill(sign*o.cmd.Process.Pid, syscall.SIGKILL)) }

			o := startOwner(t, order{Dir: dir})
			r := o.ready(t)
			wantQuery(t, r.URL, "CREATE TABLE kept AS SELECT 7; TABLE kept", "7")
			busy := connect(t, r.URL).Exec(t.Context(), "DO 'BEGIN LOOP END LOOP; END'")
			kill(o)
			if busy.Close() == nil {
				t.Error("a busy session was not ended")
			}
			eventually(t, "the postmaster has gone", func() bool { return !exists(filepath.Join(dir, dataDir, pidFile)) })
			if conn, err := net.Dial("tcp", net.JoinHostPort(loopback, strconv.Itoa(r.Port))); err == nil {
				t.Errorf("still listening: %v", conn.Close())
			}

			o = startOwner(t, order{Dir: dir})
			r = o.ready(t)
			cfg := fast(dir)
			cfg.Port = r.Port
			kill(o)
			s := mustStart(t, cfg) // Without waiting for anything.
			wantQuery(t, r.URL, "TABLE kept", "7")
			if log, err := os.ReadFile(s.LogFile()); !strings.Contains(string(log), "automatic recovery") {
				t.Errorf("no crash recovery in the log: %v\n%s", err, log)
			}
		})
	}
}

func TestKillDuringInitdbDoesNotWedgeTheFolder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	o := startOwner(t, order{Dir: dir})
	awaitInitdb(t, dir)
	must(t, o.cmd.Process.Kill())
	wantQuery(t, mustStart(t, fast(dir)).URL("postgres"), "SELECT 1", "1")
	if exists(filepath.Join(dir, stagingDir)) {
		t.Error("the half-made cluster is still there")
	}
}

func TestCtrlCReachesOnlyTheOwner(t *testing.T) {
	t.Parallel()
	o := startOwner(t, order{Dir: t.TempDir()})
	r := o.ready(t)
	// This is what a terminal does with Ctrl-C.
	must(t, syscall.Kill(-o.cmd.Process.Pid, syscall.SIGINT))
	_, err := o.output.ReadString('\n')
	must(t, err)
	wantQuery(t, r.URL, "SELECT 1", "1")
	must(t, o.stop())
}
