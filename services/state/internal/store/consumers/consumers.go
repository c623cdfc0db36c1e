// Package consumers keeps the leases and checkpoints of the resources that follow the change log. It never takes the
// store's lock, so it does not delay writes.
package consumers

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// Consumers reads and updates the consumers table.
type Consumers struct{ pool *pgxpool.Pool }

// New returns the consumers in a database.
func New(pool *pgxpool.Pool) Consumers { return Consumers{pool} }

// Lease is the right to act for the resource with a UID. It is valid until another holder takes over, which it may
// once the lease has expired.
type Lease struct {
	UID  string
	Term int64
}

// Lost returns the error for a lease that is no longer valid.
func Lost() error {
	return fault.New(fault.Conflict, "the lease has passed to another replica, or its resource is gone")
}

// Renew renews a holder's leases, takes those that are free, and returns them all. The consumers are the resources
// whose keys have the prefix. The rows of any others are removed.
func (c Consumers) Renew(ctx context.Context, prefix, holder string, duration time.Duration) ([]Lease, error) {
	// Rows are locked in one order, so that two holders cannot deadlock.
	rows, err := c.pool.Query(ctx, `WITH live AS (SELECT uid FROM resources WHERE key >= $1 AND key < $2),
		removed AS (DELETE FROM consumers WHERE uid IN (
			SELECT uid FROM consumers WHERE uid NOT IN (SELECT uid FROM live) FOR UPDATE SKIP LOCKED))
		INSERT INTO consumers AS c (uid, holder, expires_at)
		SELECT uid, $3, now() + $4::interval FROM live
		WHERE uid NOT IN (SELECT uid FROM consumers WHERE holder <> $3 AND expires_at > now()) ORDER BY uid
		ON CONFLICT (uid) DO UPDATE
		SET holder = $3, expires_at = excluded.expires_at, term = c.term + (c.holder <> $3)::int
		WHERE c.holder = $3 OR c.expires_at <= now()
		RETURNING uid::text, term`, prefix, pg.EndOf(prefix), holder, duration)
	if err != nil {
		return nil, pg.Unavailable(err)
	}
	leases, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Lease])
	return leases, pg.Unavailable(err)
}

// Check returns an error unless the lease is valid.
func (c Consumers) Check(ctx context.Context, l Lease) error {
	return c.query(ctx, `SELECT FROM consumers WHERE uid = $1 AND term = $2`, []any{l.UID, l.Term})
}

// Load returns the checkpoint that was saved last, or nil.
func (c Consumers) Load(ctx context.Context, l Lease) (checkpoint []byte, err error) {
	err = c.query(ctx, `SELECT checkpoint FROM consumers WHERE uid = $1 AND term = $2`, []any{l.UID, l.Term}, &checkpoint)
	return checkpoint, err
}

// Save replaces the checkpoint.
func (c Consumers) Save(ctx context.Context, l Lease, checkpoint []byte) error {
	return c.query(ctx, `UPDATE consumers SET checkpoint = $3 WHERE uid = $1 AND term = $2 RETURNING term`,
		[]any{l.UID, l.Term, checkpoint}, &l.Term)
}

// query runs a statement that gives one row if the lease is valid.
func (c Consumers) query(ctx context.Context, sql string, args []any, into ...any) error {
	err := c.pool.QueryRow(ctx, sql, args...).Scan(into...)
	if errors.Is(err, pgx.ErrNoRows) {
		return Lost()
	}
	return pg.Unavailable(err)
}
