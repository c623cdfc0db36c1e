package store

import (
	"maps"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/health"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/store/search"
)

func labelsOf(r *Record) map[string]string { return r.Meta().GetLabels() }

// termRows holds rows of the search index.
type termRows struct{ terms, keys []string }

func (rows *termRows) add(r *Record, terms ...string) {
	if len(terms) == 0 {
		return
	}
	k := r.Key()
	for _, term := range terms {
		rows.terms = append(rows.terms, term)
		rows.keys = append(rows.keys, k)
	}
}

func (rows *termRows) addLabels(r *Record) {
	if r == nil {
		return
	}
	rows.add(r, search.LabelTerms(labelsOf(r))...)
}

// indexStatus sets the search index terms for r's health and conditions. A converging resource that has a work item
// gets none, because they would have to be added and removed twice on its way to Ready.
func (f *flush) indexStatus(r *Record, h apiv1.Health, conditions string) {
	work, _ := f.work.get(r.UID())
	r.StatusTerms = nil
	r.StatusUnindexed = h == health.Converging && (work != nil || woken(f.wakes, r.UID()))
	if !r.GetStatusUnindexed() {
		r.StatusTerms = search.StatusTerms(h, conditions)
	}
}

// reindexStatus stores a record again if its status is not indexed, because it is about to lose the work item
// through which searches find it.
func (tx *Tx) reindexStatus(uid string) {
	if _, changed := tx.records.changed[uid]; !changed && tx.ByUID(uid).GetStatusUnindexed() {
		tx.records.set(tx, uid, tx.ByUID(uid).Clone())
	}
}

// searchIndexRows updates the search index. It must run after resources, which sets each record's terms.
func (f *flush) searchIndexRows() {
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
	f.exec(len(removed.keys), `DELETE FROM terms USING unnest($1::text[], $2::text[]) u (t, k)
		WHERE term = ANY(ARRAY[t]) AND key BETWEEN k AND k`,
		removed.terms, removed.keys)
	f.exec(len(added.keys), `INSERT INTO terms (term, key) SELECT unnest($1::text[]), unnest($2::text[])`,
		added.terms, added.keys)
}
