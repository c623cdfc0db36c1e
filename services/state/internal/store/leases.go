package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/failpoint"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

const (
	// claimTransit is how long a new claim may take to appear in its worker's heartbeats.
	claimTransit = 2 * time.Second
	rescueLimit  = 2000
)

// Heartbeat renews a worker's lease by the database's clock, and releases those of the worker's claims whose tokens
// are not listed.
func (s *Store) Heartbeat(ctx context.Context, worker string, lease time.Duration, tokens []string) error {
	listed := make([]int64, 0, len(tokens))
	for _, token := range tokens {
		if serial, err := s.ParseVersion(token); err == nil {
			listed = append(listed, serial)
		}
	}
	rows, err := s.leases.Query(ctx, `WITH renewed AS (
			INSERT INTO workers (id, expires_at) VALUES ($1, clock_timestamp() + $2)
			ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at)
		SELECT `+workColumns+` FROM work WHERE holder = $1 AND token <> ALL($3) AND claimed_at < now() - $4::interval`,
		worker, lease, listed, claimTransit)
	if err != nil {
		return pg.Unavailable(err)
	}
	unlisted, err := collectWork(rows)
	if err != nil || len(unlisted) == 0 {
		return err
	}
	_, err = s.free(ctx, unlisted, func(*Tx, Work) bool { return true })
	return err
}

// Rescue announces work for which no wake-up is on its way. That is work that has become due, work that a dead
// worker has claimed, and work whose wake-up must have been lost because it was announced before its lane's horizon.
// In a lane without a horizon, no wake-up counts as lost.
//
// It returns how long the search took, or zero if there may be more to find.
func (s *Store) Rescue(ctx context.Context, horizons map[workerv1.Lane]time.Time) (time.Duration, error) {
	began := time.Now()
	var lanes []int32
	var times []time.Time
	for lane, horizon := range horizons {
		lanes = append(lanes, int32(lane))
		times = append(times, horizon)
	}
	rows, err := s.reads.Query(ctx, `SELECT `+workColumns+` FROM work WHERE CASE
			WHEN holder <> '' THEN holder NOT IN (SELECT id FROM workers WHERE expires_at > now())
			WHEN announced_at IS NULL THEN due <= now()
			ELSE announced_at < ($2::timestamptz[])[array_position($1::int[], lane)] END
		LIMIT $3`, lanes, times, rescueLimit)
	if err != nil {
		return 0, pg.Unavailable(err)
	}
	stranded, err := collectWork(rows)
	took := time.Since(began)
	if failpoint.Planted(failpoint.NoRescueScan) {
		stranded = slices.DeleteFunc(stranded, func(w *Work) bool { return w.Holder != "" })
	}
	if err != nil || len(stranded) == 0 {
		return took, err
	}
	if len(stranded) == rescueLimit {
		took = 0
	}
	taken, err := s.free(ctx, stranded, func(tx *Tx, w Work) bool { return w.Holder == "" || !tx.Alive(w.Holder) })
	if err == nil {
		s.meter.rescued.Add(float64(taken))
	}
	return took, err
}

func collectWork(rows pgx.Rows) ([]*Work, error) {
	var all []*Work
	err := pg.EachRow(rows, func(rows pgx.Rows) error {
		w, err := scanWork(rows)
		all = append(all, w)
		return err
	})
	return all, pg.Unavailable(err)
}

// free releases the work items that have not changed since they were read without the lock, and for which still
// returns true. It returns how many of them were claimed.
func (s *Store) free(ctx context.Context, seen []*Work, still func(*Tx, Work) bool) (held int, err error) {
	var needs Needs
	for _, w := range seen {
		needs.Work = append(needs.Work, w.ID)
	}
	err = s.Do(ctx, Op{Needs: needs, FromWorker: true, Run: func(tx *Tx) error {
		held = 0
		for _, was := range seen {
			w, ok := tx.Work(was.ID)
			unchanged := ok && w.Holder == was.Holder && w.Token == was.Token && sameTime(w.AnnouncedAt, was.AnnouncedAt)
			if unchanged && still(tx, w) {
				tx.Free(w)
				if w.Holder != "" {
					held++
				}
			}
		}
		return nil
	}})
	return held, err
}

func sameTime(a, b *time.Time) bool { return a == b || a != nil && b != nil && a.Equal(*b) }

// LeaseRelay takes or renews the right to publish the change log, and records the last revision that the holder has
// published. It returns the recorded revision, or false if another replica has the lease.
func (s *Store) LeaseRelay(
	ctx context.Context, holder string, lease time.Duration, published int64,
) (int64, bool, error) {
	// The check of the epoch keeps a replica's progress from before a restore from counting after it.
	err := s.leases.QueryRow(ctx, `UPDATE relay
		SET holder = $1, expires_at = clock_timestamp() + $2, published = greatest(published, $3)
		WHERE (holder = $1 OR expires_at <= clock_timestamp())
			AND EXISTS (SELECT FROM store WHERE epoch = $4 AND revision >= $3 AND `+servable+`)
		RETURNING published`, holder, lease, published, s.epoch).Scan(&published)
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, false, nil
	}
	return published, err == nil, pg.Unavailable(err)
}
