package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/failpoint"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// Work is an item of the work queue. The migrations of the work table explain the fields.
//
// Woken, Served and Token are serials. Woken is that of the latest wake-up, and every wake-up up to Served has been
// dealt with. Token is that of the latest claim. A fan-out is never assigned to a worker, so its Token is instead the
// wake-up that its current round covers, and its Cursor is how far that round has got.
type Work struct {
	ID          work.ID
	Due         time.Time
	Lane        workerv1.Lane
	Attempts    int32
	Woken       int64
	Served      int64
	Holder      string
	Token       int64
	ClaimedAt   *time.Time
	AnnouncedAt *time.Time
	Traceparent string
	Frozen      bool
	Cursor      string

	announce bool
}

const workColumns = `id, due, lane, attempts, woken, served, holder, token, claimed_at,
	announced_at, traceparent, frozen, cursor`

func scanWork(rows pgx.Rows) (*Work, error) {
	var id string
	w := &Work{}
	err := rows.Scan(&id, &w.Due, (*int32)(&w.Lane), &w.Attempts, &w.Woken, &w.Served,
		&w.Holder, &w.Token, &w.ClaimedAt, &w.AnnouncedAt, &w.Traceparent, &w.Frozen, &w.Cursor)
	w.ID = work.Parse(id)
	return w, err
}

// Announcement says that a work item is due and that workers should be woken for it.
type Announcement struct {
	ID          string
	Lane        workerv1.Lane
	Traceparent string
	// Time is the row's AnnouncedAt.
	Time time.Time
}

// Announcements delivers the announcements of this replica's commits. If the receiver falls behind, some are
// dropped, and Rescue finds that work later.
func (s *Store) Announcements() <-chan []Announcement { return s.announcements }

func (s *Store) announce(announcements []Announcement) {
	if len(announcements) == 0 {
		return
	}
	select {
	case s.announcements <- announcements:
	default:
	}
}

// Work returns a work item and whether it exists. It does not reflect the wake-ups of this batch, which take effect
// after all its operations.
func (tx *Tx) Work(id work.ID) (Work, bool) {
	w := tx.work.fetch(tx, id.String(), func([]string) Needs { return Needs{Work: []work.ID{id}} })
	if w == nil {
		return Work{}, false
	}
	return *w, true
}

// Claim assigns w to a worker under a new fencing token, and returns that token.
func (tx *Tx) Claim(w Work, worker string) string {
	w.Holder = worker
	w.Token = tx.NextSerial()
	w.ClaimedAt = new(tx.Now())
	w.announce = false
	tx.work.set(tx, w.ID.String(), &w)
	return tx.store.Version(w.Token)
}

// Claimed returns a work item, and whether it is still claimed under the given token.
func (tx *Tx) Claimed(id work.ID, token string) (Work, bool) {
	w, ok := tx.Work(id)
	if failpoint.Planted(failpoint.NoFencing) {
		w.ID = id
		return w, ok && id.Type != work.Pass || tx.ByUID(id.UID()) != nil
	}
	return w, ok && w.Holder != "" && tx.store.Version(w.Token) == token
}

// Free stores w as unclaimed, which invalidates its token. If it is due, it is announced at once.
func (tx *Tx) Free(w Work) {
	w.Holder = ""
	w.ClaimedAt = nil
	w.AnnouncedAt = nil
	w.announce = !w.Due.After(tx.Now())
	if w.announce {
		w.AnnouncedAt = new(tx.Now())
	}
	tx.work.set(tx, w.ID.String(), &w)
}

// DropWork removes a work item.
func (tx *Tx) DropWork(id work.ID) {
	tx.work.set(tx, id.String(), nil)
	tx.reindexStatus(id.UID())
}

// Alive reports whether a worker's lease is still valid.
func (tx *Tx) Alive(worker string) bool {
	tx.Load(Needs{Workers: []string{worker}})
	return tx.workers[worker]
}

// wake is a request to run a work item, or to run a pass for every resource that refers to a key.
type wake struct {
	id          string
	lane        workerv1.Lane
	traceparent string
}

// Wake makes sure that a pass over a resource starts after this commit.
func (tx *Tx) Wake(uid string, lane workerv1.Lane) { tx.WakeWork(work.PassOf(uid), lane) }

// WakeWork makes sure that an item of work runs after this commit.
func (tx *Tx) WakeWork(id work.ID, lane workerv1.Lane) {
	tx.wakes = append(tx.wakes, wake{id.String(), lane, tx.traceparent})
}

// WakeUsers wakes every resource that refers to a key. If there are many, it starts a fan-out to them.
func (tx *Tx) WakeUsers(key string, lane workerv1.Lane) {
	tx.userWakes = append(tx.userWakes, wake{key, lane, tx.traceparent})
}

// NeedSweep makes sure that a sweep exists and is due no later than the given time.
func (tx *Tx) NeedSweep(id work.ID, due time.Time) {
	tx.sweeps = append(tx.sweeps, Work{ID: id, Due: due})
}

// SweepEmpty reports whether no committed resource belongs to a sweep. It is safe to drop the sweep then, because a
// resource that joins it in this batch calls NeedSweep, which takes effect last.
func (tx *Tx) SweepEmpty(id work.ID) bool {
	empty := true
	tx.query(func(pgx.Rows) error {
		empty = false
		return nil
	}, `SELECT FROM resources WHERE sweep = $1 LIMIT 1`, id.String())
	return empty
}

// Served reports whether the resource has had a pass for the wake-up with the given serial.
func (s *Store) Served(ctx context.Context, uid string, serial int64) (bool, error) {
	var served bool
	const query = `SELECT NOT EXISTS (SELECT FROM work WHERE id = $1 AND served < $2)`
	err := s.reads.QueryRow(ctx, query, uid, serial).Scan(&served)
	return served, pg.Unavailable(err)
}

// Sweeps returns the ids of all sweeps.
func (s *Store) Sweeps(ctx context.Context) (sweeps []work.ID, err error) {
	found, err := pg.Strings(s.reads.Query(ctx, `SELECT id FROM work WHERE type = $1`, string(work.Sweep)))
	for _, id := range found {
		sweeps = append(sweeps, work.Parse(id))
	}
	return sweeps, err
}
