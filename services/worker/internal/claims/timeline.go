package claims

import (
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/present/passes"
)

const (
	// maxSteps bounds what is stored of a pass. A replacement takes a dozen.
	maxSteps = 26
	// usualSteps are those of a create.
	usualSteps = 6
)

// Queued returns how long the work was due before the claim was asked for.
func (c *Claim) Queued() time.Duration {
	return max(0, c.storeTime.Sub(c.GetDueTime().AsTime())-c.received.Sub(c.sent))
}

// Took notes a step that began at some time, and has just ended.
func (c *Claim) Took(step string, began time.Time) {
	if t := c.timeline(); len(t.GetSteps()) < maxSteps {
		passes.Add(t, step, c.Queued()+began.Sub(c.sent), time.Since(began))
	}
}

// timeline returns the steps so far. The state service adds the report.
func (c *Claim) timeline() *workerv1.Timeline {
	if c.steps == nil {
		c.steps = &workerv1.Timeline{Steps: make([]workerv1.Step, 0, usualSteps), Offsets: make([]int64, 0, usualSteps), Durations: make([]int64, 0, usualSteps)}
		passes.Add(c.steps, "queued", 0, c.Queued())
		passes.Add(c.steps, "claimed", c.Queued(), c.received.Sub(c.sent))
	}
	return c.steps
}
