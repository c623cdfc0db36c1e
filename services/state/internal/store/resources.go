package store

import (
	"encoding/json"
	"maps"
)

// resourceColumns holds rows of the resources table, column by column. The fields from keys on are not filled in for
// rows whose indexed columns are unchanged.
type resourceColumns struct {
	uids, conditions []string
	records          [][]byte
	// A health of zero leaves the stored health and conditions unchanged. So does a negative readyIn for its column.
	healths []int16
	readyIn []float32

	keys, sweeps, labels []string
	deleting             []bool
}

// These use unnest in a select list, where it does not first copy its rows to a temporary store.
const (
	stateColumns = `unnest($1::text[]::uuid[]) AS uid, nullif(unnest($2::smallint[]), 0) AS health,
		nullif(unnest($3::text[]), '') AS conditions, nullif(unnest($4::real[]), -1) AS ready_in`
	someColumns = stateColumns + `, unnest($5::bytea[]) AS record`
	allColumns  = stateColumns + `, unnest($5::text[]) AS key, nullif(unnest($6::text[]), '') AS sweep,
		nullif(unnest($7::text[]), 'null')::jsonb AS labels,
		unnest($8::bool[]) AS deleting, unnest($9::bytea[]) AS record`
	readyAt  = `CASE WHEN n.ready_in IS NOT NULL THEN now() END`
	setState = `record = n.record, health = coalesce(n.health, r.health),
		conditions = coalesce(n.conditions, r.conditions),
		ready_at = coalesce(` + readyAt + `, r.ready_at), ready_in = coalesce(n.ready_in, r.ready_in)`
)

func (c *resourceColumns) some() []any {
	return []any{c.uids, c.healths, c.conditions, c.readyIn, c.records}
}

func (c *resourceColumns) all() []any {
	return []any{c.uids, c.healths, c.conditions, c.readyIn, c.keys, c.sweeps, c.labels, c.deleting, c.records}
}

// resources encodes the changed records and sets their search index terms. It returns a function that queues the
// statements.
func (f *flush) resources() (queue func()) {
	var removed []string
	var added, moved, updated resourceColumns
	for _, w := range f.written {
		uid := w.uid
		was := w.was
		r := w.is
		c := &updated
		switch {
		case r == nil:
			removed = append(removed, uid)
			f.cache.remove(uid)
			continue
		case was == nil:
			c = &added
		case renamed(was, r) || was.GetSweep() != r.GetSweep() || was.Deleting() != r.Deleting() ||
			!maps.Equal(labelsOf(was), labelsOf(r)):
			c = &moved
		}
		health, conditions := f.healthColumns(was, r)
		r.StatusTerms = was.GetStatusTerms()
		r.StatusUnindexed = false
		if health != 0 {
			f.indexStatus(r, health, conditions)
		}
		k := r.Key()
		encoded := f.encodeRecord(r)
		c.uids = append(c.uids, uid)
		c.records = append(c.records, encoded)
		c.healths = append(c.healths, int16(health))
		c.conditions = append(c.conditions, conditions)
		c.readyIn = append(c.readyIn, f.readyIn(was, r))
		if c != &updated {
			labels := []byte("null")
			if len(labelsOf(r)) > 0 {
				labels, _ = json.Marshal(labelsOf(r)) // A map of strings always encodes.
			}
			c.keys = append(c.keys, k)
			c.sweeps = append(c.sweeps, r.GetSweep())
			c.labels = append(c.labels, string(labels))
			c.deleting = append(c.deleting, r.Deleting())
		}
		// A record whose last pass has ended is unlikely to be needed soon.
		if work, touched := f.work.changed[uid]; touched && work == nil {
			f.cache.remove(uid)
		} else {
			f.cache.put(cachedRecord{r, k, len(encoded)})
		}
	}
	// The order matters, because a new resource may reuse the key of one that was removed or moved.
	return func() {
		f.exec(len(removed), `DELETE FROM resources WHERE uid = ANY($1::text[]::uuid[])`, removed)
		f.exec(len(moved.uids), `UPDATE resources r SET `+setState+`,
			key = n.key, sweep = n.sweep, labels = n.labels, deleting = n.deleting
			FROM (SELECT `+allColumns+`) n WHERE r.uid = ANY(ARRAY[n.uid])`, moved.all()...)
		f.exec(len(added.uids), `INSERT INTO resources
			(uid, health, conditions, ready_in, key, sweep, labels, deleting, record, ready_at)
			SELECT *, `+readyAt+` FROM (SELECT `+allColumns+`) n`, added.all()...)
		f.exec(len(updated.uids), `UPDATE resources r SET `+setState+` FROM (SELECT `+someColumns+`) n
			WHERE r.uid = ANY(ARRAY[n.uid])`, updated.some()...)
	}
}

// renamed reports whether two states of a record have different keys.
func renamed(was, is *Record) bool {
	before, after := was.Meta(), is.Meta()
	return before.GetName() != after.GetName() || before.GetNamespace() != after.GetNamespace()
}
