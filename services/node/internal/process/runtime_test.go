package process

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/services/node/internal/folder"
	"github.com/setpoint/setpoint/services/node/internal/podlog"
	"github.com/setpoint/setpoint/services/node/internal/task"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == ShimCommand {
		_ = Shim()
		return
	}
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

func start(t *testing.T, command ...string) (*Runtime, task.ID, error) {
	r := New()
	id := task.ID{Run: 1, Dir: t.TempDir()}
	t.Cleanup(func() {
		check(t, r.Stop(context.Background(), id, 0))
		r.Await(context.Background(), id)
		r.Close()
	})
	return r, id, r.Start(t.Context(), id, task.Launch{
		Command: command, Env: []string{"PATH=" + DefaultPath}, WorkingDir: id.Dir,
	})
}

func awaitEnd(t *testing.T, r *Runtime, id task.ID) (ended *pod.Terminated) {
	eventually(t, "the end of the task", func() bool {
		s, err := r.Inspect(t.Context(), id)
		check(t, err)
		ended = s.Ended
		return ended != nil
	})
	return ended
}

func TestAKilledShimLeavesNothingRunning(t *testing.T) {
	r, id, err := start(t, "sh", "-c", "sleep 1000 & echo $!; wait")
	check(t, err)
	var grandchild int
	eventually(t, "the script's child", func() bool {
		text, _, _ := podlog.Read(id.Dir, 0, 100)
		grandchild, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return grandchild != 0
	})
	var s state
	check(t, folder.ReadJSON(filepath.Join(id.Dir, stateFile), &s))
	check(t, syscall.Kill(s.Shim, syscall.SIGKILL))
	if ended := awaitEnd(t, r, id); ended.Reason != task.Unknown || isAlive(s.PID) || isAlive(grandchild) {
		t.Errorf("it ended as %+v; its process lives: %t; that one's child: %t", ended, isAlive(s.PID), isAlive(grandchild))
	}
}

func TestAReusedPIDIsNotSignalled(t *testing.T) {
	for _, attributes := range []*syscall.SysProcAttr{{Setsid: true}, {Setpgid: true}} {
		unrelated := exec.Command("sleep", "1000")
		unrelated.SysProcAttr = attributes
		check(t, unrelated.Start())
		r := New()
		id := task.ID{Run: 1, Dir: t.TempDir()}
		pid := unrelated.Process.Pid
		for _, shim := range []int{pid, 1 << 30} {
			check(t, folder.WriteJSON(filepath.Join(id.Dir, stateFile), state{Run: 1, Boot: bootID(), Shim: shim, PID: pid}))
			check(t, r.Stop(t.Context(), id, 0))
			awaitEnd(t, r, id)
		}
		check(t, unrelated.Process.Signal(syscall.SIGUSR1))
		if err := unrelated.Wait(); !strings.Contains(err.Error(), "user defined signal 1") {
			t.Errorf("the unrelated process ended with %v", err)
		}
	}
}

func TestAShimStartsNothingIfItsAgentDiesBeforeSendingInstructions(t *testing.T) {
	r := New()
	id := task.ID{Run: 1, Dir: t.TempDir()}
	statusPipe, end, err := os.Pipe()
	check(t, err)
	defer func() { _, _ = statusPipe.Close(), end.Close() }()
	shim, stdin, err := startShim(id, end)
	check(t, err)
	if s, err := r.Inspect(t.Context(), id); err != nil || !s.Running {
		t.Errorf("while the shim waits, the task is %+v: %v", s, err)
	}
	check(t, stdin.Close())
	check(t, shim.Wait())
	if s, err := r.Inspect(t.Context(), id); err != nil || s.Running || s.Ended != nil {
		t.Errorf("afterwards it is %+v: %v", s, err)
	}
}

func TestAFailedStartGivesItsCauseWithoutTheCommand(t *testing.T) {
	program := filepath.Join(t.TempDir(), "secret-name")
	check(t, os.WriteFile(program, []byte("#!/bin/sh\n"), 0o600))
	if _, _, err := start(t, program); err == nil || err.Error() != "permission denied" {
		t.Errorf("got %v", err)
	}
}

func TestAllOutputIsLoggedBeforeTheEnd(t *testing.T) {
	r, id, err := start(t, "head", "-c", "300000", "/dev/zero")
	check(t, err)
	ended := awaitEnd(t, r, id)
	if text, _, err := podlog.Read(id.Dir, 0, 1<<20); err != nil || len(text) != 300000 || ended.ExitCode != 0 {
		t.Errorf("it ended as %+v with %d bytes: %v", ended, len(text), err)
	}
}
