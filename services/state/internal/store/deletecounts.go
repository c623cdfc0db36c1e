package store

import (
	"github.com/jackc/pgx/v5"

	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
)

// CountDeletes counts deletes against a request's limit. If they do not all fit, it counts
// none and reports false.
func (tx *Tx) CountDeletes(limit *storev1.DeleteLimit, deletes int) bool {
	id := limit.GetId()
	if len(tx.deleteCounts.unknown([]string{id})) > 0 {
		tx.query(func(rows pgx.Rows) error {
			var stored int32
			err := rows.Scan(&stored)
			tx.deleteCounts.load(id, stored)
			return err
		}, `SELECT count FROM delete_counts WHERE id = $1`, id)
	}
	count, _ := tx.deleteCounts.get(id)
	if int(count)+deletes > int(limit.GetMax()) {
		return false
	}
	tx.deleteCounts.set(tx, id, count+int32(deletes))
	return true
}

func (f *flush) deleteCountRows() {
	var ids []string
	var counts []int32
	for id, count := range f.deleteCounts.changed {
		ids, counts = append(ids, id), append(counts, count)
	}
	f.exec(len(ids), `INSERT INTO delete_counts (id, count, at) SELECT unnest($1::text[]), unnest($2::int[]), $3
		ON CONFLICT (id) DO UPDATE SET count = excluded.count, at = excluded.at`, ids, counts, f.Now)
}
