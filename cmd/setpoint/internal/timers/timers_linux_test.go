package timers

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestRelaxReachesOtherThreadsAndKeepsAChosenSlack(t *testing.T) {
	program := filepath.Join(t.TempDir(), "threads")
	build := exec.CommandContext(t.Context(), "go", "build", "-o", program, "./testdata/threads")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for inherited, want := range map[string]string{"50000": "1000000", "7000": "7000"} {
		const script = `echo "$1" >/proc/self/timerslack_ns && exec "$0"`
		out, err := exec.CommandContext(t.Context(), "sh", "-c", script, program, inherited).CombinedOutput()
		if err != nil || string(out) != want {
			t.Errorf("after inheriting %s ns the slack is %q (%v), want %s", inherited, out, err, want)
		}
	}
}
