package store

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/failpoint"
	"github.com/setpoint/setpoint/internal/platform/telemetry"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

const (
	batchTimeout = time.Minute
	// An operation may turn out to be larger than it looked in the queue. So a batch starts no further operation once it
	// has made batchRevisions revisions or has run for batchRunTime.
	batchRevisions = 512
	batchRunTime   = 40 * time.Millisecond
	// Each statement after the lock takes a new snapshot, which includes everything that the lock's previous holder
	// committed.
	beginTransaction = "BEGIN ISOLATION LEVEL READ COMMITTED"
)

// Op is one atomic write.
type Op struct {
	// Needs is read in the round trip that takes the lock. Anything else that Run reads costs an extra round trip.
	Needs Needs
	// Bytes is roughly how much memory the request uses while it waits.
	Bytes      int
	FromWorker bool
	// Bulk is true if the operation is part of bulk traffic. It then overtakes no other operation, and its work goes
	// in the bulk lane.
	Bulk bool
	// Actor is the caller, and Method is the API method that it called. An empty Actor means Setpoint itself.
	Actor, Method string
	// DryRun runs the operation without the lock, and discards its changes.
	DryRun bool
	// Run makes the changes. If it fails, none of them is stored. It is called again if its batch fails or is discarded
	// (prepare.go), and for a rehearsal (rehearsal.go), so it must not keep state from an earlier call.
	Run func(*Tx) error
}

// Do queues op for a batch, and returns once that batch is durable. If op needs a slow result, Do rehearses it without
// the lock and queues it again. After an Unavailable error the op may or may not have been committed.
func (s *Store) Do(ctx context.Context, op Op) error {
	if trace.SpanFromContext(ctx).IsRecording() {
		var span trace.Span
		ctx, span = s.tracer.Start(ctx, "store commit", trace.WithSpanKind(trace.SpanKindClient),
			trace.WithAttributes(
				attribute.String("db.system.name", "postgresql"),
				attribute.String("db.operation.name", "BATCH"),
				attribute.String("db.namespace", s.writerConfig.Database),
				attribute.String("server.address", s.writerConfig.Host)))
		defer span.End()
	}
	p := &pending{Op: op, ctx: ctx}
	if op.DryRun {
		return s.runWithoutLock(p)
	}
	for {
		p.done = make(chan struct{})
		if err := s.queue.add(p); err != nil {
			return err
		}
		<-p.done
		if !errors.Is(p.err, errNeedsRehearsal) {
			return p.err
		}
		p.rehearsal.begin()
		_ = s.runWithoutLock(p) // The run under the lock decides the outcome.
	}
}

// Run commits batches until ctx ends. There is no timer: the operations that were queued during one commit form the
// next batch.
func (s *Store) Run(ctx context.Context) error {
	w := writer{Store: s}
	defer func() {
		s.queue.close()
		w.disconnect()
		closeConn(w.reader)
	}()
	for {
		// A prepared batch has left the queue, so its callers must get an answer even if ctx has ended.
		if prepared := w.takePrepared(true); prepared != nil {
			w.end(prepared.ops, w.commit(ctx, prepared.ops, prepared))
		} else if ctx.Err() != nil {
			return nil
		} else if batch := s.queue.take(); len(batch) > 0 {
			w.end(batch, w.commit(ctx, batch, nil))
		} else {
			select {
			case <-s.queue.filled:
			case <-ctx.Done():
			}
		}
	}
}

// end wakes the callers of batch[:ended], which have their results, and puts the other operations back in the queue.
func (w *writer) end(batch []*pending, ended int) {
	if ended < len(batch) {
		w.queue.putBack(batch[ended:])
	}
	for _, p := range batch[:ended] {
		close(p.done)
	}
}

// writer is the state of the one goroutine that commits a replica's batches. It is unrelated to write.Writer.
type writer struct {
	*Store
	conn    *pgx.Conn
	cache   *writerCache
	buffers *buffers
	// backend is the id of the connection's process in Postgres.
	backend int32
	// next is the batch that is being prepared, or nil. It reads through reader, since conn is busy with the commit.
	next   *preparedBatch
	reader *pgx.Conn
}

// commit runs and commits a batch, and stores the result of each operation in its err field. It returns how many
// operations have a result, counted from the start of the batch. The others have to be queued again. If prepared is not
// nil, the operations have run already and only need storing.
func (w *writer) commit(ctx context.Context, batch []*pending, prepared *preparedBatch) (ended int) {
	ended, err := w.attempt(ctx, batch, prepared)
	if err == nil {
		return ended
	}
	w.takePrepared(false)
	w.disconnect()
	refused := refusedData(err)
	if refused && prepared != nil {
		// Usually another replica has committed first, and lockIfUnchanged has failed. All operations run again.
		return 0
	}
	if refused && len(batch) > 1 {
		// Nothing was committed. Retry the operations one at a time, so that only the bad one fails.
		for _, p := range batch {
			w.commit(ctx, []*pending{p}, nil)
			w.takePrepared(false)
		}
		return len(batch)
	}
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		// The replica is not stopping, so it was endStalls that aborted the batch.
		err = errStalled
	}
	w.log.WarnContext(ctx, "a write failed", "operations", len(batch), "error", err)
	for _, p := range batch {
		p.err = pg.Unavailable(err)
		if refused {
			p.err = fault.New(fault.Internal, "the store refused the write: %v", err)
		}
	}
	return len(batch)
}

// refusedData reports whether err certainly means a rollback, and was caused by the data that an operation read or
// wrote rather than by the state of the server.
func refusedData(err error) bool {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		// These SQLSTATE classes are cardinality violations, data exceptions, constraint violations and exceeded
		// limits.
		class := e.Code[:2]
		return class == "21" || class == "22" || class == "23" || class == "54"
	}
	return errors.Is(err, pg.ErrUnreadable)
}

