package store

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
	"github.com/setpoint/setpoint/services/state/internal/store/logs"
)

// querier is a connection or a pool.
type querier interface {
	SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
	Query(context.Context, string, ...any) (pgx.Rows, error)
}

// Tx is the store as an operation sees it: what is committed, plus the changes of earlier operations in the batch.
//
// Its methods return no errors. If a read fails, they return zero values, and the whole batch fails with that error
// whatever the operation does next.
type Tx struct {
	now time.Time
	// locked is when the store's row was read, by this machine's clock. For a prepared batch it is when storing began.
	locked time.Time

	ctx   context.Context
	store *Store
	db    querier
	err   error
	// cache is nil unless the Tx belongs to one of the writer's batches.
	cache *writerCache

	catalog      *catalog.Catalog
	sealKey      string
	kindsVersion int64
	// firstRevision and firstSerial are the values that were committed when the Tx began.
	firstRevision int64
	firstSerial   int64
	revision      int64
	serial        int64

	opStart checkpoint
	dryRun  bool
	// view is true if the Tx does not have the lock and will never be committed: in a View, a dry run or a rehearsal.
	view bool
	// op is the running operation. It is nil in a View.
	op *pending
	// previousEnded is set in a prepared batch, until it has waited for the one before.
	previousEnded <-chan struct{}
	// traceparent is the trace context of the changes, events and wake-ups that follow.
	traceparent string
	// lane is the lane of the wake-ups that a change causes indirectly.
	lane workerv1.Lane
	// actor is who new generations and audit entries are attributed to.
	actor string
	// method is the API method that the actor called.
	method string

	freezes        []byte
	freezesChanged bool
	// policiesChanged is true if catalog has other policies than are committed.
	policiesChanged bool
	// counts caches the number of committed resources under a key prefix.
	counts map[string]int

	records  overlay[*Record] // by UID
	uids     overlay[string]  // by key
	owners   overlay[string]  // by identity
	work     overlay[*Work]
	requests overlay[*Request]
	kinds    overlay[*catalog.Kind]
	tokens   overlay[*Token]
	// deleteCounts is keyed by the id of a DeleteLimit.
	deleteCounts overlay[int32]
	// referrers maps each key or topic to the changed records that have referred to it in this batch. It may list
	// records that no longer do.
	referrers map[string][]string
	// targets caches the sorted keys and topics that a record refers to.
	targets map[*Record][]string
	workers map[string]bool
	// statuses caches parsed statuses by their text.
	statuses map[string]parsedStatus

	changes      []Change
	events       []occurrence
	wakes        []wake
	userWakes    []wake
	sweeps       []Work
	history      []superseded
	auditEntries []auditEntry
	// readied are the records that have become Ready for the first time in their generation.
	readied []*Record
	undo    []func()
	// wokenInSQL has the ids of the work items that the commit has changed without having read them.
	wokenInSQL []string
}

func newTx(ctx context.Context, s *Store, db querier) *Tx {
	return &Tx{
		ctx: ctx, store: s, db: db,
		referrers: map[string][]string{}, workers: map[string]bool{}, statuses: map[string]parsedStatus{},
		targets: map[*Record][]string{},
	}
}

