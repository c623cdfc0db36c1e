// Package fanouts handles the work that passes a change on to many resources, a slice at a time.
package fanouts

import (
	"github.com/setpoint/setpoint/services/state/internal/dispatch"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
)

// Handler runs fan-outs within the state service, during a worker's Claim. It must be registered before the handlers
// of passes, so that each resource has caught up with the stored changes by the time that they see it.
type Handler struct{}

// Claim runs one slice of each fan-out, and calls CatchUp for the resource of each pass. Once the transaction is full,
// it leaves fan-outs, and resources that have a pause to pass on, to another Claim.
func (Handler) Claim(b *dispatch.Batch) error {
	for item := range b.Undecided() {
		var err error
		switch isFanOut := item.ID.Type == work.FanOut; {
		case b.Full() && (isFanOut || item.Record.GetPausePending()):
			b.Return(item)
		case isFanOut:
			b.Handle(item)
			err = b.ContinueFanOut(item.Work)
		case item.Record != nil:
			_, err = b.CatchUp(item.Record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
