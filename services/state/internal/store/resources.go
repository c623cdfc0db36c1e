package store

import (
	"encoding/json"
	"maps"
)

// resourceColumns are rows of the table resources. Those of a row that keeps its place in
// every index end before keys.
type resourceColumns struct {
	uids, conditions []string
	records          [][]byte
	// A health of zero leaves it and the conditions as they are, and a negative readyIn leaves that.
	healths []int16
	readyIn []float32

	keys, sweeps, labels []string
	deleting             []bool
}

// In a select list, unnest does not first copy its rows to a store of their own.
const (
	stateColumns = `unnest($1::uuid[]) AS uid, nullif(unnest($2::smallint[]), 0) AS health, nullif(unnest($3::text[]), '') AS conditions, nullif(unnest($4::real[]), -1) AS ready_in`
	someColumns  = stateColumns + `, unnest($5::bytea[]) AS record`
	allColumns   = stateColumns + `, unnest($5::text[]) AS key, nullif(unnest($6::text[]), '') AS sweep, nullif(unnest($7::text[]), 'null')::jsonb AS labels,
		unnest($8::bool[]) AS deleting, unnest($9::bytea[]) AS record`
	readyAt  = `CASE WHEN n.ready_in IS NOT NULL THEN now() END`
	setState = `record = n.record, health = coalesce(n.health, r.health), conditions = coalesce(n.conditions, r.conditions),
		ready_at = coalesce(` + readyAt + `, r.ready_at), ready_in = coalesce(n.ready_in, r.ready_in)`
)

func (c *resourceColumns) some() []any {
	return []any{c.uids, c.healths, c.conditions, c.readyIn, c.records}
}

func (c *resourceColumns) all() []any {
	return []any{c.uids, c.healths, c.conditions, c.readyIn, c.keys, c.sweeps, c.labels, c.deleting, c.records}
}

// resources lists each record, and returns what queues the statements.
func (f *flush) resources() (queue func()) {
	var removed []string
	var added, moved, updated resourceColumns
	for _, w := range f.written {
		uid, was, r, c := w.uid, w.was, w.is, &updated
		switch {
		case r == nil:
			removed = append(removed, uid)
			f.recent.forget(uid)
			continue
		case was == nil:
			c = &added
		case renamed(was, r) || was.GetSweep() != r.GetSweep() || was.Deleting() != r.Deleting() || !maps.Equal(labelsOf(was), labelsOf(r)):
			c = &moved
		}
		health, conditions := f.judge(was, r)
		if r.StatusTerms, r.StatusUnindexed = was.GetStatusTerms(), false; health != 0 {
			f.list(r, health, conditions)
		}
		k, encoded := r.Key(), f.encode(r)
		c.uids, c.records = append(c.uids, uid), append(c.records, encoded)
		c.healths, c.conditions, c.readyIn = append(c.healths, int16(health)), append(c.conditions, conditions), append(c.readyIn, f.readyIn(was, r))
		if c != &updated {
			labels := []byte("null")
			if len(labelsOf(r)) > 0 {
				labels, _ = json.Marshal(labelsOf(r)) // A map of strings always encodes.
			}
			c.keys, c.sweeps, c.labels, c.deleting = append(c.keys, k), append(c.sweeps, r.GetSweep()), append(c.labels, string(labels)), append(c.deleting, r.Deleting())
		}
		// One whose last pass has ended will not be wanted soon.
		if work, touched := f.work.changed[uid]; touched && work == nil {
			f.recent.forget(uid)
		} else {
			f.recent.keep(kept{r, k, len(encoded)})
		}
	}
	// A new resource may reuse the key of one that was removed or moved.
	return func() {
		f.exec(len(removed), `DELETE FROM resources WHERE uid = ANY($1)`, removed)
		f.exec(len(moved.uids), `UPDATE resources r SET `+setState+`, key = n.key, sweep = n.sweep, labels = n.labels, deleting = n.deleting
			FROM (SELECT `+allColumns+`) n WHERE r.uid = ANY(ARRAY[n.uid])`, moved.all()...)
		f.exec(len(added.uids), `INSERT INTO resources (uid, health, conditions, ready_in, key, sweep, labels, deleting, record, ready_at)
			SELECT *, `+readyAt+` FROM (SELECT `+allColumns+`) n`, added.all()...)
		f.exec(len(updated.uids), `UPDATE resources r SET `+setState+` FROM (SELECT `+someColumns+`) n WHERE r.uid = ANY(ARRAY[n.uid])`, updated.some()...)
	}
}

// renamed reports whether two states of a record have different keys.
func renamed(was, is *Record) bool {
	before, after := was.Meta(), is.Meta()
	return before.GetName() != after.GetName() || before.GetNamespace() != after.GetNamespace()
}
