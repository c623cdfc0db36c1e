package dispatch

import (
	"context"
	"iter"

	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// maxClaimBytes is the size from which the response to a Claim takes no further item, since it is built under the
// store's lock. Work that does not fit gets another wake-up.
const maxClaimBytes = 1 << 20

// Claim gives a worker the requested items that are due and unclaimed. A handler may also finish an item itself.
func (d *Dispatcher) Claim(ctx context.Context, request *workerv1.ClaimRequest) (*workerv1.ClaimResponse, error) {
	op := store.Op{FromWorker: true, Bulk: request.GetLane() == workerv1.Lane_LANE_BULK}
	op.Needs.Workers = []string{request.GetWorker()}
	for _, id := range request.GetIds() {
		NeedItem(&op.Needs, work.Parse(id))
	}
	var response *workerv1.ClaimResponse
	op.Run = func(tx *store.Tx) error {
		if !tx.Alive(request.GetWorker()) {
			return fault.New(fault.Unavailable, "the worker's lease has lapsed")
		}
		b := newBatch(d.Pipeline.Begin(tx, identity.Principal{}), request.GetWorker(), op.Needs.Work)
		for _, handler := range d.Handlers {
			if err := handler.Claim(b); err != nil {
				return err
			}
		}
		b.close()
		response = &workerv1.ClaimResponse{Claims: b.claims, Now: timestamppb.New(tx.Now())}
		return nil
	}
	err := d.Store.Do(ctx, op)
	return response, err
}

// Item is an item of work that is being claimed.
type Item struct {
	store.Work
	// Record is the resource of a pass, and Kind is its kind. Both are nil for other work.
	Record *store.Record
	Kind   *catalog.Kind

	decided bool
}

// Active reports whether the item is a pass over a resource that is neither paused nor being deleted.
func (item *Item) Active() bool {
	return item.Record != nil && !item.Record.GetPaused() && !item.Record.Deleting()
}

// Batch holds the items of one Claim. A handler decides on each of its items by calling Assign, Postpone, Return,
// Handle or Finish, or leaves it to the handlers after it. An item on which no handler decides is finished.
type Batch struct {
	*write.Writer

	worker string
	items  []Item
	claims []*workerv1.Claim
	bytes  int
}

func newBatch(w *write.Writer, worker string, ids []work.ID) *Batch {
	b := &Batch{Writer: w, worker: worker}
	var records []*store.Record
	seen := make(map[work.ID]bool, len(ids))
	for _, id := range ids {
		row, queued := w.Tx.Work(id)
		if !queued || row.Holder != "" || row.Due.After(w.Now()) || seen[id] {
			continue
		}
		seen[id] = true
		b.items = append(b.items, Item{Work: row})
		if r := w.ByUID(id.UID()); r != nil {
			records = append(records, r)
		}
	}
	inputs.LoadRelated(w, records)
	ownership.LoadAncestors(w, records)
	return b
}

// Undecided yields the items on which no handler has decided, until the response is full. It sets the transaction's
// trace and lane to those of each item.
func (b *Batch) Undecided() iter.Seq[*Item] {
	return func(yield func(*Item) bool) {
		for i := 0; i < len(b.items) && b.bytes <= maxClaimBytes; i++ {
			item := &b.items[i]
			if item.decided {
				continue
			}
			// An earlier item may have changed or removed this resource.
			if r := b.ByUID(item.ID.UID()); r != item.Record {
				item.Record, item.Kind = r, nil
				if r != nil {
					item.Kind = b.KindOf(r)
				}
			}
			b.Tx.SetTraceparent(item.Traceparent)
			b.Tx.SetLane(item.Lane)
			if !yield(item) {
				return
			}
		}
	}
}

// Assign gives an item to the worker. The handler has set the claim's work, and Assign fills in the rest.
func (b *Batch) Assign(item *Item, claim *workerv1.Claim) {
	claim.Id, claim.Attempts = item.ID.String(), item.Attempts
	claim.Traceparent, claim.DueTime = item.Traceparent, timestamppb.New(item.Due)
	if r := item.Record; r.GetReadyGeneration() < r.Generation() {
		claim.Origin = r.GetAuthorship().GetTraceparent()
	}
	item.decided = true
	item.Frozen = false
	claim.Token = b.Tx.Claim(item.Work, b.worker)
	b.claims = append(b.claims, claim)
	b.bytes += claim.SizeVT()
}

// Postpone makes an item due again later. If the requeue asks for no further pass, it finishes the item.
func (b *Batch) Postpone(item *Item, requeue write.Requeue) {
	after := requeue.After
	if requeue.Frozen {
		after = untilUnfrozen
	}
	if after <= 0 {
		b.Finish(item)
		return
	}
	item.decided = true
	item.Frozen = requeue.Frozen
	item.Due, item.Lane = b.Now().Add(after), workerv1.Lane_LANE_RETRY
	item.Served, item.Traceparent = item.Woken, ""
	b.Tx.Free(item.Work)
}

// Return leaves an item to another Claim, and announces it again.
func (b *Batch) Return(item *Item) {
	item.decided = true
	b.Tx.Free(item.Work)
}

// Handle notes that the handler stores or removes an item itself.
func (*Batch) Handle(item *Item) { item.decided = true }

// Finish removes an item from the queue.
func (b *Batch) Finish(item *Item) {
	item.decided = true
	b.Tx.DropWork(item.ID)
}

// close finishes the items that no handler wanted. If the response was full, they are announced again instead.
func (b *Batch) close() {
	for i := range b.items {
		item := &b.items[i]
		if _, queued := b.Tx.Work(item.ID); item.decided || !queued {
			continue
		}
		if b.bytes > maxClaimBytes {
			b.Return(item)
		} else {
			b.Finish(item)
		}
	}
}
