// Package local runs the passes of the kinds whose strategies reconcile inside the state service, such as Pods.
package local

import (
	"github.com/setpoint/setpoint/services/state/internal/dispatch"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Handler runs such a pass in the transaction of the Claim that asks for it.
type Handler struct{}

// Claim calls the Reconcile of each item's strategy, if it has one.
func (Handler) Claim(b *dispatch.Batch) error {
	for item := range b.Undecided() {
		if !item.Active() {
			continue
		}
		reconciler, ok := b.Strategy(item.Kind).(write.Reconciler)
		if !ok {
			continue
		}
		requeue, err := reconciler.Reconcile(b.Writer, item.Record)
		if err != nil {
			return err
		}
		if !requeue.NeedsWorker {
			b.Postpone(item, requeue)
		}
	}
	return nil
}
