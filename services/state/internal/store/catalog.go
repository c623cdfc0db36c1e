package store

import (
	"context"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

type versionedCatalog struct {
	*catalog.Catalog
	version int64
}

// Kinds returns the kinds as this replica last saw them.
func (s *Store) Kinds() *catalog.Catalog { return s.catalog.Load().Catalog }

// FreshKinds returns the kinds as they are now.
func (s *Store) FreshKinds(ctx context.Context) (*catalog.Catalog, error) {
	var version int64
	if _, err := s.read(ctx, `SELECT `+identityColumns+`, kinds_version FROM store`, nil, &version); err != nil {
		return nil, err
	}
	kinds, err := s.kindsAt(ctx, s.reads, version)
	return kinds, pg.Unavailable(err)
}

// kindsAt returns the kinds as of the given version or a later one. Without the store's lock, a newer set may be
// cached under an older version. That is harmless, because it only causes another read.
func (s *Store) kindsAt(ctx context.Context, db querier, version int64) (*catalog.Catalog, error) {
	cached := s.catalog.Load()
	if cached.version >= version {
		return cached.Catalog, nil
	}
	rows, err := db.Query(ctx, `SELECT record FROM kinds`)
	if err != nil {
		return nil, err
	}
	var records []*storev1.KindRecord
	err = pg.EachRow(rows, func(rows pgx.Rows) error {
		var encoded []byte
		if err := rows.Scan(&encoded); err != nil {
			return err
		}
		records = append(records, &storev1.KindRecord{})
		return pg.Decode(encoded, records[len(records)-1])
	})
	if err != nil {
		return nil, err
	}
	policies, err := readPolicies(ctx, db)
	if err != nil {
		return nil, err
	}
	kinds := cached.WithRegistered(records).WithPolicies(policies)
	s.catalog.Store(&versionedCatalog{kinds, version})
	return kinds, nil
}

// kindsInUse lists the distinct kinds in the key index. Each step skips to the first key after those of the current
// kind, which works because "0" is the character after "/".
const kindsInUse = `WITH RECURSIVE used(kind) AS (
		SELECT split_part(min(key), '/', 1) FROM resources
		UNION ALL
		SELECT (SELECT split_part(min(key), '/', 1) FROM resources WHERE key >= kind || '0') FROM used WHERE kind IS NOT NULL)
	SELECT kind FROM used WHERE kind IS NOT NULL`

// KindsInUse returns the full names of the kinds that have committed resources.
func (tx *Tx) KindsInUse() []string { return tx.strings(kindsInUse) }

// KindsInUse returns the full names of the kinds that have resources.
func (s *Store) KindsInUse(ctx context.Context) (map[string]bool, error) {
	rows, err := s.reads.Query(ctx, kindsInUse)
	if err != nil {
		return nil, pg.Unavailable(err)
	}
	used := map[string]bool{}
	err = pg.EachRow(rows, func(rows pgx.Rows) error {
		var kind string
		err := rows.Scan(&kind)
		used[kind] = true
		return err
	})
	return used, pg.Unavailable(err)
}

// Kinds returns the kinds, including the changes that this batch has made to them.
func (tx *Tx) Kinds() *catalog.Catalog { return tx.catalog }

// KindOf returns the kind of a stored record. A kind cannot be removed while it has resources.
func (tx *Tx) KindOf(r *Record) *catalog.Kind { return tx.catalog.Get(r.KindName()) }

// SetKinds replaces the kinds that a Provider or a KindDefinition has registered. The source is its key.
func (tx *Tx) SetKinds(source string, registered ...*catalog.Kind) {
	old := tx.catalog
	before := len(tx.undo)
	kept := map[string]bool{}
	for _, k := range registered {
		kept[k.Name] = true
		if was := old.Get(k.Name); was == nil || !proto.Equal(was.Record, k.Record) {
			tx.kinds.set(tx, k.Name, k)
		}
	}
	for _, k := range old.Of(source) {
		if !kept[k.Name] {
			tx.kinds.set(tx, k.Name, nil)
		}
	}
	if len(tx.undo) > before {
		tx.catalog = old.With(source, registered...)
		tx.undo = append(tx.undo, func() { tx.catalog = old })
	}
}

func (f *flush) kindRecords() {
	var changed, names []string
	var records [][]byte
	for name, k := range f.kinds.changed {
		changed = append(changed, name)
		if k != nil {
			names = append(names, name)
			records = append(records, f.encode(k.Record))
		}
	}
	f.exec(len(changed), `DELETE FROM kinds WHERE name = ANY($1)`, changed)
	f.exec(len(names), `INSERT INTO kinds (name, record) SELECT * FROM unnest($1::text[], $2::bytea[])`, names, records)
	if len(changed) > 0 || f.policiesChanged {
		f.batch.Queue(`UPDATE store SET kinds_version = kinds_version + 1 WHERE only_row`)
	}
}
