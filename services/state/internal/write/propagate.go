package write

import (
	"bytes"
	"time"

	"github.com/setpoint/setpoint/internal/resource/reference"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/rules/policies"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// manyReferences is the most references that propagate examines for a user that is still converging.
const manyReferences = 16

// PropagateValues gives a new generation to each resource that has converged on values from the changed
// resources, if those values are now different.
func (w *Writer) PropagateValues(changed []*store.Record) error {
	changes := map[string]*storev1.FanOut{}
	for _, r := range changed {
		// Nothing converges on the values of a resource that has never been Ready, so a create costs no lookup.
		stored := w.Stored(r.Key())
		readyWhenStored := w.KindOf(r).IsConfig() || r.KindName() == catalog.ConfigMap
		wasReady := stored.GetReadyGeneration() > 0 || readyWhenStored && GenerationChanged(stored, r)
		if wasReady && !r.Deleting() {
			changes[r.Key()] = &storev1.FanOut{Type: newValues}
		}
	}
	return w.PassToUsers(changes)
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
	return w.propagate(w.newInvalidation(latest), latest.Key(), r, false)
}

// propagate passes the current values of source on to one user. Late says that the source changed in an earlier commit,
// so that its former values are not known.
func (w *Writer) propagate(invalidation *Invalidation, source string, user *store.Record, late bool) error {
	converging := user.GetLedger().GetConvergedGeneration() < user.Generation()
	// With many references it is cheaper to assume that the user is affected than to find out.
	if converging && len(user.GetReferences()) > manyReferences {
		return w.await(invalidation, user)
	}
	changed := consent.FieldsFrom(user, source)
	if len(changed) == 0 {
		return nil
	}
	if converging {
		if before := w.Stored(source); late || before != nil && len(consent.Affected(w.Get, user, before)) > 0 {
			return w.await(invalidation, user)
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

// await makes a client that waits for the source also wait for a user that is still converging. That user needs no new
// generation: if its pass converges on the old value, RecheckValues notices.
//
// A user that is held does get one. The new value may end the hold, which a wait would otherwise report as a failure.
func (w *Writer) await(invalidation *Invalidation, user *store.Record) error {
	if user.GetHold() != nil && user.Condition(status.Synced).ObservedGeneration >= user.Generation() {
		return invalidation.Invalidate(user, func(*store.Record) {})
	}
	wasReady := user.GetReadyGeneration() > 0
	if !wasReady && len(invalidation.authors) == 0 {
		return nil
	}
	next := user.Clone()
	if wasReady {
		invalidation.Await(user, next)
	}
	if policies.AddAuthors(w, next, invalidation.authors...) || wasReady {
		w.UpdateStatus(next)
	}
	return nil
}

// PassOnConsent passes the --delete-data of a change on to the resources that get new values from it through their
// references. Old is the changed resource before the change. PropagateValues handles a change without consent.
func (w *Writer) PassOnConsent(old *store.Record, cause *consent.Cause) error {
	if old == nil || !consent.HasDeleteData(cause) {
		return nil
	}
	return w.PassToUsers(map[string]*storev1.FanOut{old.Key(): w.consentOf(old, cause)})
}

func (w *Writer) consentOf(old *store.Record, cause *consent.Cause) *storev1.FanOut {
	return &storev1.FanOut{
		Type: newConsent, Cause: cause, Before: old.GetResource(), After: w.Get(old.Key()).GetResource(),
	}
}

func (w *Writer) passConsent(invalidation *Invalidation, change *storev1.FanOut, user *store.Record) error {
	if !user.HasExternal() || !consent.HasDeleteData(change.GetCause()) {
		return nil
	}
	old := &store.Record{Resource: change.GetBefore()}
	changed := consent.Affected(w.Get, user, old)
	// The consent is for the values that the change has given, and the source may have changed again since.
	if change.GetSerial() != 0 {
		changed = merge.Set(changed, consent.Affected(w.Get, user, &store.Record{Resource: change.GetAfter()}), nil)
	}
	if len(changed) == 0 {
		return nil
	}
	// The new generation keeps a pass that has the old values from using up this consent.
	return invalidation.Invalidate(user, func(next *store.Record) {
		if consent.NotePassedOn(next, changed, consent.ToUser(change.GetCause(), old.Key(), next)) {
			consent.Pin(w.Get, next)
		}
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
	changes := map[string]*storev1.FanOut{}
	for _, s := range edits {
		if s.Outcome == apiv1.Outcome_OUTCOME_CONFIGURED && s.Old != nil && consent.HasDeleteData(s.Cause) {
			changes[s.Key] = e.consentOf(s.Old, s.Cause)
		}
	}
	return e.PassToUsers(changes)
}
