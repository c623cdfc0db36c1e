package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// BeginEpoch starts a restore, and drops all that belongs to processes and clients of
// the store's former life. No replica serves the store until FinishRestore.
func (s *Store) BeginEpoch(ctx context.Context) error {
	return pgx.BeginFunc(ctx, s.reads, func(tx pgx.Tx) error {
		if err := tx.QueryRow(ctx, `UPDATE store SET epoch = left(gen_random_uuid()::text, 8), home = NULL RETURNING epoch`).Scan(&s.epoch); err != nil {
			return err
		}
		// The old log goes unpublished: its versions may be on the bus already, where they would count as repeats.
		_, err := tx.Exec(ctx, `DELETE FROM changes; DELETE FROM requests; DELETE FROM workers; DELETE FROM replicas; DELETE FROM budgets;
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
		// No wake-up has been sent, so the first replica's scan is to send them.
		_, err = tx.Exec(ctx, `UPDATE work SET announced_at = NULL`)
		return err
	})
}

// Epoch returns what all versions of the store's present life have in common.
func (s *Store) Epoch() string { return s.epoch }

// Reissue makes a revision for a stored record that has not changed. Only package write may call it.
func (tx *Tx) Reissue(r *Record) {
	tx.log(apiv1.ChangeType_CHANGE_TYPE_MODIFIED, r.GetResource(), nil)
	tx.records.set(tx, r.UID(), r)
}
