package store

import (
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Holds returns the records that have a step held for approval, ordered by key and starting after the given key. It
// reads at most limit stored records. Zero means no limit.
func (tx *Tx) Holds(after string, limit int) []*Record {
	var candidates []string
	for uid, r := range tx.records.changed {
		if r.GetHold() != nil {
			candidates = append(candidates, uid)
		}
	}
	tx.query(func(rows pgx.Rows) error {
		uid, err := tx.scanRecord(rows)
		candidates = append(candidates, uid)
		return err
	}, `SELECT record FROM holds, LATERAL (SELECT key, record FROM resources WHERE uid = holds.uid OFFSET 0) r
		WHERE key > $1 ORDER BY key LIMIT nullif($2, 0)`, after, limit)
	held := Filter{}.apply(tx, candidates, func(r *Record) bool { return r.GetHold() != nil && r.Key() > after })
	slices.SortFunc(held, func(a, b *Record) int { return strings.Compare(a.Key(), b.Key()) })
	return held
}

func (f *flush) holdRows() {
	var added, removed []string
	for _, w := range f.written {
		switch was, is := w.was.GetHold() != nil, w.is.GetHold() != nil; {
		case is && !was:
			added = append(added, w.uid)
		case was && !is:
			removed = append(removed, w.uid)
		}
	}
	f.exec(len(removed), `DELETE FROM holds WHERE uid = ANY($1)`, removed)
	f.exec(len(added), `INSERT INTO holds (uid) SELECT unnest($1::text[]::uuid[]) ON CONFLICT DO NOTHING`, added)
}
