package store

import (
	"slices"

	"github.com/jackc/pgx/v5"

	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
)

// CountDeletes counts deletes against a request's limit and against the earlier limits that it includes. If that
// would exceed any of them, it counts nothing and returns false.
func (tx *Tx) CountDeletes(limit *storev1.DeleteLimit, deletes int) bool {
	all := append([]*storev1.DeleteLimit{limit}, limit.GetEarlier()...)
	exceeded := func(l *storev1.DeleteLimit) bool { return int(tx.deleteCount(l.GetId()))+deletes > int(l.GetMax()) }
	if slices.ContainsFunc(all, exceeded) {
		return false
	}
	for _, l := range all {
		tx.deleteCounts.set(tx, l.GetId(), tx.deleteCount(l.GetId())+int32(deletes))
	}
	return true
}

func (tx *Tx) deleteCount(id string) int32 {
	if len(tx.deleteCounts.unknown([]string{id})) > 0 {
		tx.query(func(rows pgx.Rows) error {
			var stored int32
			err := rows.Scan(&stored)
			tx.deleteCounts.load(id, stored)
			return err
		}, `SELECT count FROM delete_counts WHERE id = $1`, id)
	}
	count, _ := tx.deleteCounts.get(id)
	return count
}

func (f *flush) deleteCountRows() {
	var ids []string
	var counts []int32
	for id, count := range f.deleteCounts.changed {
		ids = append(ids, id)
		counts = append(counts, count)
	}
	f.exec(len(ids), `INSERT INTO delete_counts (id, count, at) SELECT unnest($1::text[]), unnest($2::int[]), $3
		ON CONFLICT (id) DO UPDATE SET count = excluded.count, at = excluded.at`, ids, counts, f.Now())
}
