package postgres

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/setpoint/setpoint/internal/platform/batch"
	"github.com/setpoint/setpoint/libs/provider"
)

const (
	// maxQueueWait is how long writes wait for the transaction before theirs, which may be waiting for a lock.
	maxQueueWait = 250 * time.Millisecond
	// sharedTime limits the statements of a shared transaction, so that its writes have time left to run alone.
	sharedTime = 5 * time.Second
)

// writeQueue gives one transaction to the writes that are waiting under the same key. A write that finds none waiting
// starts at once. If a shared transaction is rolled back, its writes are repeated in smaller ones, so each write gets
// only its own error. Only the unknown outcome of a commit goes to all of them.
type writeQueue[Key comparable, Write any] struct {
	// transact carries out the writes in one transaction. It may be called again with the same ones.
	transact func(context.Context, []Write) error
	batcher  batch.Batcher[Key, queuedWrite[Write]]
}

type queuedWrite[Write any] struct {
	ctx    context.Context
	write  Write
	result chan error
}

func newWriteQueue[Key comparable, Write any](transact func(context.Context, []Write) error) *writeQueue[Key, Write] {
	q := &writeQueue[Key, Write]{transact: transact}
	q.batcher.MaxWait = maxQueueWait
	q.batcher.Send = func(_ Key, queued []queuedWrite[Write]) { q.send(queued) }
	return q
}

// do returns when the write has been committed or has failed.
func (q *writeQueue[Key, Write]) do(ctx context.Context, key Key, write Write) error {
	result := make(chan error, 1)
	q.batcher.Add(key, queuedWrite[Write]{ctx, write, result}, 0)
	return <-result
}

func (q *writeQueue[Key, Write]) send(queued []queuedWrite[Write]) {
	err := q.attempt(queued)
	if err == nil || len(queued) == 1 || mayBeCommitted(err) {
		for _, w := range queued {
			w.result <- err
		}
		return
	}
	// A refusal comes at once, so halving finds its write cheaply. Any other failure may be as slow each time.
	size := 1
	if isPartialRefusal(err) {
		size = (len(queued) + 1) / 2
	}
	var parts sync.WaitGroup
	for part := range slices.Chunk(queued, size) {
		parts.Go(func() { q.send(part) })
	}
	parts.Wait()
}

// attempt runs one transaction, which ends by the earliest deadline among its writes.
func (q *writeQueue[Key, Write]) attempt(queued []queuedWrite[Write]) (err error) {
	// The SDK recovers only in the goroutine of a mutation.
	defer func() {
		if cause := recover(); cause != nil {
			err = &unknownError{provider.OutcomeUnknown(fmt.Errorf("the provider panicked with a %T", cause))}
		}
	}()
	first := slices.MinFunc(queued, func(a, b queuedWrite[Write]) int {
		return deadlineOf(a.ctx).Compare(deadlineOf(b.ctx))
	})
	writes := make([]Write, len(queued))
	for i, w := range queued {
		writes[i] = w.write
	}
	return q.transact(first.ctx, writes)
}

// deadlineOf returns the deadline of a mutation, which always has one.
func deadlineOf(ctx context.Context) time.Time {
	deadline, _ := ctx.Deadline()
	return deadline
}

// limitShared returns the context for the statements of that many writes, up to but not including their commit.
func limitShared(ctx context.Context, writes int) (context.Context, context.CancelFunc) {
	if writes == 1 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, sharedTime)
}
