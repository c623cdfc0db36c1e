// Package passes reads the timings that are kept with a resource's events.
package passes

import (
	"slices"
	"time"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Pass is a pass with the event that it ended with.
type Pass struct {
	*apiv1.Pass
	Event *apiv1.Event
}

// Recent returns the passes of events, newest first.
func Recent(events []*apiv1.Event) []Pass {
	var all []Pass
	for _, e := range events {
		for _, p := range e.GetPasses() {
			all = append(all, Pass{p, e})
		}
	}
	// A pass may come due while the one before it runs, but it cannot end first.
	slices.SortStableFunc(all, func(a, b Pass) int { return b.End().Compare(a.End()) })
	return all
}

// Duration is the time from when the pass came due until it was reported.
func (p Pass) Duration() time.Duration {
	steps := p.GetSteps()
	if len(steps) == 0 {
		return 0
	}
	last := steps[len(steps)-1]
	return last.GetOffset().AsDuration() + last.GetDuration().AsDuration()
}

// End is when the pass was reported.
func (p Pass) End() time.Time { return p.GetStartTime().AsTime().Add(p.Duration()) }
