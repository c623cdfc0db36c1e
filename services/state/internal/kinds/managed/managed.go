// Package managed is the strategy for kinds whose resources represent external resources.
//
// It refuses an edit that would point a bound resource at another external resource, or replace a protected one
// without consent. It records the cause of every edit, and maintains each resource's ownership, sweep and
// connection secret.
package managed

import (
	"maps"
	"slices"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/model/sweep"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/fields"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Registration registers the strategy.
func Registration() write.Registration {
	return write.Registration{Serves: (*catalog.Kind).Managed, New: func() write.Strategy { return strategy{} }}
}

type strategy struct{ write.Defaults }

// Amend keeps what a stored resource has chosen, and the id of its external resource if the manifest has its name in
// that place.
func (strategy) Amend(live *store.Record, m *admission.Manifest) (*admission.Manifest, []fault.Violation, error) {
	if slices.ContainsFunc(m.References, references.HasChoice) {
		m.References = references.WithChoices(m.References, live)
	}
	id := live.Meta().GetAnnotations()[manifest.ExternalName]
	if m.Translation.Naming().NameField != "" && id != "" && live.Bound() {
		m.Annotations = merge.Map(m.Annotations, nil, map[string]string{manifest.ExternalName: id})
	}
	return m, nil, nil
}

// Validate refuses an edit that cannot be applied to the external resource that the resource is bound to.
func (strategy) Validate(w *write.Writer, edit write.Edit) ([]fault.Violation, error) {
	if !edit.Live.Bound() {
		return nil, nil
	}
	if edit.PrivateState != nil {
		problem := "already manages an external resource, so it cannot be imported again"
		return []fault.Violation{{Reason: fault.Conflict, Problem: problem}}, nil
	}
	immutable, err := checkImmutable(w, edit)
	return append(checkBinding(edit.Live, edit.Wanted), immutable...), err
}

func (strategy) Declare(w *write.Writer, edit write.Edit, next *store.Record) (bool, error) {
	live, m := edit.Live, edit.Wanted
	next.Meta().Finalizers = append(slices.Clone(m.Finalizers), storev1.Finalizer)
	next.Sharing = m.Sharing
	next.Topics = nil
	if m.ConnectionSecret != "" {
		next.Topics = []string{key.WrittenBy(references.SecretKey(next, m.ConnectionSecret))}
	}
	if preferred := next.Reference("").GetPreferredKey(); preferred != "" && !live.Bound() {
		next.Topics = append(next.Topics, key.Topic(key.Split(preferred)))
	}
	next.Adopt = next.GetAdopt() || edit.Adopt && canAdopt(live) && !m.Kind.ReadOnly()
	if err := importPrivateState(w, edit, next); err != nil {
		return false, err
	}
	if live == nil || !edit.SpecChanged() {
		return addsConsent(edit) || edit.PrivateState != nil, nil
	}
	tracked, err := write.Precomputed(w, "fields", m.Kind, live, m.Spec, func() (*store.Record, error) {
		return trackFields(live, m.Spec)
	})
	if err != nil {
		return false, err
	}
	next.Removed, next.PreviouslyDeclared = tracked.GetRemoved(), tracked.GetPreviouslyDeclared()
	next.PreAdoptionValues, next.Retained = tracked.GetPreAdoptionValues(), tracked.GetRetained()
	write.CopySpec(next, tracked)
	return true, nil
}

// importPrivateState gives next the private state that an edit brings, if any.
func importPrivateState(w *write.Writer, edit write.Edit, next *store.Record) (err error) {
	if edit.PrivateState == nil {
		return nil
	}
	// A pass that is under way would report the former state.
	if edit.Live != nil {
		RestartPass(w, next)
	}
	SetLedger(w, next, &workerv1.Ledger{Imported: true})
	next.Sealed, err = w.Keys.Seal(w.Tx.SealKey(), next.UID(), &workerv1.Private{ProviderState: edit.PrivateState})
	return err
}

// trackFields returns a copy of live with a new spec. It has the fields that the edit removes, and still shows the
// values of late initialisation.
func trackFields(live *store.Record, spec string) (*store.Record, error) {
	late, err := fields.LateValues(live)
	if err != nil {
		return nil, err
	}
	next := live.Clone()
	write.SetSpec(next, spec)
	if err := fields.TrackRemoved(next, live.Declared(), spec); err != nil {
		return nil, err
	}
	return next, write.ShowLateValues(next, late)
}

// canAdopt reports whether --adopt would change anything for r, which is nil for a new resource.
func canAdopt(r *store.Record) bool {
	ledger := r.GetLedger()
	return ledger.GetOrigin() == workerv1.Origin_ORIGIN_UNSPECIFIED || ledger.GetUnproven() ||
		r.ParkedAs() == status.AlreadyExists
}

// addsConsent reports whether the edit's --delete-data is for drift that was found after a restore. A restore
// freezes everything, so such a step has not been held yet, and there is nothing to approve.
func addsConsent(edit write.Edit) bool {
	live := edit.Live
	if edit.Rendered || !consent.HasDeleteData(edit.Cause) || consent.HasUnusedDeleteData(live) {
		return false
	}
	if !live.GetLedger().GetRestored() {
		return false
	}
	s, _ := status.Parse(live.Status()) // A status that cannot be read shows no drift.
	return len(s.Drift) > 0
}

// Complete records the cause of a new generation, which decides later whether its steps have consent.
func (strategy) Complete(_ *write.Writer, edit write.Edit, next *store.Record) error {
	if !write.GenerationChanged(edit.Live, next) || next.Deleting() {
		return nil
	}
	// The next pass finds out whether the new spec has to be held too.
	consent.EndHold(next)
	if next.GetConsent().GetId() == "" {
		next.Consent = nil
	}
	if !edit.Live.HasExternal() || next.GetAdopt() || addsConsent(edit) {
		consent.NoteWhole(next, edit.Cause)
		return nil
	}
	return consent.NoteEdit(edit.Wanted.Kind, next, edit.Live.Declared(), edit.Wanted.Spec, edit.Cause)
}

func (strategy) Prepare(w *write.Writer, old, next *store.Record) error {
	JoinSweep(w, next)
	if write.Moved(old, next) {
		return moveConnectionSecret(w, old, next)
	}
	return nil
}

// AfterUpdate wakes the resources whose selectors may have gained or lost a match.
func (strategy) AfterUpdate(w *write.Writer, old, next *store.Record) {
	if old == nil || write.Moved(old, next) || old.Deleting() != next.Deleting() || old.GetParent() != next.GetParent() ||
		!maps.Equal(old.Meta().GetLabels(), next.Meta().GetLabels()) {
		wakeSelectors(w, next)
	}
}

func wakeSelectors(w *write.Writer, r *store.Record) {
	if w.Kinds().Selectable(r.KindName()) {
		w.Tx.WakeUsers(references.Choosing(r), w.Tx.Lane())
	}
}

func (strategy) AfterRemove(w *write.Writer, r *store.Record, leftBehind bool) error {
	Bind(w, r, nil)
	wakeSelectors(w, r)
	releaseGenerated(w, r)
	// This may have been the only user of the config that could not connect.
	if config := w.Get(r.ConfigKey()); config.GetUnreachable() {
		w.Tx.Wake(config.UID(), workerv1.Lane_LANE_BULK)
	}
	// If the external resource stays, so does its connection secret, which may hold the only copy of a password.
	return releaseConnectionSecret(w, r, leftBehind)
}

// JoinSweep assigns next to the sweep that checks it for drift.
func JoinSweep(w *write.Writer, next *store.Record) {
	if id := SweepOf(w, next); id.String() != next.GetSweep() {
		next.Sweep = id.String()
		w.Tx.NeedSweep(id, w.Schedule.Next(id, w.Kinds(), w.Now()))
	}
}

// SweepOf returns the sweep that a managed resource belongs in.
func SweepOf(tx rules.Reader, r *store.Record) work.ID {
	limitedConfig := ""
	if config := tx.Get(r.ConfigKey()); config.GetRateLimit() != nil {
		limitedConfig = config.UID()
	}
	return sweep.ID(r.KindName(), r.Meta().GetAnnotations()[manifest.PollInterval], r.UID(), limitedConfig)
}
