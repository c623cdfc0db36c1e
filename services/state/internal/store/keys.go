package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

const (
	// replicaLease is how long a replica that was killed can delay a key rotation.
	replicaLease = 10 * time.Second
	// rotationLock is the id of the advisory lock that allows only one key rotation at a time.
	rotationLock = 0x7365616c6b657973 // "sealkeys"
)

func lacksKey(id string) error {
	return fmt.Errorf("its secrets are sealed with another key (id %s); "+
		"give that key too, by --seal-key or --earlier-seal-keys", id)
}

// SealKey returns the id of the key to seal with.
func (tx *Tx) SealKey() string { return tx.sealKey }

// register records this replica and its keys, or renews its lease.
const register = `INSERT INTO replicas (id, name, seal_keys, expires_at) VALUES ($1, $2, $3, clock_timestamp() + $4)
	ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at`

func (s *Store) registration() []any { return []any{s.id, s.replica, s.keys.IDs(), replicaLease} }

// keepRegistered renews the replica's lease until ctx ends, and then removes its registration.
func (s *Store) keepRegistered(ctx context.Context) {
	loop.Repeat(ctx, s.log, "renew the replica's lease", replicaLease/4, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		_, err := s.leases.Exec(ctx, register, s.registration()...)
		return err
	})
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	// If this fails, the lease expires on its own.
	_, _ = s.leases.Exec(ctx, `DELETE FROM replicas WHERE id = $1 OR expires_at < now()`, s.id)
}

// RotateKey makes the ring's newest key the sealing key, and calls reseal. If that succeeds, no value is sealed with
// an earlier key any more, and the store stops requiring those keys.
func (s *Store) RotateKey(ctx context.Context, reseal func() error) error {
	conn, err := pgx.ConnectConfig(ctx, s.writerConfig)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(context.WithoutCancel(ctx)) }()
	// The lock is released when the connection ends. The last statement uses the same connection, so it can only run
	// while the lock is held.
	var locked bool
	if err := conn.QueryRow(ctx, `SELECT pg_try_advisory_lock($1)`, int64(rotationLock)).Scan(&locked); err != nil {
		return err
	}
	if !locked {
		return errors.New("another rotation is running; wait for it to end")
	}
	if err := pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error { return s.switchKey(ctx, tx) }); err != nil {
		return err
	}
	if err := reseal(); err != nil {
		return err
	}
	done, err := conn.Exec(ctx, `UPDATE store SET earlier_seal_keys = '{}' WHERE epoch = $1 AND `+servable, s.epoch)
	if err == nil && done.RowsAffected() == 0 {
		return errors.New("the store was replaced meanwhile; run it again")
	}
	return err
}

// switchKey changes the sealing key under the store's lock. Writers read the key and replicas register under the
// same lock, so afterwards no writer uses the old key and no replica starts without the new one.
func (s *Store) switchKey(ctx context.Context, tx pgx.Tx) error {
	identity := s.beforeRead()
	const query = `SELECT ` + identityColumns + ` FROM store FOR UPDATE`
	if err := tx.QueryRow(ctx, query).Scan(identity.columns()...); err != nil {
		return err
	}
	if err := s.checkIdentity(identity); err != nil || identity.sealKey == s.keys.Newest() {
		return err
	}
	lacking, err := pg.Strings(tx.Query(ctx, `SELECT name FROM replicas
		WHERE expires_at > clock_timestamp() AND $1 <> ALL(seal_keys) ORDER BY name`, s.keys.Newest()))
	if err != nil {
		return err
	}
	if len(lacking) > 0 {
		return fmt.Errorf("these replicas lack the new key: %s; restart each with the new key and the earlier one, "+
			"and run this again (one that was killed counts for %s)",
			strings.Join(lacking, ", "), replicaLease)
	}
	_, err = tx.Exec(ctx, `UPDATE store SET seal_key = $1,
		earlier_seal_keys = array_remove(earlier_seal_keys, $1) || seal_key`, s.keys.Newest())
	return err
}
