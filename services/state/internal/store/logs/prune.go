package logs

import (
	"context"
	"time"

	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

const (
	// RequestRetention is how long a mutation can be retried safely.
	RequestRetention = 10 * time.Minute
	// deleteCountRetention is far longer than a request's deletes take, even if they are paused for a while.
	deleteCountRetention = 365 * 24 * time.Hour
	pruneRows            = 5000
)

// Retention says how long the logs are kept.
type Retention struct {
	Changes time.Duration
	Events  time.Duration
	Audit   time.Duration
}

// Prune deletes the rows that are older than their retention, a few thousand at a time. Any number of replicas may
// run it at once.
func (l Logs) Prune(ctx context.Context, retention Retention) error {
	for _, table := range []struct {
		sql string
		age time.Duration
	}{
		// Only the oldest rows are read, so a log with nothing to delete costs little. Giving both ends of the range
		// keeps the planner from estimating it at a third of the table.
		{`DELETE FROM changes WHERE revision >= (SELECT min(revision) FROM changes)
			AND revision <= (SELECT max(revision) FROM (
			SELECT revision, at FROM changes ORDER BY revision LIMIT $2) oldest
				WHERE at < now() - $1::interval)`, retention.Changes},
		// The writer may be incrementing an event's count. Skipping its locked rows avoids a deadlock.
		{`DELETE FROM events WHERE serial IN (
			SELECT serial FROM events WHERE last_at < now() - $1::interval
				AND serial IN (SELECT serial FROM events ORDER BY serial LIMIT $2)
			FOR UPDATE SKIP LOCKED)`, retention.Events},
		{`DELETE FROM audit WHERE serial >= (SELECT min(serial) FROM audit) AND serial <= (SELECT max(serial) FROM (
			SELECT serial, at FROM audit ORDER BY serial LIMIT $2) oldest WHERE at < now() - $1::interval)`, retention.Audit},
		{`DELETE FROM requests WHERE id IN (
			SELECT id FROM requests WHERE at < now() - $1::interval LIMIT $2 FOR UPDATE SKIP LOCKED)`, RequestRetention},
		{`DELETE FROM delete_counts WHERE id IN (
			SELECT id FROM delete_counts WHERE at < now() - $1::interval LIMIT $2
				FOR UPDATE SKIP LOCKED)`, deleteCountRetention},
		{`DELETE FROM sessions WHERE digest IN (
			SELECT digest FROM sessions WHERE expires_at < now() - $1::interval LIMIT $2 FOR UPDATE SKIP LOCKED)`, time.Hour},
		{`DELETE FROM workers WHERE id IN (
			SELECT id FROM workers WHERE expires_at < now() - $1::interval LIMIT $2 FOR UPDATE SKIP LOCKED)`, time.Hour},
		{`DELETE FROM budgets WHERE config IN (
			SELECT config FROM budgets WHERE spent_until < now() - $1::interval LIMIT $2
			FOR UPDATE SKIP LOCKED)`, time.Hour},
	} {
		for more := true; more; {
			tag, err := l.pool.Exec(ctx, table.sql, table.age, pruneRows)
			if err != nil {
				return pg.Unavailable(err)
			}
			more = tag.RowsAffected() == pruneRows
		}
	}
	// These tables accumulate dead rows much faster than autovacuum removes them.
	_, err := l.pool.Exec(ctx, `VACUUM (SKIP_LOCKED) work, store`)
	return pg.Unavailable(err)
}
