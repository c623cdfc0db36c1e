package store

import (
	"context"
	"sync"

	"github.com/setpoint/setpoint/services/state/internal/model/fault"
)

// The queue admits each sort of operation up to a fill of its own, so that bulk
// loads leave room for small edits, and both leave room for claims and reports.
const (
	bulkRoom   = 64 << 20
	editRoom   = 80 << 20
	workerRoom = 160 << 20
	// opOverhead stands for the goroutine and the buffers of a waiting call.
	opOverhead = 8 << 10

	// SmallOp is the most resources that an operation may touch and be an edit.
	SmallOp = 16
	// batchResources bounds a batch, and with it the time that the lock is held. An edit
	// waits for the lock four times.
	batchResources = 128
	// batchOps bounds the small operations that join a batch all the same.
	batchOps = 2000
	// longBatch is the number of resources for which a commit of their own costs the small
	// operations less than waiting, and the others little.
	longBatch = 64
	// batchBytes bounds a batch too. Committing a request takes ten times its size in memory.
	batchBytes = 8 << 20
	// lightOp is the size of an edit that joins a batch however many bytes it has.
	lightOp = batchBytes / batchOps
)

// pending is an operation with the caller who waits for it.
type pending struct {
	Op
	ctx  context.Context
	err  error
	done chan struct{}
}

func (p *pending) size() int { return p.Bytes + opOverhead }

func (p *pending) resources() int {
	return max(1, len(p.Needs.Keys), len(p.Needs.UIDs), len(p.Needs.Work))
}

func (p *pending) small() bool { return !p.Bulk && p.resources() <= SmallOp }

type queue struct {
	mu      sync.Mutex
	waiting []*pending
	bytes   int
	closed  bool
	// overtaken says that the latest batch was of small operations that went first.
	overtaken bool
	filled    chan struct{}
}

func newQueue() *queue { return &queue{filled: make(chan struct{}, 1)} }

func (q *queue) add(p *pending) error {
	room := bulkRoom
	if p.FromWorker {
		room = workerRoom
	} else if p.small() {
		room = editRoom
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closed:
		return errStopping()
	case q.bytes > 0 && q.bytes+p.size() > room:
		return fault.New(fault.Overloaded, "the server has more writes waiting than it can hold; nothing was stored, try again shortly")
	}
	q.waiting, q.bytes = append(q.waiting, p), q.bytes+p.size()
	select {
	case q.filled <- struct{}{}:
	default:
	}
	return nil
}

// take returns the next batch, which is empty if nothing waits. Small operations pass large
// ones that do not fit, and go ahead of a long batch, though not twice in a row.
func (q *queue) take() []*pending {
	q.mu.Lock()
	defer q.mu.Unlock()
	small, large := 0, 0
	for _, p := range q.waiting {
		if p.small() {
			small++
		} else {
			large += p.resources()
		}
	}
	q.overtaken = !q.overtaken && small > 0 && large >= longBatch

	var batch, left []*pending
	total, bytes := 0, 0
	for _, p := range q.waiting {
		fits := !q.overtaken && (len(batch) == 0 || total+p.resources() <= batchResources)
		if p.small() {
			fits = len(batch) < batchOps
		}
		if heavy := !p.FromWorker && p.Bytes > lightOp && bytes+p.Bytes > batchBytes; !fits || heavy && len(batch) > 0 {
			left = append(left, p)
			continue
		}
		batch, total, bytes, q.bytes = append(batch, p), total+p.resources(), bytes+p.Bytes, q.bytes-p.size()
	}
	q.waiting = left
	return batch
}

// close fails what waits, and all that comes later.
func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, p := range q.waiting {
		p.err = errStopping()
		close(p.done)
	}
	q.waiting, q.closed = nil, true
}

func errStopping() error { return fault.New(fault.Unavailable, "the server is stopping") }
