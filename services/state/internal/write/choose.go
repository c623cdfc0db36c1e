package write

import (
	"slices"
	"strings"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// makeChoices lets the selectors of the edited resources choose, now that all of them are stored. A choice that forms a
// cycle is refused with the other cycles.
func (e *Editor) makeChoices(edits []*Saved) error {
	matcher := references.NewMatcher(e)
	for _, s := range edits {
		r := e.Get(s.Key)
		if s.Outcome == apiv1.Outcome_OUTCOME_UNCHANGED {
			continue
		}
		next := e.withChoices(matcher, r, s.newGeneration, func([]string) bool { return true })
		if next == nil {
			continue
		}
		violation, err := e.update(r, next, e.cause)
		if err != nil {
			return err
		}
		if violation != nil {
			e.Refuse(s.Index, s.Key, *violation)
		}
		s.relinked = true
	}
	return nil
}

// Choose lets the selectors of r choose that could not when r was edited, and returns the stored record. The edit has
// been checked for access to all that they could choose.
func (w *Writer) Choose(matcher *references.Matcher, r *store.Record) (*store.Record, error) {
	if !slices.ContainsFunc(r.GetReferences(), references.HasChoice) {
		return r, nil
	}
	// To observe through a shared ProviderConfig takes a right that the editor may lack.
	envelope, err := catalog.ParseEnvelope(r.Declared())
	if err != nil {
		return nil, err
	}
	needsConfig := w.Get(r.ConfigKey()) == nil && !envelope.ObserveOnly()
	next := w.withChoices(matcher, r, needsConfig, func(keys []string) bool {
		return !references.WouldFormCycle(w, r.Key(), keys)
	})
	if next == nil {
		return r, nil
	}
	return next, w.Update(r, next, Cause{})
}

// withChoices returns a copy of r in which each selector that can has chosen, or nil if none can. If config is set, r
// also takes the ProviderConfig that it prefers, unless it is bound already.
func (w *Writer) withChoices(
	matcher *references.Matcher, r *store.Record, config bool, allowed func(keys []string) bool,
) *store.Record {
	if r.Deleting() || !slices.ContainsFunc(r.GetReferences(), references.HasChoice) {
		return nil
	}
	var all []*storev1.Reference
	var chosen []string
	for _, ref := range r.GetReferences() {
		var keys []string
		switch preferred := ref.GetPreferredKey(); {
		case !references.HasChoice(ref):
		case ref.Unchosen():
			keys, _, _ = matcher.Choice(r, ref)
		case config && !r.Bound() && w.Get(preferred) != nil && !w.Get(preferred).Deleting() &&
			references.Unshared(w, r, preferred) == "":
			keys = []string{preferred}
		}
		if len(keys) == 0 || !allowed(keys) {
			all = append(all, ref)
			continue
		}
		for _, k := range keys {
			all = append(all, &storev1.Reference{
				Key: k, Spelling: ref.GetSpelling(), Selector: ref.GetSelector(), PreferredKey: ref.GetPreferredKey(),
			})
			if references.IsForeign(r, k) {
				chosen = append(chosen, key.ShortWithNamespace(k))
			} else {
				chosen = append(chosen, key.Short(k))
			}
		}
	}
	if len(chosen) == 0 {
		return nil
	}
	next := r.Clone()
	next.References = all
	w.Event(next, "Selected", "selected "+strings.Join(chosen, ", "))
	return next
}
