package localpg

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// inState reports whether every thread of a process is in the given state.
func inState(pid int, state string) bool {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
	for _, path := range threads {
		if status, _ := os.ReadFile(path); !strings.Contains(string(status), "("+state+")") {
			return false
		}
	}
	return len(threads) > 0
}

func TestRestartsPastAZombiePostmaster(t *testing.T) {
	t.Parallel()
	// Orphans now fall to this process, which like some PID 1s never reaps them.
	must(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	dir := t.TempDir()
	o := startOwner(t, order{Dir: dir})
	r := o.ready(t)
	watchdog, err := syscall.Getpgid(r.PID)
	must(t, err)

	must(t, o.cmd.Process.Signal(syscall.SIGSTOP))
	defer func() { _ = o.cmd.Process.Kill() }()
	eventually(t, "the owner cannot reap", func() bool { return inState(o.cmd.Process.Pid, "stopped") })
	must(t, syscall.Kill(r.PID, syscall.SIGKILL))
	must(t, o.cmd.Process.Kill())
	eventually(t, "the postmaster and its watchdog are zombies", func() bool {
		return inState(r.PID, "zombie") && inState(watchdog, "zombie")
	})
	if !exists(filepath.Join(dir, dataDir, pidFile)) {
		t.Fatal("no stale PID file to get past")
	}

	cfg := fast(dir)
	cfg.Port = r.Port
	mustStart(t, cfg)
	wantQuery(t, r.URL, "SELECT 1", "1")
}
