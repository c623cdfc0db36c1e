// Package deletes handles the passes over resources that are being deleted. It does every step that needs no provider.
package deletes

import "github.com/setpoint/setpoint/services/state/internal/dispatch"

// Handler must come before the other handlers of passes, to which it leaves the deletes that need a provider.
type Handler struct{}

// Claim takes all the deletes of a batch together, so that their users are read in one round trip.
func (Handler) Claim(b *dispatch.Batch) error {
	var items []*dispatch.Item
	var uids []string
	for item := range b.Undecided() {
		if item.Record.Deleting() {
			items = append(items, item)
			uids = append(uids, item.Record.UID())
		}
	}
	if len(items) == 0 {
		return nil
	}
	last := items[len(items)-1]
	b.Tx.SetTraceparent(last.Traceparent)
	b.Tx.SetLane(last.Lane)
	needPass, err := b.ProgressDeletes(uids)
	for i, item := range items {
		if !needPass[uids[i]] {
			b.Finish(item)
		}
	}
	return err
}
