package process

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/setpoint/setpoint/internal/platform/conceal"
	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/services/node/internal/folder"
	"github.com/setpoint/setpoint/services/node/internal/task"
)

// ShimCommand is the first argument that makes this program run as a shim.
const ShimCommand = "shim"

// The file descriptors that a shim inherits. On the last, it writes startedByte or the reason why the start
// failed.
const (
	lockFD = 3 + iota
	controlFD
	statusFD

	startedByte = 0
)

// instructions are sent on standard input, which keeps them off the disk and out of the process table.
type instructions struct {
	ID     task.ID
	Launch task.Launch
}

// state is what a shim records. A later version of the agent may read it.
type state struct {
	Run           int             `json:"run"`
	Boot          string          `json:"boot"`
	Shim          int             `json:"shim"`
	ShimStartTime string          `json:"shimBirth"`
	PID           int             `json:"pid,omitempty"`
	StartedAt     time.Time       `json:"startedAt,omitzero"`
	Ended         *pod.Terminated `json:"ended,omitempty"`
}

type shim struct {
	instructions
	state
	cmd *exec.Cmd
}

// Shim runs one task, and returns when all of its processes have exited.
func Shim() error {
	// The process gets its parent-death signal when the thread that started it exits.
	runtime.LockOSThread()
	// The instructions may hold Secrets, which other Pods must not read from this process.
	if err := conceal.Process(); err != nil {
		return err
	}
	var s shim
	if err := gob.NewDecoder(os.Stdin).Decode(&s.instructions); err != nil {
		return errors.New("a shim is started by `setpoint serve node`, and not by hand")
	}
	for _, fd := range []int{lockFD, controlFD, statusFD} {
		syscall.CloseOnExec(fd)
	}
	lock := os.NewFile(lockFD, lockFile)
	statusPipe := os.NewFile(statusFD, "status")
	defer func() { _ = lock.Close() }()
	defer func() { _ = statusPipe.Close() }()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)

	output, err := s.start()
	if err != nil {
		_, _ = io.WriteString(statusPipe, err.Error())
		return err
	}
	_ = s.record()                               // The process runs, whether or not its PID is known.
	_, _ = statusPipe.Write([]byte{startedByte}) // The agent may be gone.
	s.Ended = s.supervise(readStopRequests(os.NewFile(controlFD, controlFile)), signals)
	output.finish()
	return s.record()
}

func (s *shim) record() error { return folder.WriteJSON(filepath.Join(s.ID.Dir, stateFile), s.state) }

func (s *shim) start() (_ *output, err error) {
	if s.cmd, err = command(s.Launch); err != nil {
		return nil, err
	}
	output, end, err := newOutput(s.ID.Dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = end.Close() }()
	// Record the run before starting it, so that a task that may have run is never taken for one that did
	// not.
	s.state = state{Run: s.ID.Run, Boot: bootID(), Shim: os.Getpid(), ShimStartTime: startTime(os.Getpid())}
	if err := s.record(); err != nil {
		return nil, err
	}
	s.cmd.Stdout = end
	s.cmd.Stderr = end
	if err := s.cmd.Start(); err != nil {
		return nil, errors.Join(startFailure(err), os.Remove(filepath.Join(s.ID.Dir, stateFile)))
	}
	s.PID = s.cmd.Process.Pid
	s.StartedAt = time.Now()
	return output, nil
}

// readStopRequests sends the grace period of each stop request.
func readStopRequests(control io.Reader) <-chan time.Duration {
	stopRequests := make(chan time.Duration)
	go func() {
		for lines := bufio.NewScanner(control); lines.Scan(); {
			if grace, err := time.ParseDuration(lines.Text()); err == nil {
				stopRequests <- grace
			}
		}
	}()
	return stopRequests
}

// supervise returns when the session has no processes left. In a stop, all of them get the grace period,
// since a shell often exits before the program that it has started.
func (s *shim) supervise(stopRequests <-chan time.Duration, signals <-chan os.Signal) (ended *pod.Terminated) {
	const poll = 20 * time.Millisecond
	exited := make(chan *pod.Terminated)
	go func() {
		if err := s.cmd.Wait(); s.cmd.ProcessState == nil {
			exited <- task.Lost(fmt.Sprint("its end could not be awaited: ", err), s.StartedAt)
		} else {
			exited <- exitStatus(s.cmd.ProcessState, s.StartedAt)
		}
	}()
	all := session{leader: s.Shim}
	terminate := sync.OnceFunc(func() { _, _ = all.signal(syscall.SIGTERM) })
	var deadline time.Time
	stop := func(grace time.Duration) {
		if by := time.Now().Add(grace); deadline.IsZero() || by.Before(deadline) {
			deadline = by
		}
		terminate()
	}
	for {
		var tick <-chan time.Time
		if !deadline.IsZero() {
			tick = time.After(poll)
		}
		select {
		case grace := <-stopRequests:
			stop(grace)
		case <-signals:
			stop(s.Launch.Grace)
		case ended = <-exited:
			if deadline.IsZero() {
				deadline = time.Now()
			}
		case <-tick:
		}
		left := true
		if !time.Now().Before(deadline) {
			_ = s.cmd.Process.Kill()
			left, _ = all.kill()
		} else if ended != nil {
			left, _ = all.signal(0)
		}
		if ended != nil && !left {
			return ended
		}
	}
}
