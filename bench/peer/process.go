package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
)

// logTail is how many bytes of its log explain the death of a process.
const logTail = 2000

// supervisor starts the processes of a run, and aborts the run if one ends by itself.
// It is for one goroutine.
type supervisor struct {
	dir     string
	gogc    int
	abort   context.CancelCauseFunc
	running []*process
}

type process struct {
	name   string
	owner  *supervisor
	cmd    *exec.Cmd
	killed atomic.Bool
	ended  chan struct{}
}

func (s *supervisor) start(name, executable string, args ...string) (*process, error) {
	log, err := os.Create(filepath.Join(s.dir, name+".log"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	cmd := exec.Command(executable, args...)
	cmd.Stdout, cmd.Stderr = log, log
	// Nothing is inherited: a proxy or an ETCD_ variable would change what is measured.
	cmd.Env = []string{fmt.Sprintf("GOGC=%d", s.gogc)}
	// In a group of its own, the process does not take the terminal's interrupt for a failure.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w; make -C bench/peer puts it beside peer", name, err)
	}
	p := &process{name: name, owner: s, cmd: cmd, ended: make(chan struct{})}
	s.running = append(s.running, p)
	go func() {
		defer close(p.ended)
		_ = cmd.Wait() // ProcessState says how it ended.
		if !p.killed.Load() {
			text, _ := os.ReadFile(log.Name())
			s.abort(fmt.Errorf("%s ended with %s; its log ends:\n%s", name, cmd.ProcessState, text[max(0, len(text)-logTail):]))
		}
	}()
	return p, nil
}

// killAll needs no graceful stop, because the data is thrown away.
func (s *supervisor) killAll() {
	for len(s.running) > 0 {
		s.running[len(s.running)-1].kill()
	}
}

// kill sends SIGKILL, and returns when the process is gone.
func (p *process) kill() {
	p.killed.Store(true)
	_ = p.cmd.Process.Kill() // It fails only if the process has ended.
	<-p.ended
	p.owner.running = slices.DeleteFunc(p.owner.running, func(other *process) bool { return other == p })
}

// freePorts returns that many different loopback ports that nothing listens on.
func freePorts(count int) ([]int, error) {
	ports := make([]int, count)
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }()
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports, nil
}
