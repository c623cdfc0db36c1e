// Package ratelimit keeps the rate limits of ProviderConfigs in the store, where all workers share them.
package ratelimit

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// Limits reads and updates the budgets table.
type Limits struct{ pool *pgxpool.Pool }

// New returns the rate limits in a database.
func New(pool *pgxpool.Pool) Limits { return Limits{pool} }

// longestQueue is the longest that a refused caller is told to wait for its turn.
const longestQueue = time.Minute

// Request asks for tokens from a ProviderConfig's rate limit.
type Request struct {
	Config string
	// Cost is how long the tokens take to accumulate, and Credit is how long before that they may be used.
	Cost, Credit time.Duration
	// Patience is the longest wait that the caller accepts.
	Patience time.Duration
	// Turn is how long after the previous refused caller this one should come back, if it is refused.
	Turn time.Duration
}

// Take takes the tokens if the wait for them is short enough, and returns that wait. Otherwise it returns how long
// to wait before asking again. It locks only the ProviderConfig's row.
func (l Limits) Take(ctx context.Context, asked Request) (taken bool, wait time.Duration, err error) {
	const affordable = `b.spent_until + $2 - $3::interval <= now() + $4`
	err = l.pool.QueryRow(ctx, `INSERT INTO budgets AS b VALUES ($1, now() + $2, now(), true)
		ON CONFLICT (config) DO UPDATE SET taken = `+affordable+`,
			spent_until = CASE WHEN `+affordable+` THEN greatest(b.spent_until, now()) + $2 ELSE b.spent_until END,
			queued_until = CASE WHEN `+affordable+` THEN b.queued_until
				ELSE least(greatest(b.queued_until, now()) + $5, now() + $6) END
		RETURNING taken, CASE
			WHEN taken THEN spent_until - $3::interval
			WHEN $5::interval > '0' THEN greatest(queued_until, spent_until + $2 - $3::interval - $4::interval)
			ELSE spent_until + $2 - $3::interval - $4::interval END - now()`,
		asked.Config, asked.Cost, asked.Credit, asked.Patience, asked.Turn, longestQueue).Scan(&taken, &wait)
	return taken, max(wait, 0), pg.Unavailable(err)
}
