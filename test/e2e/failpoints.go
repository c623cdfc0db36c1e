package e2e

import (
	"time"

	"github.com/setpoint/setpoint/internal/testkit/stack"
)

// CrashAt replaces the workers with one that will crash at a failpoint, and calls cause to make it get there. After
// the crash it starts a new worker.
func (sp *Setpoint) CrashAt(failpoint string, cause func()) {
	sp.T.Helper()
	sp.StopWorkers()
	doomed := sp.AddWorker("SETPOINT_FAILPOINT=" + failpoint)
	cause()
	sp.AwaitCrash(doomed, failpoint)
	sp.AddWorker()
}

// AwaitCrash waits for a process to die, and checks that it died at the failpoint.
func (sp *Setpoint) AwaitCrash(p *stack.Process, failpoint string) {
	sp.T.Helper()
	sp.AwaitExit(p)
	sp.Mentions(string(p.Log()), "failpoint "+failpoint)
}

// AwaitExit waits for a process to exit by itself.
func (sp *Setpoint) AwaitExit(p *stack.Process) {
	sp.T.Helper()
	select {
	case <-p.Done():
	case <-time.After(Patience):
		sp.T.Fatalf("gave up waiting for a process to exit; its log is:\n%s", p.Log())
	}
}
