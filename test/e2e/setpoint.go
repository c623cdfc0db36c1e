package e2e

import (
	"bytes"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/internal/testkit/wait"
)

// Patience is the timeout for every wait and every command. It is not a test of speed.
const Patience = wait.Timeout

// Quickstart is the path of the quickstart example, relative to a test's folder.
const Quickstart = "../../../examples/quickstart"

// Setpoint is a running installation: the state service, NATS, and the workers and providers that a test has started.
// Its methods fail the test T.
type Setpoint struct {
	*stack.Stack
	T       *testing.T
	Workers []*stack.Process
}

// Start starts the state service and two workers, with extra environment variables. They stop when the test ends.
func Start(t *testing.T, env ...string) *Setpoint {
	t.Helper()
	return StartBinary(t, ServiceBinary(t), env...)
}

// StartBinary is Start with a given build of setpoint.
func StartBinary(t *testing.T, binary string, env ...string) *Setpoint {
	t.Helper()
	return StartWith(t, stack.Options{Binary: binary, DatabaseURL: pgtest.Database(t), Env: env})
}

// StartWith is Start with full control of the options. When the test ends, it checks the change log and the logs.
func StartWith(t *testing.T, options stack.Options) *Setpoint {
	t.Helper()
	options.Dir = t.TempDir()
	options.Env = append([]string{
		"SETPOINT_POLL=1s", "SETPOINT_LEASE=3s", "SETPOINT_LOG_LEVEL=debug", "GORACE=atexit_sleep_ms=0",
	}, options.Env...)
	s, err := stack.Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	sp := &Setpoint{Stack: s, T: t}
	t.Cleanup(sp.StopAndCheckLogs)
	first := sp.Revision()
	t.Cleanup(func() { sp.checkHistory(first) })
	sp.AddWorker()
	sp.AddWorker()
	return sp
}

// StopAndCheckLogs stops every process, and fails the test if one has logged an error or a data race.
func (sp *Setpoint) StopAndCheckLogs() {
	if err := sp.Stop(); err != nil {
		sp.T.Error(err)
	}
	for _, p := range sp.Processes {
		log := p.Log()
		if bytes.Contains(log, []byte("DATA RACE")) || bytes.Contains(log, []byte(`"level":"ERROR"`)) {
			sp.T.Errorf("%s has logged an error or a data race:\n%s", p.LogFile, log)
		} else if sp.T.Failed() {
			sp.T.Logf("%s ends:\n%s", p.LogFile, log[max(0, len(log)-2000):])
		}
	}
}

// AddWorker starts another worker, with extra environment variables.
func (sp *Setpoint) AddWorker(env ...string) *stack.Process {
	sp.T.Helper()
	p, err := sp.StartWorker(sp.T.Context(), env...)
	sp.Must(err)
	sp.Workers = append(sp.Workers, p)
	return p
}

// StopWorkers stops all workers cleanly.
func (sp *Setpoint) StopWorkers() {
	sp.T.Helper()
	for _, p := range sp.Workers {
		sp.Must(p.Stop())
	}
	sp.Workers = nil
}

// AddProvider starts a built-in provider and registers it.
func (sp *Setpoint) AddProvider(name string) *stack.Process {
	sp.T.Helper()
	p, err := sp.StartProvider(sp.T.Context(), name)
	sp.Must(err)
	return p
}

// Subtest returns a copy that reports to a subtest.
func (sp *Setpoint) Subtest(t *testing.T) *Setpoint {
	sub := *sp
	sub.T = t
	return &sub
}
