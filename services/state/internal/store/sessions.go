package store

import (
	"context"
	"time"

	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// maxSessions is how many sessions one token or identity may have.
const maxSessions = 1000

// AddSession stores a session. If its owner has too many, it ends the oldest.
func (s *Store) AddSession(ctx context.Context, digest []byte, owner string, expires time.Time, sealed []byte) error {
	_, err := s.reads.Exec(ctx, `WITH ended AS (DELETE FROM sessions WHERE digest IN (
			SELECT digest FROM sessions WHERE owner = $2 ORDER BY expires_at DESC OFFSET $5))
		INSERT INTO sessions (digest, owner, expires_at, sealed) VALUES ($1, $2, $3, $4)`,
		digest, owner, expires, sealed, maxSessions-1)
	return pg.Unavailable(err)
}

// Session returns the sealed session whose secret has a digest, or nil.
func (s *Store) Session(ctx context.Context, digest []byte) (sealed []byte, err error) {
	const query = `SELECT ` + identityColumns + `, (SELECT sealed FROM sessions WHERE digest = $1) FROM store`
	_, err = s.read(ctx, query, []any{digest}, &sealed)
	return sealed, err
}

// LeaseSession reports whether the caller alone may update a session for a time. It may not if the session differs from
// sealed.
func (s *Store) LeaseSession(ctx context.Context, digest, sealed []byte, lease time.Duration) (bool, error) {
	tag, err := s.reads.Exec(ctx, `UPDATE sessions SET leased_until = now() + $3::interval
		WHERE digest = $1 AND sealed = $2 AND leased_until <= now()`, digest, sealed, lease)
	return tag.RowsAffected() > 0, pg.Unavailable(err)
}

// UpdateSession replaces a leased session, unless it has ended. The next lease can begin after the pause.
func (s *Store) UpdateSession(ctx context.Context, digest, sealed []byte, pause time.Duration) error {
	_, err := s.reads.Exec(ctx, `UPDATE sessions SET sealed = $2, leased_until = now() + $3::interval WHERE digest = $1`,
		digest, sealed, pause)
	return pg.Unavailable(err)
}

// EndSession deletes a session, and returns its owner. That is "" if there is no such session.
func (s *Store) EndSession(ctx context.Context, digest []byte) (owner string, err error) {
	err = s.reads.QueryRow(ctx, `WITH ended AS (DELETE FROM sessions WHERE digest = $1 RETURNING owner)
		SELECT coalesce((SELECT owner FROM ended), '')`, digest).Scan(&owner)
	return owner, pg.Unavailable(err)
}

// EndAllSessions deletes every session.
func (s *Store) EndAllSessions(ctx context.Context) error {
	_, err := s.reads.Exec(ctx, `DELETE FROM sessions`)
	return pg.Unavailable(err)
}
