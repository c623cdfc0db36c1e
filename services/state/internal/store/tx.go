package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// querier is a connection or a pool.
type querier interface {
	SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
	Query(context.Context, string, ...any) (pgx.Rows, error)
}

// Tx is the store as an operation sees it: what is committed, plus what earlier
// operations of the batch have done.
//
// Its methods return no errors. If a read fails they return nothing, and the
// whole batch fails with that error, whatever the operation goes on to do.
type Tx struct {
	now time.Time

	ctx   context.Context
	store *Store
	db    querier
	err   error
	// recent is nil without the lock.
	recent *recent

	catalog     *catalog.Catalog
	sealKey     string
	firstSerial int64
	revision    int64
	serial      int64

	opStart checkpoint
	dryRun  bool
	// view says that the Tx does not have the lock, and is never committed.
	view bool
	// traceparent is what SetTraceparent was given.
	traceparent string
	// lane is that of the wake-ups which a change sets off by itself.
	lane workerv1.Lane
	// actor is who new generations are put down to.
	actor string
	// method is what the actor has called.
	method string

	freezes        []byte
	freezesChanged bool

	records  overlay[*Record] // by UID
	uids     overlay[string]  // by key
	owners   overlay[string]  // by identity
	work     overlay[*Work]
	requests overlay[*Request]
	kinds    overlay[*catalog.Kind]
	tokens   overlay[*Token]
	// deleteCounts is by the id of a DeleteLimit.
	deleteCounts overlay[int32]
	// referrers finds changed records by the keys that they have referred to in
	// this batch. It may list too many.
	referrers map[string][]string
	workers   map[string]bool
	// statuses holds those that have been parsed, by their text.
	statuses map[string]parsedStatus

	changes      []Change
	events       []occurrence
	wakes        []wake
	userWakes    []wake
	sweeps       []Work
	history      []superseded
	auditEntries []auditEntry
	// readied have become Ready for the first time in their generations.
	readied []*Record
	undo    []func()
}

func newTx(ctx context.Context, s *Store, db querier) *Tx {
	return &Tx{ctx: ctx, store: s, db: db, referrers: map[string][]string{}, workers: map[string]bool{}, statuses: map[string]parsedStatus{}}
}

// NewMemoryTx returns a Tx over a store that has only these kinds and records, and no database. It behaves like any
// other, except that queries for what is committed find nothing. So rules and writes can be tested without Postgres.
func NewMemoryTx(kinds *catalog.Catalog, sealKey string, now time.Time, records ...*Record) *Tx {
	tx := newTx(context.Background(), &Store{epoch: "memory"}, nil)
	tx.catalog, tx.sealKey, tx.now, tx.lane = kinds, sealKey, now, workerv1.Lane_LANE_EDIT
	for _, r := range records {
		tx.know(r, r.Key())
		tx.records.set(tx, r.UID(), r)
		tx.uids.set(tx, r.Key(), r.UID())
		for target := range eachTarget(r) {
			tx.referrers[target] = append(tx.referrers[target], r.UID())
		}
	}
	return tx
}

// View runs fn on what is committed, without the lock. Nothing that it does is
// stored, and its reads do not share a snapshot.
func (s *Store) View(ctx context.Context, needs Needs, fn func(*Tx) error) error {
	tx := newTx(ctx, s, s.reads)
	tx.view = true
	if err := tx.start(&pgx.Batch{}, "store", needs); err != nil {
		return pg.Unavailable(err)
	}
	err := fn(tx)
	if tx.err != nil {
		return pg.Unavailable(tx.err)
	}
	return err
}

// Now returns the database's clock at the start of the batch.
func (tx *Tx) Now() time.Time { return tx.now }

// SetTraceparent names the span that the changes, events and wake-ups from here on
// belong to. It starts out as the operation's own.
func (tx *Tx) SetTraceparent(traceparent string) { tx.traceparent = traceparent }

// Traceparent returns what SetTraceparent was given.
func (tx *Tx) Traceparent() string { return tx.traceparent }

