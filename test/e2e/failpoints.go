package e2e

import (
	"strconv"

	"github.com/setpoint/setpoint/internal/testkit/stack"
)

// CrashAt has the only worker die at a failpoint that cause leads it to, and then
// starts another.
func (sp *Setpoint) CrashAt(failpoint string, cause func()) {
	sp.T.Helper()
	sp.StopWorkers()
	doomed := sp.AddWorker("SETPOINT_FAILPOINT=" + failpoint)
	cause()
	sp.AwaitCrash(doomed, failpoint)
	sp.AddWorker()
}

func (sp *Setpoint) AwaitCrash(p *stack.Process, failpoint string) {
	sp.T.Helper()
	sp.Eventually("whether the process has died", "true", func() string { return strconv.FormatBool(p.Exited()) })
	sp.Mentions(string(p.Log()), "failpoint "+failpoint)
}
