package store

import (
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// longestNames keeps a term within what an index can hold.
const longestNames = 1000

// healthTerm has no equals sign, and so is no label's. It is "" for what nearly all resources have.
func healthTerm(h apiv1.Health) string {
	if h == health.Ready || h == apiv1.Health_HEALTH_UNSPECIFIED {
		return ""
	}
	return health.Name(h)
}

// atRest is the column conditions of a managed resource with which all is well. Stored terms depend on it.
var atRest = conditionsColumn([]status.Condition{
	{Type: status.Ready, Status: status.True, Reason: status.Available},
	{Type: status.Synced, Status: status.True, Reason: status.ReconcileSuccess},
	{Type: status.UpToDate, Status: status.True, Reason: status.Matched},
})

// conditionTerm takes a ConditionWord, and starts as no label does. It is "" for what nearly all resources have.
func conditionTerm(word string) string {
	if word == "" || strings.Contains(atRest, " "+word+" ") {
		return ""
	}
	return "?" + word
}

func statusTerms(h apiv1.Health, conditions string) []string {
	if h == health.Ready && conditions == atRest {
		return nil
	}
	terms := []string{healthTerm(h)}
	for word := range strings.FieldsSeq(conditions) {
		terms = append(terms, conditionTerm(word))
	}
	slices.Sort(terms)
	return slices.DeleteFunc(slices.Compact(terms), func(term string) bool { return term == "" })
}

// namesTerm reads " env team ", and so tells which labels a resource lacks. One with too many
// passes for having none, which only makes it a candidate.
func namesTerm(labels map[string]string) string {
	if len(labels) > 0 {
		if term := " " + strings.Join(slices.Sorted(maps.Keys(labels)), " ") + " "; len(term) <= longestNames {
			return term
		}
	}
	return " "
}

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
	terms := []string{namesTerm(labelsOf(r))}
	for label, value := range labelsOf(r) {
		terms = append(terms, label+"="+value)
	}
	rows.add(r, terms...)
}

// list gives r the terms of its health and conditions. While an ordinary write converges it gets
// none, which would have to be added and removed twice.
func (f *flush) list(r *Record, h apiv1.Health, conditions string) {
	work, _ := f.work.get(r.UID())
	if r.StatusTerms, r.Unlisted = nil, h == health.Converging && (work != nil || woken(f.wakes, r.UID())); !r.GetUnlisted() {
		r.StatusTerms = statusTerms(h, conditions)
	}
}

// relist has a record stored again if it is to lose the work through which it was found.
func (tx *Tx) relist(uid string) {
	if _, changed := tx.records.changed[uid]; !changed && tx.ByUID(uid).GetUnlisted() {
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
