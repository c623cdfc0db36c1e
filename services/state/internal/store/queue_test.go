package store

import (
	"slices"
	"testing"

	"github.com/setpoint/setpoint/services/state/internal/model/fault"
)

func op(resources, bytes int, fromWorker bool) *pending {
	needs := Needs{Keys: make([]string, resources)}
	return &pending{Op: Op{Needs: needs, Bytes: bytes, FromWorker: fromWorker}, done: make(chan struct{})}
}

// fill adds copies of an operation until the queue refuses one, and returns how many it accepted.
func fill(t *testing.T, q *queue, resources int, fromWorker bool) int {
	t.Helper()
	for added := range 1000 {
		if err := q.add(op(resources, 1<<20, fromWorker)); err != nil {
			if !fault.Is(err, fault.Overloaded) {
				t.Fatalf("got %v, want OVERLOADED", err)
			}
			return added
		}
	}
	t.Fatal("the queue has no bound")
	return 0
}

func TestFullQueueOfBulkWritesStillAcceptsEditsAndWorkers(t *testing.T) {
	q := newQueue()
	bulk := fill(t, q, 500, false)
	edits := fill(t, q, 1, false)
	reports := fill(t, q, 500, true)
	if bulk == 0 || edits == 0 || reports == 0 {
		t.Errorf("the queue took %d bulk writes, then %d edits, then %d reports; want some of each", bulk, edits, reports)
	}
	taken := 0
	for batch := q.take(); len(batch) > 0; batch = q.take() {
		taken += len(batch)
	}
	if taken != bulk+edits+reports {
		t.Errorf("%d operations came out, and %d went in", taken, bulk+edits+reports)
	}
	if again := fill(t, q, 500, false); again != bulk {
		t.Errorf("the emptied queue took %d bulk writes, want %d as before", again, bulk)
	}
}

func TestEditsOvertakeBulkWritesWithoutStarvingThem(t *testing.T) {
	q := newQueue()
	first := op(10_000, 0, false)
	second := op(1, 0, false)
	edit := op(1, 0, false)
	next := op(1, 0, false)
	second.Bulk = true
	after := func(added ...*pending) []*pending {
		for _, p := range added {
			if err := q.add(p); err != nil {
				t.Fatal(err)
			}
		}
		return q.take()
	}
	if batch := after(first, second, edit); !slices.Equal(batch, []*pending{edit}) {
		t.Errorf("the first batch is %v, want the edit alone", batch)
	}
	if batch := after(next); !slices.Equal(batch, []*pending{first, next}) {
		t.Errorf("the second batch is %v, want the first bulk write and the next edit", batch)
	}
	q.close()
	<-second.done
	if !fault.Is(second.err, fault.Unavailable) {
		t.Errorf("the operation that was waiting at the close got %v, want UNAVAILABLE", second.err)
	}
}

func TestSmallOperationsCannotStarveABatchThatWasPreparedAndDiscarded(t *testing.T) {
	q := newQueue()
	add := func(keys int) *pending {
		p := &pending{Op: Op{Needs: Needs{Keys: make([]string, keys)}}}
		if err := q.add(p); err != nil {
			t.Fatal(err)
		}
		return p
	}
	large := add(longBatch)
	prepared := q.take()
	add(1)
	if !q.shouldYield() {
		t.Fatal("a small operation may not go ahead of a prepared batch")
	}
	q.undoTake(prepared)
	if slices.Contains(q.take(), large) {
		t.Fatal("the small operation has not gone ahead")
	}

	prepared = q.take()
	add(1)
	if q.shouldYield() {
		t.Error("the prepared batch has to yield twice in a row")
	}
	q.undoTake(prepared)
	if !slices.Contains(q.take(), large) {
		t.Error("the large operation has lost its turn")
	}
}
