package localpg

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// watchdogScript signals its own process group when its input ends.
//
// Only this process holds the other end of that pipe, and the kernel closes it
// however we die. Unlike PR_SET_PDEATHSIG, this works on macOS, and reaches the
// children of initdb. A group that the watchdog is still in cannot have been
// reused, so no unrelated process is ever signalled.
const watchdogScript = `trap '' HUP INT QUIT TERM; read -r line; kill -"$1" 0`

// abortTimeout outlasts the 5 s that Postgres gives its backends to quit.
const abortTimeout = 10 * time.Second

// process is a child that cannot outlive this process. It shares a process group with its watchdog and not with
// us, so neither Ctrl-C in our terminal nor a kill of our group reaches it.
type process struct {
	cmd      *exec.Cmd
	lifeline io.Closer // The watchdog's input.
	done     chan struct{}
	err      error // Set before done is closed.
}

// run starts one of Postgres's programs, with its output in the log file.
// The program gets the signal farewell if we die first.
func (c *cluster) run(program string, args []string, exitSignal syscall.Signal) (*process, logSection, error) {
	log, output, err := c.openLog()
	if err != nil {
		return nil, output, err
	}
	defer func() { _ = log.Close() }() // The child has its own descriptor.

	cmd := exec.Command(filepath.Join(c.bin, program), args...)
	isolate(cmd)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.ExtraFiles = []*os.File{c.locks.child}
	p, err := spawn(cmd, c.identity, exitSignal)
	if err != nil {
		return nil, output, fmt.Errorf("run %s: %w", program, err)
	}
	return p, output, nil
}

// spawn starts the watchdog first, so that cmd is never unguarded.
func spawn(cmd *exec.Cmd, as identity, exitSignal syscall.Signal) (*process, error) {
	watchdog := exec.Command("/bin/sh", "-c", watchdogScript, "setpoint-watchdog", strconv.Itoa(int(exitSignal)))
	isolate(watchdog)
	lifeline, err := watchdog.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := watchdog.Start(); err != nil {
		return nil, fmt.Errorf("start its watchdog: %w", err)
	}
	dismiss := func() {
		_ = lifeline.Close()
		_ = watchdog.Wait()
	}
	cmd.SysProcAttr.Pgid = watchdog.Process.Pid
	if err := as.start(cmd); err != nil {
		dismiss()
		return nil, err
	}
	p := &process{cmd: cmd, lifeline: lifeline, done: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		dismiss()
		close(p.done)
	}()
	return p, nil
}

// isolate keeps cmd from inheriting our process group, working directory and environment. PGDATA, PGPORT or an
// unusual locale would change what Postgres does, and it must not see our secrets.
func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Dir = "/"
	cmd.Env = []string{"LC_ALL=C", "TZ=UTC"}
	for _, name := range []string{"PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"} {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
}

func (p *process) pid() int { return p.cmd.Process.Pid }

// signal does nothing if the process has exited.
func (p *process) signal(sig syscall.Signal) { _ = p.cmd.Process.Signal(sig) }

// abort stops the process in the same way as our own exit would, and waits for it.
func (p *process) abort() {
	_ = p.lifeline.Close()
	select {
	case <-p.done:
	case <-time.After(abortTimeout):
		p.signal(syscall.SIGKILL)
		<-p.done
	}
}