// attempt tries a batch in one Postgres transaction, and returns how many of its operations have run. An error is a
// failure of the whole batch, not of one operation.
func (w *writer) attempt(ctx context.Context, batch []*pending, prepared *preparedBatch) (ran int, err error) {
	attempting, abort := context.WithTimeout(ctx, batchTimeout)
	defer abort()
	defer w.running.Store(nil)
	began := time.Now()
	var tx *Tx
	if prepared != nil {
		tx, ran = prepared.tx, prepared.ran
		tx.ctx, tx.locked = attempting, began
		w.running.Store(&runningBatch{backend: w.backend, began: began, abort: abort})
	} else if tx, err = w.beginOrReconnect(attempting, abort, needsOf(batch)); err != nil {
		return 0, err
	} else {
		ran = w.runBatch(tx, batch)
	}
	defer func() { w.meter.lockHeld.Observe(trace.SpanContext{}, time.Since(tx.locked)) }()
	if tx.err != nil {
		return 0, tx.err
	}
	if !tx.wrote(checkpoint{}) {
		_, err := w.conn.Exec(attempting, "ROLLBACK")
		return ran, err
	}
	if err := w.save(ctx, tx, prepared == nil); err != nil {
		return 0, err
	}
	w.meter.count(tx, ran, time.Since(began))
	return ran, nil
}

// save commits what a batch has changed, and then tells the watches and the workers. Meanwhile it prepares the next
// batch. If locked is false, tx is that of a prepared batch, and does not have the lock yet.
func (w *writer) save(ctx context.Context, tx *Tx, locked bool) error {
	failpoint.Hit("state/before-commit")
	announcements, err := tx.commit(w.conn, w.buffers, locked, func() { w.prepareNext(ctx, tx) })
	if w.next != nil {
		close(w.next.previousEnded)
	} else {
		w.cache.forgetWork(tx.wokenInSQL)
	}
	if err != nil {
		return err
	}
	failpoint.Hit("state/after-commit")
	w.cache.serial = tx.serial
	w.feed.append(tx.changes)
	w.announce(announcements)
	return nil
}

func (w *writer) beginOrReconnect(ctx context.Context, abort func(), needs Needs) (*Tx, error) {
	reused := w.conn != nil
	tx, err := w.begin(ctx, abort, needs)
	if err != nil && reused && !refusedData(err) {
		// The connection may have died while it was idle. Nothing has run yet.
		w.disconnect()
		return w.begin(ctx, abort, needs)
	}
	return tx, err
}

// runBatch runs operations in order, and returns how many it has run. It stops early if a read fails, or if the batch
// reaches batchRevisions or batchRunTime.
func (w *writer) runBatch(tx *Tx, batch []*pending) int {
	began := time.Now()
	for i, p := range batch {
		if p.err = p.ctx.Err(); p.err == nil {
			p.err = w.run(tx, p)
		}
		if tx.err != nil || len(tx.changes) >= batchRevisions || time.Since(began) > batchRunTime {
			return i + 1
		}
	}
	return len(batch)
}

// begin takes the store's lock and reads the rows that a batch needs. Calling abort must end ctx.
func (w *writer) begin(ctx context.Context, abort func(), needs Needs) (*Tx, error) {
	if w.conn == nil {
		conn, err := pgx.ConnectConfig(ctx, w.writerConfig)
		if err != nil {
			return nil, err
		}
		w.conn = conn
		w.cache = newWriterCache()
		// A connection that has failed may still be writing from its buffers, so they are not passed on.
		w.buffers = newBuffers(conn)
		// An acknowledged write must be on disk. A setting stronger than "on" is left as it is.
		const prepare = `SELECT pg_backend_pid(),
			CASE WHEN current_setting('synchronous_commit') = 'off' THEN set_config('synchronous_commit', 'on', false) END`
		if err := conn.QueryRow(ctx, prepare).Scan(&w.backend, nil); err != nil {
			return nil, err
		}
	}
	w.running.Store(&runningBatch{backend: w.backend, began: time.Now(), abort: abort})
	tx := newTx(ctx, w.Store, w.conn)
	tx.cache = w.cache
	var b pgx.Batch
	b.Queue(beginTransaction)
	if err := tx.start(&b, `(SELECT * FROM store FOR UPDATE) locked`, needs); err != nil {
		return nil, err
	}
	w.cache.validate(tx, needs)
	return tx, tx.err
}

// run runs one operation, and undoes it if it fails.
func (s *Store) run(tx *Tx, p *pending) (err error) {
	start := tx.checkpoint()
	p.rehearsal.spent, p.rehearsal.needed = 0, false
	tx.op = p
	tx.opStart = start
	tx.dryRun = p.DryRun
	tx.traceparent = telemetry.Traceparent(p.ctx)
	tx.actor = p.Actor
	tx.method = p.Method
	tx.lane = workerv1.Lane_LANE_EDIT
	if p.Bulk {
		tx.lane = workerv1.Lane_LANE_BULK
	}
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("an operation panicked: %v", r)
			if tx.err == nil {
				s.log.ErrorContext(p.ctx, "an operation panicked", "panic", r, "stack", string(debug.Stack()))
			}
		}
		if p.rehearsal.needed {
			err = errNeedsRehearsal
		}
		if err != nil {
			tx.restore(start)
		}
	}()
	return p.Run(tx)
}

func (w *writer) disconnect() {
	closeConn(w.conn)
	w.conn = nil
}

// closeConn closes a connection, which may be nil. The server rolls back whatever was open.
func closeConn(conn *pgx.Conn) {
	if conn == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx)
}
