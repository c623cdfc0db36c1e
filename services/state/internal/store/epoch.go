package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// BeginEpoch starts a restore. It gives the store a new epoch, and drops the leases, claims, requests and change log
// of the previous one. No replica serves the store until FinishRestore is called.
func (s *Store) BeginEpoch(ctx context.Context) error {
	return pgx.BeginFunc(ctx, s.reads, func(tx pgx.Tx) error {
		const newEpoch = `UPDATE store SET epoch = left(gen_random_uuid()::text, 8), home = NULL RETURNING epoch`
		if err := tx.QueryRow(ctx, newEpoch).Scan(&s.epoch); err != nil {
			return err
		}
		// The old change log is not published. Its versions may already be on the bus, which would drop them as
		// duplicates.
		_, err := tx.Exec(ctx, `DELETE FROM changes; DELETE FROM requests;
			DELETE FROM workers; DELETE FROM replicas; DELETE FROM budgets;
			UPDATE relay SET holder = '', expires_at = '-infinity', published = (SELECT revision FROM store);
			UPDATE work SET holder = '', claimed_at = NULL, attempts = 0, frozen = false, traceparent = '', due = now()`)
		return err
	})
}

// FinishRestore lets replicas serve the store.
func (s *Store) FinishRestore(ctx context.Context) error {
	return pgx.BeginFunc(ctx, s.reads, func(tx pgx.Tx) error {
		done, err := tx.Exec(ctx, `UPDATE store SET home = (SELECT id FROM home) WHERE epoch = $1`, s.epoch)
		if err != nil {
			return err
		}
		if done.RowsAffected() == 0 {
			return errors.New("another restore has begun meanwhile; let that one finish")
		}
		// No wake-ups have been sent, so this makes the first replica's Rescue send them.
		_, err = tx.Exec(ctx, `UPDATE work SET announced_at = NULL`)
		return err
	})
}

// Epoch returns the id that prefixes every version. It changes when the store is restored.
func (s *Store) Epoch() string { return s.epoch }

// Reissue makes a revision for a stored record that has not changed. Only package write may call it.
func (tx *Tx) Reissue(r *Record) {
	tx.log(apiv1.ChangeType_CHANGE_TYPE_MODIFIED, r.GetResource(), nil)
	tx.records.set(tx, r.UID(), r)
}
