package store

import (
	"cmp"

	"github.com/jackc/pgx/v5"

	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// KeptGenerations is how many generations of a resource the history keeps.
const KeptGenerations = 50

// superseded is a generation that has been replaced by a newer one.
type superseded struct {
	uid string
	*storev1.Generation
}

// SystemActor is the actor of changes that no caller asked for.
const SystemActor = "setpoint"

// Actor returns who asked for the running operation.
func (tx *Tx) Actor() string { return cmp.Or(tx.actor, SystemActor) }

func generationOf(r *Record) *storev1.Generation {
	return &storev1.Generation{
		Generation: r.Generation(), Authorship: r.GetAuthorship(), ValueGenerations: r.GetValueGenerations(),
		Spec: r.Declared(), AppliedSpec: cmp.Or(r.GetApplied().GetSpec(), r.Declared()),
	}
}

// History returns a record's generations, oldest first, ending with its current one.
func (tx *Tx) History(r *Record) []*storev1.Generation {
	var all []*storev1.Generation
	tx.query(func(rows pgx.Rows) error {
		var encoded []byte
		if err := rows.Scan(&encoded); err != nil {
			return err
		}
		all = append(all, &storev1.Generation{})
		return pg.Decode(encoded, all[len(all)-1])
	}, `SELECT record FROM history WHERE uid = $1::text::uuid AND generation < $2 ORDER BY generation`,
		r.UID(), r.Generation())
	for _, s := range tx.history {
		if s.uid == r.UID() {
			all = append(all, s.Generation)
		}
	}
	return append(all, generationOf(r))
}

func (f *flush) historyRows() {
	var uids, trimmed []string
	var generations, upTo []int64
	var records [][]byte
	for _, s := range f.history {
		if f.records.changed[s.uid] == nil {
			continue
		}
		uids = append(uids, s.uid)
		generations = append(generations, s.GetGeneration())
		records = append(records, f.encode(s.Generation))
		if old := s.GetGeneration() + 1 - KeptGenerations; old > 0 {
			trimmed = append(trimmed, s.uid)
			upTo = append(upTo, old)
		}
	}
	for uid, r := range f.records.changed {
		if last := f.records.stored[uid].Generation(); r == nil && last > 1 {
			trimmed = append(trimmed, uid)
			upTo = append(upTo, last)
		}
	}
	f.exec(len(uids), `INSERT INTO history (uid, generation, record)
		SELECT * FROM unnest($1::text[]::uuid[], $2::bigint[], $3::bytea[])`,
		uids, generations, records)
	f.exec(len(trimmed), `DELETE FROM history h USING unnest($1::text[]::uuid[], $2::bigint[]) t (uid, generation)
		WHERE h.uid = ANY(ARRAY[t.uid]) AND h.generation <= t.generation`, trimmed, upTo)
}
