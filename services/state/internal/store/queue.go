package store

import (
	"context"
	"slices"
	"sync"

	"github.com/setpoint/setpoint/services/state/internal/model/fault"
)

// The queue has a separate byte budget for each class of operation, so that bulk traffic leaves space for small
// edits, and both leave space for claims and reports.
const (
	bulkBudget   = 64 << 20
	editBudget   = 80 << 20
	workerBudget = 160 << 20
	// opOverhead approximates the memory of a waiting call's goroutine and buffers.
	opOverhead = 8 << 10

	// SmallOp is the most resources that an operation may touch and still count as a small edit.
	SmallOp = 16
	// batchResources limits the size of a batch, and so the time for which the lock is held. That matters because an
	// edit waits for the lock four times before it has converged.
	batchResources = 128
	// batchOps limits the small operations, which may join a batch that is otherwise full.
	batchOps = 2000
	// longBatch is the number of resources from which it pays to commit the small operations first, in a batch of
	// their own. That saves them more than it costs the large operations.
	longBatch = 64
	// batchBytes limits the bytes in a batch. Committing a request takes ten times its size in memory.
	batchBytes = 8 << 20
	// lightOp is the size up to which an operation may join a batch that has already reached batchBytes.
	lightOp = batchBytes / batchOps
)

// pending is a queued operation and the caller that is waiting for it.
type pending struct {
	Op
	ctx  context.Context
	err  error
	done chan struct{}

	rehearsal rehearsal
}

func (p *pending) size() int { return p.Bytes + opOverhead }

func (p *pending) resources() int {
	return max(1, len(p.Needs.Keys), len(p.Needs.UIDs), len(p.Needs.Work))
}

func (p *pending) small() bool { return !p.Bulk && p.resources() <= SmallOp }

func needsOf(batch []*pending) (needs Needs) {
	for _, p := range batch {
		needs.add(p.Needs)
	}
	return needs
}

type queue struct {
	mu      sync.Mutex
	waiting []*pending
	bytes   int
	closed  bool
	// overtaken is true if the latest batch consisted of small operations that went ahead of large ones.
	overtaken bool
	// overtakenBefore says the same of the batch before that.
	overtakenBefore bool
	filled          chan struct{}
}

func newQueue() *queue { return &queue{filled: make(chan struct{}, 1)} }

func (q *queue) add(p *pending) error {
	budget := bulkBudget
	if p.FromWorker {
		budget = workerBudget
	} else if p.small() {
		budget = editBudget
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closed:
		return errStopping()
	case q.bytes > 0 && q.bytes+p.size() > budget:
		return fault.New(fault.Overloaded,
			"the server has more writes waiting than it can hold; nothing was stored, try again shortly")
	}
	q.waiting = append(q.waiting, p)
	q.bytes += p.size()
	select {
	case q.filled <- struct{}{}:
	default:
	}
	return nil
}

// count returns the number of small operations that are waiting, and the number of resources in the others.
func (q *queue) count() (small, large int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.countLocked()
}

func (q *queue) countLocked() (small, large int) {
	for _, p := range q.waiting {
		if p.small() {
			small++
		} else {
			large += p.resources()
		}
	}
	return small, large
}

// take returns the next batch, which is empty if nothing is waiting. Small operations overtake large ones that do
// not fit. They also go ahead of a long batch, but not twice in a row.
func (q *queue) take() []*pending {
	q.mu.Lock()
	defer q.mu.Unlock()
	small, large := q.countLocked()
	q.overtakenBefore = q.overtaken
	q.overtaken = !q.overtaken && small > 0 && large >= longBatch

	var batch, left []*pending
	total, bytes := 0, 0
	for _, p := range q.waiting {
		fits := !q.overtaken && (len(batch) == 0 || total+p.resources() <= batchResources)
		if p.small() {
			fits = len(batch) < batchOps
		}
		tooManyBytes := !p.FromWorker && p.Bytes > lightOp && bytes+p.Bytes > batchBytes
		if !fits || tooManyBytes && len(batch) > 0 {
			left = append(left, p)
			continue
		}
		batch = append(batch, p)
		total += p.resources()
		bytes += p.Bytes
		q.bytes -= p.size()
	}
	q.waiting = left
	return batch
}

// putBack returns operations to the front of the queue.
func (q *queue) putBack(ops []*pending) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, p := range ops {
		q.bytes += p.size()
	}
	q.waiting = slices.Concat(ops, q.waiting)
}

// shouldYield reports whether small operations are waiting that may go ahead of the batch that was taken last.
func (q *queue) shouldYield() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	small, _ := q.countLocked()
	return small > 0 && !q.overtakenBefore
}

// undoTake returns the batch that was taken last. It does not count as the turn of its large operations, which a
// steady stream of small ones could otherwise keep waiting for ever.
func (q *queue) undoTake(batch []*pending) {
	q.putBack(batch)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.overtaken = q.overtakenBefore
}

// close fails the waiting operations and all that are added later.
func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, p := range q.waiting {
		p.err = errStopping()
		close(p.done)
	}
	q.waiting = nil
	q.closed = true
}

func errStopping() error { return fault.New(fault.Unavailable, "the server is stopping") }
