package store

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// stallLimit is how long a transaction that holds locks may wait for its replica.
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

// endStalls frees the lock from any replica that was cut off in the middle of a write, and aborts this replica's batch
// if it is the one. Postgres's own timeouts do not cover a session that has read a part of a batch of statements, so
// it would keep the lock until TCP gave up.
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

// checkWriter returns an error if the writer has been at one batch for longer than any stall should last.
func (s *Store) checkWriter() error {
	if batch := s.running.Load(); batch != nil && time.Since(batch.began) > stallLimit+4*stallCheckInterval {
		return fmt.Errorf("a write has been waiting for %s", time.Since(batch.began).Round(time.Second))
	}
	return nil
}
