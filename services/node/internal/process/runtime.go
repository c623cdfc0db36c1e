// Package process runs tasks as processes that outlive the agent.
//
// Each task has a shim: this same program, in a session of its own. The shim starts the process, keeps its
// log, stops it on request and records how it ended. The agent takes a file lock before it starts a shim,
// and the shim inherits it, so a later agent can always tell that a task exists. Stop requests go through a
// FIFO, since a PID may have been reused.
package process

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/services/node/internal/folder"
	"github.com/setpoint/setpoint/services/node/internal/task"
)

// The files in a container's folder, besides its log.
const (
	lockFile    = "lock"
	controlFile = "control"
	stateFile   = "state.json"
)

// Runtime is a task.Runtime.
type Runtime struct {
	mu sync.Mutex
	// shims are those that this agent started, until they end.
	shims   map[task.ID]*child
	reaping sync.WaitGroup
}

type child struct {
	statusPipe *os.File
	ended      chan struct{}
}

// New returns a Runtime.
func New() *Runtime {
	closeInheritedOnExec()
	return &Runtime{shims: map[task.ID]*child{}}
}

// Close stops watching the shims. The tasks keep running.
func (r *Runtime) Close() {
	r.mu.Lock()
	for _, shim := range r.shims {
		_ = shim.statusPipe.Close()
	}
	r.mu.Unlock()
	r.reaping.Wait()
}

// Start returns once the shim has started the process, or failed to.
func (r *Runtime) Start(_ context.Context, id task.ID, launch task.Launch) error {
	var encoded bytes.Buffer // Not JSON, which would change a value that is not UTF-8.
	if err := gob.NewEncoder(&encoded).Encode(instructions{ID: id, Launch: launch}); err != nil {
		return err
	}
	statusPipe, statusWriter, err := os.Pipe()
	if err != nil {
		return err
	}
	cmd, stdin, err := startShim(id, statusWriter)
	_ = statusWriter.Close()
	if err != nil {
		_ = statusPipe.Close()
		return fmt.Errorf("start its shim: %w", err)
	}
	_, err = encoded.WriteTo(stdin)
	_ = stdin.Close()
	reply, _ := io.ReadAll(io.LimitReader(statusPipe, 1))
	if len(reply) > 0 && reply[0] != startedByte {
		rest, _ := io.ReadAll(statusPipe)
		err = errors.New(string(reply) + string(rest))
	} else if len(reply) == 0 {
		err = errors.New("its shim exited unexpectedly")
	}
	r.reap(id, cmd, statusPipe)
	return err
}

func startShim(id task.ID, statusPipe *os.File) (*exec.Cmd, io.WriteCloser, error) {
	self, err := executable()
	if err != nil {
		return nil, nil, err
	}
	lock, err := os.OpenFile(filepath.Join(id.Dir, lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = lock.Close() }()
	if err := acquire(lock); err != nil {
		return nil, nil, err
	}
	// The FIFO is recreated, so that it holds no stop request for an earlier run.
	path := filepath.Join(id.Dir, controlFile)
	_ = os.Remove(path)
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, nil, fmt.Errorf("make %s: %w", path, err)
	}
	control, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = control.Close() }()
	cmd := &exec.Cmd{
		Path: self, Args: []string{"setpoint", ShimCommand, id.Dir}, Dir: "/", Env: []string{"GOMAXPROCS=1"},
		ExtraFiles: []*os.File{lock, control, statusPipe}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	return cmd, stdin, err
}

// acquire takes the lock. It retries, since isHeld or a shim that is exiting may hold it briefly.
func acquire(lock *os.File) error {
	const attempts, pause = 200, 5 * time.Millisecond
	for range attempts {
		if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		time.Sleep(pause)
	}
	return errors.New("an earlier one still runs")
}

func isHeld(dir string) (bool, error) {
	lock, err := os.Open(filepath.Join(dir, lockFile))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer func() { _ = lock.Close() }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	// Unlock explicitly. Closing the file is not enough while a child that is being forked has a copy.
	return false, syscall.Flock(int(lock.Fd()), syscall.LOCK_UN)
}

func (r *Runtime) reap(id task.ID, cmd *exec.Cmd, statusPipe *os.File) {
	shim := &child{statusPipe: statusPipe, ended: make(chan struct{})}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.shims[id] = shim
	r.reaping.Go(func() {
		_, err := io.Copy(io.Discard, statusPipe)
		_ = statusPipe.Close()
		close(shim.ended)
		r.mu.Lock()
		delete(r.shims, id)
		r.mu.Unlock()
		if err == nil {
			_ = cmd.Wait() // The state file says how the task ended.
		}
	})
}

// Inspect returns a task's state. If the shim was killed, it also kills the processes that are left.
func (r *Runtime) Inspect(_ context.Context, id task.ID) (task.State, error) {
	// Check the lock first: once it is free, the state file no longer changes.
	held, err := isHeld(id.Dir)
	if err != nil {
		return task.State{}, err
	}
	var s state
	if err := folder.ReadJSON(filepath.Join(id.Dir, stateFile), &s); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return task.State{}, err
	}
	switch {
	case s.Run != id.Run:
		return task.State{Running: held}, nil
	case s.Ended != nil:
		return task.State{Ended: s.Ended}, nil
	case held:
		return task.State{Running: true, StartedAt: s.StartedAt, PID: s.PID}, nil
	case s.Boot != bootID():
		return task.State{Ended: task.Lost("the node was restarted", s.StartedAt)}, nil
	}
	// An unrelated process matches only if it has reused both the session ID and the group ID, and its
	// session leader has exited too.
	if start := startTime(s.Shim); s.PID != 0 && (start == "" || start == s.ShimStartTime) {
		if left, err := (session{leader: s.Shim, group: s.PID}).kill(); left || err != nil {
			return task.State{Running: true}, err
		}
	}
	return task.State{Ended: task.Lost("its shim was killed", s.StartedAt)}, nil
}

// Await returns at once when a shim that this agent started exits. It polls for any other shim.
func (r *Runtime) Await(ctx context.Context, id task.ID) {
	pause := 100 * time.Millisecond
	r.mu.Lock()
	shim := r.shims[id]
	r.mu.Unlock()
	if shim != nil {
		select {
		case <-shim.ended:
			pause = 5 * time.Millisecond
		case <-ctx.Done():
		}
	}
	for loop.Sleep(ctx, pause) {
		if held, _ := isHeld(id.Dir); !held {
			return
		}
	}
}

// Stop sends the request to the shim, so the stop continues even if the agent dies.
func (r *Runtime) Stop(_ context.Context, id task.ID, grace time.Duration) error {
	control, err := os.OpenFile(filepath.Join(id.Dir, controlFile), os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err == nil {
		_, err = fmt.Fprintln(control, max(grace, 0))
		_ = control.Close()
	}
	if errors.Is(err, syscall.ENXIO) || errors.Is(err, syscall.EPIPE) || errors.Is(err, fs.ErrNotExist) {
		return nil // It has ended.
	}
	return err
}

// Execute runs the command as a child of the agent, and drops its output.
func (r *Runtime) Execute(ctx context.Context, _ task.ID, launch task.Launch) error {
	cmd, err := command(launch)
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return startFailure(err)
	}
	// A process group's ID is not reused while the group has a member.
	killGroup := func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	defer killGroup()
	defer context.AfterFunc(ctx, killGroup)()
	_ = cmd.Wait()
	if !cmd.ProcessState.Success() {
		return fmt.Errorf("its command exited with code %d", exitStatus(cmd.ProcessState, time.Time{}).ExitCode)
	}
	return nil
}