// DryRun reports whether what the operation does will be discarded.
func (tx *Tx) DryRun() bool { return tx.dryRun || tx.view }

// SetLane names the lane of the parents and followers that the changes from here on
// wake. It starts out as the operation's own.
func (tx *Tx) SetLane(lane workerv1.Lane) { tx.lane = lane }

// Lane returns what SetLane was given.
func (tx *Tx) Lane() workerv1.Lane { return tx.lane }

// Wrote reports whether the running operation has done anything.
func (tx *Tx) Wrote() bool { return tx.wrote(tx.opStart) }

// Try runs fn, and undoes all that it did if it fails.
func (tx *Tx) Try(fn func() error) error {
	start := tx.checkpoint()
	err := fn()
	if err != nil {
		tx.restore(start)
	}
	return err
}

// NextSerial returns a number above all that the store has handed out.
func (tx *Tx) NextSerial() int64 {
	tx.serial++
	return tx.serial
}

// checkpoint is how far a batch had come at some moment.
type checkpoint struct {
	changes, events, wakes, userWakes, sweeps, history, auditEntries, readied, undo int
}

func (tx *Tx) checkpoint() checkpoint {
	return checkpoint{len(tx.changes), len(tx.events), len(tx.wakes), len(tx.userWakes), len(tx.sweeps), len(tx.history), len(tx.auditEntries), len(tx.readied), len(tx.undo)}
}

func (tx *Tx) wrote(since checkpoint) bool { return tx.checkpoint() != since }

func (tx *Tx) restore(to checkpoint) {
	for i := len(tx.undo) - 1; i >= to.undo; i-- {
		tx.undo[i]()
	}
	tx.revision -= int64(len(tx.changes) - to.changes)
	tx.changes, tx.events, tx.wakes = tx.changes[:to.changes], tx.events[:to.events], tx.wakes[:to.wakes]
	tx.userWakes, tx.sweeps, tx.undo = tx.userWakes[:to.userWakes], tx.sweeps[:to.sweeps], tx.undo[:to.undo]
	tx.history, tx.auditEntries, tx.readied = tx.history[:to.history], tx.auditEntries[:to.auditEntries], tx.readied[:to.readied]
}

// overlay holds rows of one table as they are stored and as the batch has changed
// them. The zero V stands for no row.
type overlay[V comparable] struct {
	stored  map[string]V
	changed map[string]V
}

func (o *overlay[V]) get(id string) (v V, known bool) {
	if v, known = o.changed[id]; !known {
		v, known = o.stored[id]
	}
	return v, known
}

// expect makes room in an empty overlay, which would otherwise be copied several times as it grows.
func (o *overlay[V]) expect(rows int) { o.stored = make(map[string]V, rows) }

// fetch returns a row, and has tx load some needs first if it has not been read.
func (o *overlay[V]) fetch(tx *Tx, id string, needs func(ids []string) Needs) V {
	v, known := o.get(id)
	if !known {
		tx.Load(needs([]string{id}))
		v, _ = o.get(id)
	}
	return v
}

func (o *overlay[V]) load(id string, v V) {
	if o.stored == nil {
		o.stored = map[string]V{}
	}
	o.stored[id] = v
}

// unknown returns the ids that have yet to be read, and counts them as absent
// until load says otherwise.
func (o *overlay[V]) unknown(ids []string) []string {
	var missing []string
	var none V
	for _, id := range ids {
		if _, known := o.get(id); !known {
			o.load(id, none)
			missing = append(missing, id)
		}
	}
	return missing
}

func (o *overlay[V]) set(tx *Tx, id string, v V) {
	if o.changed == nil {
		o.changed = make(map[string]V, len(o.stored))
	}
	old, wasChanged := o.changed[id]
	o.changed[id] = v
	tx.undo = append(tx.undo, func() {
		if o.changed[id] = old; !wasChanged {
			delete(o.changed, id)
		}
	})
}
