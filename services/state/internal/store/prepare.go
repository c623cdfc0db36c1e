package store

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
)

// While Postgres stores one batch, the writer runs the operations of the next, without the lock and on a second
// connection. That batch is stored only if nothing that it has read can have changed: the one before must not have
// written any of its rows, and no other replica may have committed in between. Otherwise its operations run again.

// prepareAfter is how many batches in a row must have found no commit of another replica before the writer prepares
// any. When replicas take turns, the work would be wasted.
const prepareAfter = 8

// preparedBatch is a batch whose operations run while the one before is being stored.
type preparedBatch struct {
	ops      []*pending
	previous *Tx
	// previousEnded is closed once the previous batch has been committed, or has failed.
	previousEnded chan struct{}
	// done is closed once tx and ran are set. Tx is nil if the store could not be read.
	done chan struct{}
	tx   *Tx
	ran  int
}

// prepareNext starts to run the next batch, if enough is waiting. Previous has been encoded, and is about to be sent.
func (w *writer) prepareNext(ctx context.Context, previous *Tx) {
	exceptional := previous.freezesChanged || len(previous.kinds.changed) > 0 || w.restoring
	if _, large := w.queue.count(); large < longBatch || w.cache.soleBatches < prepareAfter || exceptional {
		return
	}
	b := &preparedBatch{
		ops: w.queue.take(), previous: previous, previousEnded: make(chan struct{}), done: make(chan struct{}),
	}
	w.next = b
	go func() {
		defer close(b.done)
		ctx, cancel := context.WithTimeout(ctx, stallLimit)
		defer cancel()
		if b.tx = w.follow(ctx, b); b.tx != nil {
			b.ran = w.runBatch(b.tx, b.ops)
		}
	}()
}

// follow returns a Tx that continues where b's previous batch ends, or nil.
func (w *writer) follow(ctx context.Context, b *preparedBatch) *Tx {
	if w.reader == nil {
		conn, err := pgx.ConnectConfig(ctx, w.writerConfig)
		if err != nil {
			return nil
		}
		w.reader = conn
	}
	previous := b.previous
	tx := newTx(ctx, w.Store, w.reader)
	tx.cache = previous.cache
	err := tx.start(&pgx.Batch{}, "store", needsOf(b.ops))
	// After a failover, this connection could lead to another server than the writer's.
	if err != nil || tx.serial != previous.firstSerial && tx.serial != previous.serial {
		return nil
	}
	tx.revision, tx.firstRevision = previous.revision, previous.revision
	tx.serial, tx.firstSerial = previous.serial, previous.serial
	tx.previousEnded = b.previousEnded
	return tx
}

// awaitPrevious waits until the previous batch is visible. A search needs that, because its result cannot be compared
// with what that batch has written.
func (tx *Tx) awaitPrevious() {
	if tx.previousEnded == nil {
		return
	}
	<-tx.previousEnded
	tx.previousEnded = nil
	if len(tx.strings(`SELECT epoch FROM store WHERE serial = $1`, tx.firstSerial)) == 0 && tx.err == nil {
		tx.err = errors.New("the store is not as the previous batch has left it")
	}
}

// takePrepared returns the batch that was prepared while previous was stored, if it can be stored too. Otherwise it
// returns nil, and puts its operations back in the queue. Committed says that previous has been stored.
func (w *writer) takePrepared(committed bool) *preparedBatch {
	b := w.next
	if b == nil {
		return nil
	}
	w.next = nil
	<-b.done
	b.previous.cache.forgetWork(b.previous.wokenInSQL)
	if b.tx == nil || b.tx.err != nil {
		closeConn(w.reader)
		w.reader = nil
	}
	valid := committed && w.reader != nil && !b.tx.hasReadWritesOf(b.previous)
	if !valid {
		w.cache = newWriterCache() // It may now have rows from before the previous batch.
	}
	// A small edit goes first. A batch that writes nothing would have no commit in which to check what it has read.
	if small, _ := w.queue.count(); !valid || small > 0 || !b.tx.wrote(checkpoint{}) {
		w.queue.putBack(b.ops)
		return nil
	}
	return b
}

// hasReadWritesOf reports whether tx has read a row that previous has written, other than as previous has left it.
func (tx *Tx) hasReadWritesOf(previous *Tx) bool {
	isRead := func(id string) bool {
		_, read := tx.work.stored[id]
		return read
	}
	return tx.records.outdatedBy(previous.records) || tx.uids.outdatedBy(previous.uids) ||
		tx.owners.outdatedBy(previous.owners) || tx.requests.outdatedBy(previous.requests) ||
		tx.work.outdatedBy(previous.work) || slices.ContainsFunc(previous.wokenInSQL, isRead) ||
		slices.ContainsFunc(previous.wakes, func(w wake) bool { return isRead(w.id) }) ||
		slices.ContainsFunc(previous.sweeps, func(w Work) bool { return isRead(w.ID.String()) })
}

func (o *overlay[V]) outdatedBy(previous overlay[V]) bool {
	for id, written := range previous.changed {
		if read, known := o.stored[id]; known && read != written {
			return true
		}
	}
	return false
}

// lockIfUnchanged queues the statements that take the lock for a prepared batch. They fail, by a division by zero, if
// anything but the previous batch has changed the store.
func (f *flush) lockIfUnchanged() {
	f.batch.Queue(beginTransaction)
	f.batch.Queue(`SELECT 1 / (serial = $1 AND epoch = $2 AND seal_key = $3 AND `+servable+`)::int
		FROM (SELECT * FROM store FOR UPDATE) locked`, f.firstSerial, f.store.epoch, f.sealKey)
}
