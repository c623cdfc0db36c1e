package store

import (
	"context"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// underWayLimit is above the slots of any likely fleet of workers.
const underWayLimit = 50_000

// Freezes returns those in force. The caller may change the result.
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

// SetFreezes replaces them.
func (tx *Tx) SetFreezes(freezes []*apiv1.Freeze) error {
	encoded, err := proto.Marshal(&storev1.Freezes{Freezes: freezes})
	if err != nil {
		return err
	}
	old, wasChanged := tx.freezes, tx.freezesChanged
	tx.freezes, tx.freezesChanged = encoded, true
	tx.undo = append(tx.undo, func() { tx.freezes, tx.freezesChanged = old, wasChanged })
	return nil
}

func (f *flush) freezeList() {
	if f.freezesChanged {
		f.batch.Queue(`UPDATE store SET freezes = $1 WHERE only_row`, f.freezes)
	}
}

// FrozenWork returns the UIDs of the resources whose passes wait for a freeze to be lifted.
func (tx *Tx) FrozenWork() []string {
	var ids []string
	tx.query(func(rows pgx.Rows) error {
		ids = append(ids, "")
		return rows.Scan(&ids[len(ids)-1])
	}, `SELECT id FROM work WHERE frozen`)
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
	// Token is that of the claim under which the call may not have been sent yet, or zero.
	Token int64
}

// WritesInFlight returns those that are under way.
func (s *Store) WritesInFlight(ctx context.Context) ([]WriteInFlight, error) {
	// Whoever is to ask after a call has counted an attempt.
	rows, err := s.reads.Query(ctx, `SELECT record, token FROM (
			SELECT id, CASE WHEN holder <> '' THEN token ELSE 0 END AS token FROM work
			WHERE (holder <> '' OR attempts > 0) AND type = 'pass' ORDER BY holder = '', due LIMIT $1) w
		JOIN resources ON uid = id::uuid`, underWayLimit)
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

// ClaimsReleased reports whether none of the claims with these tokens is held any more.
func (s *Store) ClaimsReleased(ctx context.Context, tokens []int64) (bool, error) {
	var released bool
	err := s.reads.QueryRow(ctx, `SELECT NOT EXISTS (SELECT FROM work WHERE holder <> '' AND token = ANY($1))`, tokens).Scan(&released)
	return released, pg.Unavailable(err)
}
