package store

import (
	"maps"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/health"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/store/search"
)

func labelsOf(r *Record) map[string]string { return r.Meta().GetLabels() }

// termRows are rows of the table terms.
type termRows struct{ terms, keys []string }

func (rows *termRows) add(r *Record, terms ...string) {
	if len(terms) == 0 {
		return
	}
	k := r.Key()
	for _, term := range terms {
		rows.terms, rows.keys = append(rows.terms, term), append(rows.keys, k)
	}
}

func (rows *termRows) addLabels(r *Record) {
	if r == nil {
		return
	}
	rows.add(r, search.LabelTerms(labelsOf(r))...)
}

// list gives r the terms of its health and conditions. While an ordinary write converges it gets
// none, which would have to be added and removed twice.
func (f *flush) list(r *Record, h apiv1.Health, conditions string) {
	work, _ := f.work.get(r.UID())
	if r.StatusTerms, r.StatusUnindexed = nil, h == health.Converging && (work != nil || woken(f.wakes, r.UID())); !r.GetStatusUnindexed() {
		r.StatusTerms = search.StatusTerms(h, conditions)
	}
}

// relist has a record stored again if it is to lose the work through which it was found.
func (tx *Tx) relist(uid string) {
	if _, changed := tx.records.changed[uid]; !changed && tx.ByUID(uid).GetStatusUnindexed() {
		tx.records.set(tx, uid, tx.ByUID(uid).Clone())
	}
}

// termIndex runs after resources, which has listed each record.
func (f *flush) termIndex() {
	var removed, added termRows
	for _, w := range f.written {
		was, r := w.was, w.is
		moved := renamed(was, r)
		if moved || !maps.Equal(labelsOf(was), labelsOf(r)) {
			removed.addLabels(was)
			added.addLabels(r)
		}
		if moved || !slices.Equal(was.GetStatusTerms(), r.GetStatusTerms()) {
			removed.add(was, was.GetStatusTerms()...)
			added.add(r, r.GetStatusTerms()...)
		}
	}
	f.exec(len(removed.keys), `DELETE FROM terms USING unnest($1::text[], $2::text[]) u (t, k) WHERE term = ANY(ARRAY[t]) AND key BETWEEN k AND k`, removed.terms, removed.keys)
	f.exec(len(added.keys), `INSERT INTO terms (term, key) SELECT unnest($1::text[]), unnest($2::text[])`, added.terms, added.keys)
}
