package pods

import (
	"time"

	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/services/node/internal/task"
)

const (
	// A container that fails within earlyRun is expected to fail again.
	earlyRun = time.Minute
	// After a run of stableRun, earlier exits are forgotten.
	stableRun = 5 * time.Minute

	exitKilled, exitTerminated = 128 + 9, 128 + 15
)

// exitStreak counts a container's unplanned exits since its last stable run. It keeps a container that
// always crashes after a while from counting as ready between its crashes.
type exitStreak struct {
	Exits      int           `json:"exits"`
	LongestRun time.Duration `json:"longestRun"`
}

// after returns the streak with one more exit.
func (s exitStreak) after(ended *pod.Terminated) exitStreak {
	var run time.Duration
	if !ended.StartedAt.IsZero() {
		run = ended.FinishedAt.Sub(ended.StartedAt)
	}
	if run >= stableRun {
		return exitStreak{}
	}
	return exitStreak{Exits: s.Exits + 1, LongestRun: max(s.LongestRun, run)}
}

// requiredUptime returns how long the run after last must go on to show that the crash loop has ended.
func (s exitStreak) requiredUptime(last *pod.Terminated) time.Duration {
	if last == nil {
		return 0
	}
	tolerated := 1
	switch killed := last.ExitCode == exitKilled || last.ExitCode == exitTerminated; {
	case killed && (last.Reason == task.Error || last.Reason == task.Unknown):
		tolerated = 2 // It was probably killed by a person or by a reboot.
	case last.ExitCode != 0 && s.LongestRun < earlyRun:
		tolerated = 0
	}
	if s.Exits <= tolerated {
		return 0
	}
	return 2 * s.LongestRun
}

// crashLoopTimeLeft returns how much longer a running container counts as being in a crash loop.
func (c *container) crashLoopTimeLeft() time.Duration {
	required := c.Streak.requiredUptime(c.Last)
	if c.Seen.IsZero() {
		return required
	}
	return max(0, min(required, required-time.Since(c.Seen)))
}
