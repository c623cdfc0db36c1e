// Package monitor notices what is wrong with the store's database server, such as a full disk or a clock that has
// stepped back, so that errors and the system status can name the cause.
package monitor

import (
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// queryTimeout bounds a reading of the database's clock.
const queryTimeout = 5 * time.Second

// Monitor is one replica's knowledge of the database server.
type Monitor struct {
	log      *slog.Logger
	pool     *pgxpool.Pool
	failures serverFailures
	clock    clock
}

// New returns a monitor to which the connections that are made from config report their errors.
func New(config *pgconn.Config, log *slog.Logger) *Monitor {
	m := &Monitor{log: log}
	m.failures.watch(config)
	return m
}

// Use sets the pool for the monitor's own queries. It must be called before any other method.
func (m *Monitor) Use(pool *pgxpool.Pool) { m.pool = pool }

// Run monitors the database's clock until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	loop.Repeat(ctx, m.log, "read the store's clock", clockInterval, (&clockWatch{Monitor: m}).check)
}

// Now returns the database's clock.
func (m *Monitor) Now(ctx context.Context) (time.Time, error) {
	var now time.Time
	err := m.pool.QueryRow(ctx, `SELECT clock_timestamp()`).Scan(&now)
	return now, pg.Unavailable(err)
}