// NewMemoryTx returns a Tx that has only these kinds and records, and no database, so that rules and writes can be
// tested without Postgres. It behaves like any other Tx, except that queries for committed rows find nothing.
func NewMemoryTx(kinds *catalog.Catalog, sealKey string, now time.Time, records ...*Record) *Tx {
	tx := newTx(context.Background(), &Store{epoch: "memory"}, nil)
	tx.catalog = kinds
	tx.sealKey = sealKey
	tx.now = now
	tx.lane = workerv1.Lane_LANE_EDIT
	for _, r := range records {
		tx.addStored(r, r.Key())
		tx.records.set(tx, r.UID(), r)
		tx.uids.set(tx, r.Key(), r.UID())
		for _, change := range r.GetFanOuts() {
			tx.serial = max(tx.serial, change.GetSerial())
		}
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

// SetTraceparent sets the span that later changes, events and wake-ups belong to. The default is the operation's
// span.
func (tx *Tx) SetTraceparent(traceparent string) { tx.traceparent = traceparent }

// Traceparent returns the span that changes currently belong to.
func (tx *Tx) Traceparent() string { return tx.traceparent }

// DryRun reports whether the operation's changes will be discarded.
func (tx *Tx) DryRun() bool { return tx.dryRun || tx.view }

// IsView reports whether the Tx belongs to a plain View, whose changes need not be spread over several commits. It is
// false in an operation's dry run or rehearsal, which behave as the real run will.
func (tx *Tx) IsView() bool { return tx.view && tx.op == nil }

// SetLane sets the lane in which later changes wake parents and followers. The default is the operation's lane.
func (tx *Tx) SetLane(lane workerv1.Lane) { tx.lane = lane }

// Lane returns the lane in which changes currently wake parents and followers.
func (tx *Tx) Lane() workerv1.Lane { return tx.lane }

// Wrote reports whether the running operation has changed anything.
func (tx *Tx) Wrote() bool { return tx.wrote(tx.opStart) }

// Changed reports whether the running operation has changed a resource of one of the kinds.
func (tx *Tx) Changed(kinds []string) bool {
	return slices.ContainsFunc(tx.changes[tx.opStart.changes:], func(c Change) bool {
		kind, _, _ := key.Split(c.Key)
		return slices.Contains(kinds, kind)
	})
}

// Logged reports whether the running operation has added this version of a resource to the change log, and the log
// keeps it for as long as the operation can be retried.
func (tx *Tx) Logged(r *apiv1.Resource) bool {
	if tx.store.changeRetention <= logs.RequestRetention {
		return false
	}
	revision, err := tx.store.ParseVersion(r.GetMetadata().GetResourceVersion())
	return err == nil && revision > tx.firstRevision+int64(tx.opStart.changes)
}

// Try runs fn, and undoes all that it did if it fails.
func (tx *Tx) Try(fn func() error) error {
	start := tx.checkpoint()
	err := fn()
	if err != nil {
		tx.restore(start)
	}
	return err
}

// NextSerial returns a number that is higher than any that the store has returned before.
func (tx *Tx) NextSerial() int64 {
	tx.serial++
	return tx.serial
}

// checkpoint records the lengths of a Tx's lists at one moment, so that later changes can be undone.
type checkpoint struct {
	changes, events, wakes, userWakes, sweeps, history, auditEntries, readied, undo int
}

func (tx *Tx) checkpoint() checkpoint {
	return checkpoint{
		changes: len(tx.changes), events: len(tx.events), wakes: len(tx.wakes), userWakes: len(tx.userWakes),
		sweeps: len(tx.sweeps), history: len(tx.history), auditEntries: len(tx.auditEntries),
		readied: len(tx.readied), undo: len(tx.undo),
	}
}

func (tx *Tx) wrote(since checkpoint) bool { return tx.checkpoint() != since }

func (tx *Tx) restore(to checkpoint) {
	for i := len(tx.undo) - 1; i >= to.undo; i-- {
		tx.undo[i]()
	}
	tx.revision -= int64(len(tx.changes) - to.changes)
	tx.changes = tx.changes[:to.changes]
	tx.events = tx.events[:to.events]
	tx.wakes = tx.wakes[:to.wakes]
	tx.userWakes = tx.userWakes[:to.userWakes]
	tx.sweeps = tx.sweeps[:to.sweeps]
	tx.undo = tx.undo[:to.undo]
	tx.history = tx.history[:to.history]
	tx.auditEntries = tx.auditEntries[:to.auditEntries]
	tx.readied = tx.readied[:to.readied]
}

// overlay holds rows of one table, both as they are stored and as the batch has changed them. The zero V means that
// there is no row.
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

// expect preallocates an empty overlay, which would otherwise be copied several times as it grows.
func (o *overlay[V]) expect(rows int) { o.stored = make(map[string]V, rows) }

// fetch returns a row. If the row has not been read yet, it first has tx load what needs returns.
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

// unknown returns the ids that have not been read yet, and treats them as absent until load is called for them.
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
		o.changed[id] = old
		if !wasChanged {
			delete(o.changed, id)
		}
	})
}
