package pods

import (
	"time"

	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/services/node/internal/task"
)

const (
	// earlyRun is a run so short that its failure is expected to repeat.
	earlyRun = time.Minute
	// stableRun is a run so long that the exits before it are forgotten.
	stableRun = 5 * time.Minute

	exitKilled, exitTerminated = 128 + 9, 128 + 15
)

// streak is a container's unplanned exits since its last stable run. It keeps one that crashes
// after a while from counting as ready between its crashes.
type streak struct {
	Exits      int           `json:"exits"`
	LongestRun time.Duration `json:"longestRun"`
}

// after returns the streak with one more exit.
func (s streak) after(ended *pod.Terminated) streak {
	var run time.Duration
	if !ended.StartedAt.IsZero() {
		run = ended.FinishedAt.Sub(ended.StartedAt)
	}
	if run >= stableRun {
		return streak{}
	}
	return streak{Exits: s.Exits + 1, LongestRun: max(s.LongestRun, run)}
}

// probation returns how long the run after last must go on to show that the crashes have ended.
func (s streak) probation(last *pod.Terminated) time.Duration {
	if last == nil {
		return 0
	}
	tolerated := 1
	switch killed := last.ExitCode == exitKilled || last.ExitCode == exitTerminated; {
	case killed && (last.Reason == task.Error || last.Reason == task.Unknown):
		tolerated = 2 // Probably by a person, or with its machine.
	case last.ExitCode != 0 && s.LongestRun < earlyRun:
		tolerated = 0
	}
	if s.Exits <= tolerated {
		return 0
	}
	return 2 * s.LongestRun
}

// probationLeft returns how much longer a running container counts as crashing.
func (c *container) probationLeft() time.Duration {
	probation := c.Streak.probation(c.Last)
	if c.Seen.IsZero() {
		return probation
	}
	return max(0, min(probation, probation-time.Since(c.Seen)))
}
