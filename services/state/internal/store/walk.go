package store

import (
	"context"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// walkRecords is small, so that a batch that rewrites one page does not delay other writes for long.
const walkRecords = 200

// Walk calls visit with every record, a page at a time and without the lock. It pages by UID, so it does not miss a
// record that is renamed meanwhile.
func (s *Store) Walk(ctx context.Context, visit func([]*Record) error) error {
	for after := uuid.Nil.String(); ; {
		rows, err := s.reads.Query(ctx, `SELECT record FROM (
				SELECT uid, record, sum(length(record)) OVER (ORDER BY uid ROWS UNBOUNDED PRECEDING) - length(record) AS before
				FROM (SELECT uid, record FROM resources WHERE uid > $1::text::uuid ORDER BY uid LIMIT $2) next) page
			WHERE before < $3 ORDER BY uid`, after, walkRecords, pg.PageBytes)
		if err != nil {
			return pg.Unavailable(err)
		}
		page, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (*Record, error) {
			var encoded []byte
			if err := row.Scan(&encoded); err != nil {
				return nil, err
			}
			r := &Record{}
			return r, pg.Decode(encoded, r)
		})
		if err != nil || len(page) == 0 {
			return pg.Unavailable(err)
		}
		after = page[len(page)-1].UID()
		if err := visit(page); err != nil {
			return err
		}
	}
}

// Rewrite calls change, in one batch, with a Clone of the current state of each record. It skips records that have
// been removed.
func (s *Store) Rewrite(ctx context.Context, records []*Record, change func(*Tx, *Record) error) error {
	if len(records) == 0 {
		return nil
	}
	var needs Needs
	for _, r := range records {
		needs.UIDs = append(needs.UIDs, r.UID())
	}
	return s.Do(ctx, Op{Needs: needs, Run: func(tx *Tx) error {
		for _, uid := range needs.UIDs {
			if r := tx.ByUID(uid); r != nil {
				if err := change(tx, r.Clone()); err != nil {
					return err
				}
			}
		}
		return nil
	}})
}
