package stack

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/setpoint/setpoint/internal/testkit/wait"
)

const (
	startTimeout = time.Minute
	stopTimeout  = 30 * time.Second
)

// Process is one `setpoint serve …`.
type Process struct {
	// Address is its gRPC listener, if it has one, and Health serves its probes.
	Address string
	Health  string
	// LogFile holds all that it has written.
	LogFile string

	args []string
	cmd  *exec.Cmd
	done chan struct{}
	err  error
}

// Launch returns once the process has logged that it is listening.
func Launch(ctx context.Context, binary, logFile string, args, env []string) (*Process, error) {
	log, err := os.Create(logFile)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	p := &Process{LogFile: logFile, args: args, cmd: exec.Command(binary, args...), done: make(chan struct{})}
	p.cmd.Stdout = log
	p.cmd.Stderr = log
	p.cmd.Env = append(Environ(), env...)
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		p.err = p.cmd.Wait()
		close(p.done)
	}()
	if err := p.await(ctx, "listen", p.listening); err != nil {
		p.Kill()
		return nil, err
	}
	return p, nil
}

// Environ returns the environment without the variables that would point a process at another installation, such as
// the user's contexts.
func Environ() []string {
	return append(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "SETPOINT_") || strings.HasPrefix(variable, "OTEL_") ||
			strings.HasPrefix(variable, "PG")
	}), "SETPOINT_CONFIG="+os.DevNull)
}

// await waits until done reports true. The error says that the process did not do what, and includes its log.
func (p *Process) await(ctx context.Context, what string, done func(context.Context) bool) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	err := wait.Poll(ctx, startTimeout, func() error {
		switch {
		case done(ctx):
			return nil
		case p.Exited():
			return wait.Stop(errors.New("it has exited"))
		default:
			return errors.New("it is still running")
		}
	})
	if err != nil {
		return fmt.Errorf("setpoint %s did not %s: %w\n%s", strings.Join(p.args, " "), what, err, p.Log())
	}
	return nil
}

func (p *Process) listening(context.Context) bool {
	for lines := bufio.NewScanner(bytes.NewReader(p.Log())); lines.Scan(); {
		var record struct{ Msg, Address, Health string }
		if json.Unmarshal(lines.Bytes(), &record) == nil && record.Msg == "listening" {
			p.Address, p.Health = record.Address, record.Health
			return true
		}
	}
	return false
}

// AwaitReady returns once /readyz says so.
func (p *Process) AwaitReady(ctx context.Context) error {
	return p.await(ctx, "become ready", func(ctx context.Context) bool { return p.Probe(ctx, "/readyz") == http.StatusOK })
}

// Probe returns the status of a health endpoint, or 0 if there is no answer.
func (p *Process) Probe(ctx context.Context, path string) int {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.Health+path, nil)
	if err != nil {
		return 0
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0
	}
	_ = response.Body.Close()
	return response.StatusCode
}

// Log returns what the process has written so far.
func (p *Process) Log() []byte {
	text, _ := os.ReadFile(p.LogFile) // A log that has gone reads as empty.
	return text
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Suspend sends SIGSTOP to a running process, and returns once every thread has stopped. On a busy machine, the other
// threads can run for a long time before the one that handles the signal is scheduled.
func (p *Process) Suspend(ctx context.Context) error {
	p.Signal(syscall.SIGSTOP)
	return p.await(ctx, "stop", func(context.Context) bool {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(p.PID(), &status, syscall.WUNTRACED|syscall.WNOHANG, nil)
		return pid == p.PID() && !status.Exited() && !status.Signaled()
	})
}

// Kill is kill -9, and waits for the end.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.done
}

// Stop asks the process to stop, and returns an error unless it exits cleanly. It does nothing if the process has
// already exited.
func (p *Process) Stop() error {
	if p.Exited() {
		return nil
	}
	p.Signal(syscall.SIGCONT)
	p.Signal(syscall.SIGTERM)
	defer time.AfterFunc(stopTimeout, func() { p.Signal(syscall.SIGQUIT) }).Stop()
	<-p.done
	if p.err != nil {
		return fmt.Errorf("stop setpoint %s: %w:\n%s", strings.Join(p.args, " "), p.err, p.Log())
	}
	return nil
}
