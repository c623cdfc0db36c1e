package store

import (
	"context"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// maxWritesInFlight is more than the total slots of any likely number of workers.
const maxWritesInFlight = 50_000

// Freezes returns the freezes that are in force. The caller may modify the result.
func (tx *Tx) Freezes() []*apiv1.Freeze {
	if len(tx.freezes) == 0 {
		return nil
	}
	var list storev1.Freezes
	if err := pg.Decode(tx.freezes, &list); err != nil && tx.err == nil {
		tx.err = err
	}
	return list.GetFreezes()
}

// SetFreezes replaces the list of freezes.
func (tx *Tx) SetFreezes(freezes []*apiv1.Freeze) error {
	encoded, err := proto.Marshal(&storev1.Freezes{Freezes: freezes})
	if err != nil {
		return err
	}
	old := tx.freezes
	wasChanged := tx.freezesChanged
	tx.freezes = encoded
	tx.freezesChanged = true
	tx.undo = append(tx.undo, func() { tx.freezes, tx.freezesChanged = old, wasChanged })
	return nil
}

func (f *flush) freezeList() {
	if f.freezesChanged {
		f.batch.Queue(`UPDATE store SET freezes = $1 WHERE only_row`, f.freezes)
	}
}

// FrozenWork returns the UIDs of the resources whose passes wait for a freeze to be lifted. Of those that are
// committed, it returns at most limit.
func (tx *Tx) FrozenWork(limit int) []string {
	ids := tx.strings(`SELECT id FROM work WHERE frozen LIMIT $1`, limit)
	for id, w := range tx.work.changed {
		if w != nil && w.Frozen {
			ids = append(ids, id)
		}
	}
	return ids
}

// WriteInFlight is a resource whose ledger has a call without a final answer.
type WriteInFlight struct {
	*Record
	// Token is the fencing token of a claim under which the call may still be about to be sent, or zero.
	Token int64
}

// WritesInFlight returns the resources that have an external write in progress.
func (s *Store) WritesInFlight(ctx context.Context) ([]WriteInFlight, error) {
	// A work item with a write in progress is either claimed, or has counted an attempt and will ask about the call
	// later.
	rows, err := s.reads.Query(ctx, `SELECT record, token FROM (
			SELECT id, CASE WHEN holder <> '' THEN token ELSE 0 END AS token FROM work
			WHERE (holder <> '' OR attempts > 0) AND type = 'pass' ORDER BY holder = '', due LIMIT $1) w
		JOIN resources ON uid = id::uuid`, maxWritesInFlight)
	if err != nil {
		return nil, pg.Unavailable(err)
	}
	var writes []WriteInFlight
	err = pg.EachRow(rows, func(rows pgx.Rows) error {
		var encoded []byte
		w := WriteInFlight{Record: &Record{}}
		if err := rows.Scan(&encoded, &w.Token); err != nil {
			return err
		}
		if err := pg.Decode(encoded, w.Record); err != nil || w.GetLedger().GetCall() == nil {
			return err
		}
		writes = append(writes, w)
		return nil
	})
	return writes, pg.Unavailable(err)
}

// ClaimsReleased reports whether all the claims with these tokens have been released.
func (s *Store) ClaimsReleased(ctx context.Context, tokens []int64) (bool, error) {
	var released bool
	const query = `SELECT NOT EXISTS (SELECT FROM work WHERE holder <> '' AND token = ANY($1))`
	err := s.reads.QueryRow(ctx, query, tokens).Scan(&released)
	return released, pg.Unavailable(err)
}
