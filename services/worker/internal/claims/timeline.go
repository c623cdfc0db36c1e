package claims

import (
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/present/passes"
)

const (
	// maxSteps limits how many steps of a pass are stored. A replacement takes a dozen.
	maxSteps = 26
	// usualSteps is the number of steps in a create.
	usualSteps = 6
)

// Queued returns how long the work had been due when the claim was requested.
func (c *Claim) Queued() time.Duration {
	return max(0, c.storeTime.Sub(c.GetDueTime().AsTime())-c.received.Sub(c.sent))
}

// Took records a step that began at the given time and has just ended.
func (c *Claim) Took(step string, began time.Time) {
	if t := c.timeline(); len(t.GetSteps()) < maxSteps {
		passes.Add(t, step, c.Queued()+began.Sub(c.sent), time.Since(began))
	}
}

// timeline returns the steps so far. The state service adds the step for the report.
func (c *Claim) timeline() *workerv1.Timeline {
	if c.steps == nil {
		c.steps = &workerv1.Timeline{
			Steps: make([]workerv1.Step, 0, usualSteps), Offsets: make([]int64, 0, usualSteps),
			Durations: make([]int64, 0, usualSteps),
		}
		passes.Add(c.steps, "queued", 0, c.Queued())
		passes.Add(c.steps, "claimed", c.Queued(), c.received.Sub(c.sent))
	}
	return c.steps
}
