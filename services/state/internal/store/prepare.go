package store

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
)

// Under bulk traffic, the writer runs the operations of the next batch while Postgres stores the current one. This is
// called preparing the batch, and has nothing to do with Postgres's prepared statements or transactions.
//
// A prepared batch runs without the lock, on a second connection, so it is stored only if what it has read is still
// true. takePrepared checks that the previous batch has not changed those rows, and lockIfUnchanged checks that no
// other replica has committed since. If either check fails, the batch is discarded and its operations run again.

// prepareAfter is how many batches in a row this replica must run, with no commit by another replica between them,
// before it starts to prepare batches. When replicas take turns, most prepared batches would be discarded.
const prepareAfter = 8

// preparedBatch is a batch whose operations run while the one before is being stored.
type preparedBatch struct {
	ops      []*pending
	previous *Tx
	// previousEnded is closed once the previous batch has been committed, or has failed.
	previousEnded chan struct{}
	// done is closed once tx and ran, the number of operations that have run, are set. If follow fails, tx is nil.
	done chan struct{}
	tx   *Tx
	ran  int
}

// prepareNext starts to run the next batch in a goroutine, if enough large operations are waiting. It is called when
// the previous batch has been encoded and is about to be sent.
func (w *writer) prepareNext(ctx context.Context, previous *Tx) {
	// Every Tx reads the freezes and the catalog as it starts, so the next batch could miss a change to them.
	exceptional := previous.freezesChanged || previous.policiesChanged || len(previous.kinds.changed) > 0 || w.restoring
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

// follow returns a Tx whose revision and serial continue from those of b's previous batch. It returns nil if the store
// cannot be read, or if its serial is neither the one before that batch nor the one after it.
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

// awaitPrevious makes a prepared batch wait until the previous batch has been committed. In any other Tx it does
// nothing. Tx.Load need not wait, because hasReadWritesOf checks its rows afterwards. Any other query must wait, since
// there is no such check for the rows that it has missed.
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

// takePrepared waits for the batch that is being prepared, if there is one, and returns it if it can be stored.
// Otherwise it puts the batch's operations back in the queue, and returns nil. The caller passes false for committed if
// the previous batch may have failed, which always discards the prepared one.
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
	// A valid batch is discarded too if it is the turn of a small edit that is waiting. So is one that writes
	// nothing, because it would have no commit in which lockIfUnchanged could confirm what it has read.
	if !valid || w.queue.shouldYield() || !b.tx.wrote(checkpoint{}) {
		w.queue.undoTake(b.ops)
		return nil
	}
	return b
}

// hasReadWritesOf reports whether tx may have read an outdated version of a row that previous has written.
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
// anything but the previous batch has changed the store. The error stops the statements that are sent along with them,
// so the check needs no round trip of its own. refusedData recognises it as a certain rollback.
func (f *flush) lockIfUnchanged() {
	f.batch.Queue(beginTransaction)
	f.batch.Queue(`SELECT 1 / (serial = $1 AND epoch = $2 AND seal_key = $3 AND `+servable+`)::int
		FROM (SELECT * FROM store FOR UPDATE) locked`, f.firstSerial, f.store.epoch, f.sealKey)
}
