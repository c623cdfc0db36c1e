// Package process runs tasks as processes that outlive the agent.
//
// Each has a shim: this same program, in a session of its own, which starts the
// process, keeps its log, stops it when told and records how it ended. The agent takes
// a lock before it starts a shim, and the shim inherits it, so at no moment does a task
// exist that a later agent would miss. Orders go through a FIFO, and not to a PID.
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

// What a container's folder holds, beside its log.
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
	news  *os.File
	ended chan struct{}
}

// New returns a Runtime.
func New() *Runtime {
	sealDescriptors()
	return &Runtime{shims: map[task.ID]*child{}}
}

// Close leaves the tasks running.
func (r *Runtime) Close() {
	r.mu.Lock()
	for _, shim := range r.shims {
		_ = shim.news.Close()
	}
	r.mu.Unlock()
	r.reaping.Wait()
}

// Start returns once the shim has started the process, or failed to.
func (r *Runtime) Start(_ context.Context, id task.ID, launch task.Launch) error {
	var order bytes.Buffer // Not JSON, which would change a value that is not UTF-8.
	if err := gob.NewEncoder(&order).Encode(instructions{ID: id, Launch: launch}); err != nil {
		return err
	}
	news, newsEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	cmd, stdin, err := startShim(id, newsEnd)
	if _ = newsEnd.Close(); err != nil {
		_ = news.Close()
		return fmt.Errorf("start its shim: %w", err)
	}
	_, err = order.WriteTo(stdin)
	_ = stdin.Close()
	why, _ := io.ReadAll(io.LimitReader(news, 1))
	if len(why) > 0 && why[0] != startedNews {
		rest, _ := io.ReadAll(news)
		err = errors.New(string(why) + string(rest))
	} else if len(why) == 0 {
		err = errors.New("its shim ended unasked")
	}
	r.reap(id, cmd, news)
	return err
}

func startShim(id task.ID, news *os.File) (*exec.Cmd, io.WriteCloser, error) {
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
	// A new FIFO holds no order that was meant for an earlier run.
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
		ExtraFiles: []*os.File{lock, control, news}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	return cmd, stdin, err
}

// acquire outwaits isHeld, which takes the lock for an instant, and a shim on its way out.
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
	// Closing would not free it while a child that is being forked has a copy.
	return false, syscall.Flock(int(lock.Fd()), syscall.LOCK_UN)
}

func (r *Runtime) reap(id task.ID, cmd *exec.Cmd, news *os.File) {
	shim := &child{news: news, ended: make(chan struct{})}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.shims[id] = shim
	r.reaping.Go(func() {
		_, err := io.Copy(io.Discard, news)
		_ = news.Close()
		close(shim.ended)
		r.mu.Lock()
		delete(r.shims, id)
		r.mu.Unlock()
		if err == nil {
			_ = cmd.Wait() // The state file says how the task ended.
		}
	})
}

// Inspect also clears away what a shim that was killed has left.
func (r *Runtime) Inspect(_ context.Context, id task.ID) (task.State, error) {
	// The lock first: once it is free, the file is final.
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
	// A stranger would need both numbers, and to have lost its session's leader too.
	if born := birth(s.Shim); s.PID != 0 && (born == "" || born == s.ShimBirth) {
		if left, err := (session{leader: s.Shim, group: s.PID}).kill(); left || err != nil {
			return task.State{Running: true}, err
		}
	}
	return task.State{Ended: task.Lost("its shim was killed", s.StartedAt)}, nil
}

// Await hears at once of a shim that this agent started, and polls for any other.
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

// Stop leaves the rest to the shim, so it goes on if the agent dies.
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
	// While the group has a member, its number is given to no other.
	killGroup := func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	defer killGroup()
	defer context.AfterFunc(ctx, killGroup)()
	if _ = cmd.Wait(); !cmd.ProcessState.Success() {
		return fmt.Errorf("its command exited with code %d", ending(cmd.ProcessState, time.Time{}).ExitCode)
	}
	return nil
}
