package store

import (
	"context"

	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// Get returns the record with a key, or nil.
func (s *Store) Get(ctx context.Context, key string) (*Record, error) {
	var encoded []byte
	const query = `SELECT ` + identityColumns + `, (SELECT record FROM resources WHERE key = $1) FROM store`
	_, err := s.read(ctx, query, []any{key}, &encoded)
	if err != nil || encoded == nil {
		return nil, err
	}
	r := &Record{}
	return r, pg.Decode(encoded, r)
}

// Head returns the latest revision.
func (s *Store) Head(ctx context.Context) (int64, error) {
	head, err := s.read(ctx, `SELECT `+identityColumns+` FROM store`, nil)
	if err != nil {
		return 0, err
	}
	s.feed.advance(head)
	return head, nil
}
