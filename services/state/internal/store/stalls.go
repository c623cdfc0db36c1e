package store

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// stallLimit is how long Postgres may wait for a replica to send or receive data while that replica's transaction
	// holds locks. After that the transaction counts as stalled.
	stallLimit         = 8 * time.Second
	stallCheckInterval = 500 * time.Millisecond
)

var errStalled = errors.New("the connection stopped carrying data in the middle of a write")

// runningBatch is the batch that this replica's writer is working on.
type runningBatch struct {
	// backend is the id of the writer's process in Postgres.
	backend int32
	began   time.Time
	abort   func()
}

// waitsForReplica is an SQL condition on pg_stat_activity. It is true for a session that has waited longer than $1 for
// its client.
const waitsForReplica = `coalesce(wait_event IN ('ClientRead', 'ClientWrite'), false)
	AND state_change < clock_timestamp() - $1::interval`

// endStalls is the watchdog for stalled writes, which every replica runs from Guard. It terminates the Postgres session
// of any replica that was cut off in the middle of a write, which releases the store's lock. Postgres's own timeouts do
// not cover a session that has received only part of a batch of statements, so it would keep the lock until TCP gave
// up.
//
// It also aborts this replica's own batch if that has run for stallLimit and its session is stalled or gone, so that
// the writer reconnects. A batch that is only slow, or is waiting for the lock, is left alone.
func (s *Store) endStalls(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	ended, err := s.leases.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE datname = current_database() AND application_name = $2 AND backend_xid IS NOT NULL AND `+waitsForReplica,
		stallLimit, applicationName)
	if ended.RowsAffected() > 0 {
		s.log.WarnContext(ctx, "ended a transaction whose replica had stopped answering")
	}
	batch := s.running.Load()
	if err != nil || batch == nil || time.Since(batch.began) < stallLimit {
		return err
	}
	var working bool
	err = s.leases.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE pid = $2
		AND NOT (`+waitsForReplica+`))`, stallLimit, batch.backend).Scan(&working)
	if err == nil && !working {
		batch.abort()
	}
	return err
}

// checkWriter returns an error if the current batch has run for longer than endStalls takes to end a stall.
func (s *Store) checkWriter() error {
	if batch := s.running.Load(); batch != nil && time.Since(batch.began) > stallLimit+4*stallCheckInterval {
		return fmt.Errorf("a write has been waiting for %s", time.Since(batch.began).Round(time.Second))
	}
	return nil
}
