package write

import (
	"bytes"
	"maps"
	"slices"
	"time"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/reference"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// ForEachUser calls visit for each managed resource that refers to one of the keys and is not being deleted. It
// passes the Invalidation for a new value at that key. It reads all the users in one round trip.
func (w *Writer) ForEachUser(
	keys []string, visit func(invalidation *Invalidation, source string, user *store.Record) error,
) error {
	users := w.Users(keys, store.Filter{Live: true})
	inputs.LoadRelated(w, slices.Concat(slices.Collect(maps.Values(users))...))
	for _, source := range keys {
		if len(users[source]) == 0 {
			continue
		}
		invalidation := w.NewValueInvalidation(w.Get(source))
		for _, user := range users[source] {
			if !w.KindOf(user).Managed() {
				continue
			}
			if err := visit(invalidation, source, w.ByUID(user.UID())); err != nil {
				return err
			}
		}
	}
	return nil
}

// PropagateValues gives a new generation to each resource that has converged on values from the changed
// resources, if those values are now different.
func (w *Writer) PropagateValues(changed []*store.Record) error {
	var keys []string
	for _, r := range changed {
		// Nothing converges on the values of a resource that has never been Ready, so a create costs no lookup.
		stored := w.Stored(r.Key())
		wasReady := stored.GetReadyGeneration() > 0 || w.KindOf(r).IsConfig() && GenerationChanged(stored, r)
		if wasReady && !r.Deleting() {
			keys = append(keys, r.Key())
		}
	}
	return w.ForEachUser(keys, w.propagate)
}

// RecheckValues is like PropagateValues, for one resource that has just converged. The values that it refers to may
// have changed during its pass.
func (w *Writer) RecheckValues(r *store.Record) error {
	var latest *store.Record
	changedAt := func(r *store.Record) time.Time { return r.GetAuthorship().GetTime().AsTime() }
	for _, k := range consent.ValueSources(r) {
		if used := w.Get(k); used != nil && (latest == nil || changedAt(used).After(changedAt(latest))) {
			latest = used
		}
	}
	if latest == nil {
		return nil
	}
	return w.propagate(w.NewValueInvalidation(latest), latest.Key(), r)
}

func (w *Writer) propagate(invalidation *Invalidation, source string, user *store.Record) error {
	changed := consent.FieldsFrom(user, source)
	if len(changed) == 0 {
		return nil
	}
	if user.GetLedger().GetConvergedGeneration() < user.Generation() {
		// It needs no new generation, because a pass that converges on the old value is checked again.
		before := w.Stored(source)
		if user.GetReadyGeneration() > 0 && before != nil && len(consent.Affected(w.Get, user, before)) > 0 {
			next := user.Clone()
			invalidation.Await(user, next)
			w.UpdateStatus(next)
		}
		return nil
	}
	digest, err := inputs.New(w, w.Keys, nil).ReferencedDigest(user)
	if err != nil || bytes.Equal(digest, user.GetLedger().GetConvergedReferenced()) {
		return nil //nolint:nilerr // A value that cannot be read is reported by the user's own pass.
	}
	return invalidation.Invalidate(user, func(next *store.Record) {
		consent.NoteFields(next, changed, consent.ToChild(consent.Latest(w.Get(source)), source))
	})
}

// PassOnConsent passes the --delete-data of a change on to the resources that get new values from it through their
// references. Old is the changed resource before the change. PropagateValues handles a change without consent.
func (w *Writer) PassOnConsent(old *store.Record, cause *consent.Cause) error {
	if old == nil || !consent.HasDeleteData(cause) {
		return nil
	}
	return w.ForEachUser([]string{old.Key()}, func(invalidation *Invalidation, source string, user *store.Record) error {
		if !user.HasExternal() {
			return nil
		}
		changed := consent.Affected(w.Get, user, old)
		if len(changed) == 0 {
			return nil
		}
		// The new generation keeps a pass that has the old values from using up this consent.
		return invalidation.Invalidate(user, func(next *store.Record) {
			if consent.NotePassedOn(next, changed, consent.ToUser(cause, source, next)) {
				consent.Pin(w.Get, next)
			}
		})
	})
}

// passOnConsent ties the consent of each edit to the values that it was given for, and passes it on to the users of
// the edited resource.
func (e *Editor) passOnConsent(edits []*Saved) error {
	for _, s := range edits {
		if r := e.Get(s.Key); s.newGeneration && r.HasExternal() && reference.MayOccurIn(r.Declared()) {
			if next := r.Clone(); consent.Pin(e.Get, next) {
				e.UpdateStatus(next)
			}
		}
	}
	for _, s := range edits {
		if s.Outcome != apiv1.Outcome_OUTCOME_CONFIGURED {
			continue
		}
		if err := e.PassOnConsent(s.Old, s.Cause); err != nil {
			return err
		}
	}
	return nil
}
