package store

import (
	"context"

	"github.com/setpoint/setpoint/services/state/internal/model/key"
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

// OfKindsIfChanged returns the records of some small kinds from one snapshot, ordered by key, with a fingerprint of
// them. If that equals the known one, it returns no records.
func (s *Store) OfKindsIfChanged(
	ctx context.Context, kinds []string, known string,
) (records []*Record, fingerprint string, err error) {
	var starts, ends []string
	for _, kind := range kinds {
		starts = append(starts, key.Prefix(kind, ""))
		ends = append(ends, pg.EndOf(key.Prefix(kind, "")))
	}
	const query = `SELECT ` + identityColumns + `, fingerprint, CASE WHEN fingerprint <> $3 THEN records END
		FROM store, (
			SELECT array_agg(record ORDER BY key) AS records,
				encode(sha256(coalesce(string_agg(record, '' ORDER BY key), '')), 'hex') AS fingerprint
			FROM unnest($1::text[], $2::text[]) AS kind(low, high),
				LATERAL (SELECT key, record FROM resources WHERE key >= low AND key < high OFFSET 0) found) listed`
	var all [][]byte
	if _, err := s.read(ctx, query, []any{starts, ends, known}, &fingerprint, &all); err != nil {
		return nil, "", err
	}
	for _, encoded := range all {
		r := &Record{}
		if err := pg.Decode(encoded, r); err != nil {
			return nil, "", err
		}
		records = append(records, r)
	}
	return records, fingerprint, nil
}
