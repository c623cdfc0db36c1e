package claims

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// maxSteps bounds what is stored of a pass. A replacement takes a dozen.
const maxSteps = 24

// Queued returns how long the work was due before the claim was asked for.
func (c *Claim) Queued() time.Duration {
	return max(0, c.storeTime.Sub(c.GetDueTime().AsTime())-c.received.Sub(c.sent))
}

// Took notes a step that began at some time, and has just ended.
func (c *Claim) Took(step string, began time.Time) {
	if len(c.steps) < maxSteps {
		c.steps = append(c.steps, stepOf(step, c.Queued()+began.Sub(c.sent), time.Since(began)))
	}
}

// timeline returns the steps so far. The state service adds the report.
func (c *Claim) timeline() []*apiv1.PassStep {
	return append([]*apiv1.PassStep{stepOf("queued", 0, c.Queued()), stepOf("claimed", c.Queued(), c.received.Sub(c.sent))}, c.steps...)
}

func stepOf(name string, offset, took time.Duration) *apiv1.PassStep {
	return &apiv1.PassStep{Name: name, Offset: durationpb.New(offset), Duration: durationpb.New(took)}
}
