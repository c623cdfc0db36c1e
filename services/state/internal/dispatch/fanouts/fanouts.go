// Package fanouts handles the work that passes a change on to many resources, a slice at a time.
package fanouts

import (
	"github.com/setpoint/setpoint/services/state/internal/dispatch"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
)

// Handler must come before the handlers of passes, so that they see every change that is on its way to a resource.
type Handler struct{}

// Claim continues each fan-out, and lets each resource of the batch catch up, as far as one transaction should.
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
