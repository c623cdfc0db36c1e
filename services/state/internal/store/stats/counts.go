// Package stats counts what is in the store, for the overview, the system status and the metrics. It only reads, and
// never takes the store's lock.
package stats

import (
	"context"
	"math"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// Stats reads the counts of one database.
type Stats struct {
	pool *pgxpool.Pool
	// head returns the latest revision.
	head   func(context.Context) (int64, error)
	counts cache
}

// New returns the statistics of a database. The function head returns its latest revision.
func New(pool *pgxpool.Pool, head func(context.Context) (int64, error)) *Stats {
	return &Stats{pool: pool, head: head, counts: cache{turn: make(chan struct{}, 1)}}
}

const (
	// If counting takes longer than cheapCount, the result is reused for reuseFactor times as long as it took. That
	// limits the share of the database's time that all viewers together can use.
	cheapCount  = 25 * time.Millisecond
	reuseFactor = 10
	// maxCountAge keeps the one-hour window of ReadyIn moving while nothing is written.
	maxCountAge  = time.Minute
	countTimeout = 30 * time.Second
	// Times are rounded up to this many steps for each doubling.
	stepsPerDoubling = 8
)

// Group is the number of resources that have the same values in all its other fields.
type Group struct {
	Kind, Namespace string
	Health          apiv1.Health
	// ReadyIn is roughly how long they took to become Ready. It is zero unless that happened within the last hour.
	ReadyIn time.Duration
	Count   int64
}

type cache struct {
	// turn is a lock for the other fields. It is a channel so that waiting for it can be cancelled.
	turn     chan struct{}
	groups   []Group
	revision int64
	ended    time.Time
	took     time.Duration
}

// Counts counts all resources, ordered by kind, namespace and health. That reads the whole table, so callers share
// one result, which they must not modify. The result is reused while nothing has been written, while it is younger
// than goodFor, and for a while longer if it was expensive.
func (s *Stats) Counts(ctx context.Context, goodFor time.Duration) ([]Group, error) {
	head, err := s.head(ctx)
	if err != nil {
		return nil, err
	}
	c := &s.counts
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if c.took > cheapCount {
		goodFor = max(goodFor, reuseFactor*c.took)
	}
	if age := time.Since(c.ended); age < maxCountAge && (c.revision >= head || age < goodFor) {
		return c.groups, nil
	}
	// Other callers are waiting for this result too, so the query continues even if this caller gives up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), countTimeout)
	defer cancel()
	began := time.Now()
	groups, err := s.count(ctx)
	if err != nil {
		return nil, pg.Unavailable(err)
	}
	c.groups = groups
	c.revision = head
	c.ended = time.Now()
	c.took = time.Since(began)
	return groups, nil
}

func (s *Stats) count(ctx context.Context) ([]Group, error) {
	// Materialising hides the keys' statistics. Knowing that keys are unique, the planner
	// would expect a group for each, and sort the table where a small hash will do.
	rows, err := s.pool.Query(ctx, `WITH counted AS MATERIALIZED (
			SELECT split_part(key, '/', 1) AS kind, split_part(key, '/', 2) AS namespace, health,
				CASE WHEN ready_at > (SELECT now() - interval '1 hour')
					THEN ceil(ln(greatest(ready_in::float8, 0.001)) * $1::float8)::int END AS step
			FROM resources)
		SELECT kind, namespace, health, step, count(*) FROM counted GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3`,
		stepsPerDoubling/math.Ln2)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (g Group, err error) {
		var step *int32
		err = row.Scan(&g.Kind, &g.Namespace, (*int32)(&g.Health), &step, &g.Count)
		if step != nil {
			g.ReadyIn = time.Duration(math.Exp2(float64(*step)/stepsPerDoubling) * float64(time.Second))
		}
		return g, err
	})
}
