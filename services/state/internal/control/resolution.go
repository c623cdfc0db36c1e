package control

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/kinds/managed"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// resolution is one way to resolve a parked resource: adopt, create or rebind.
type resolution struct {
	// reasons are the parking reasons that it resolves.
	reasons []string
	// action is shown as the cause of the change, and message is that of its event.
	action, message string
	change          func(*write.Writer, *store.Record, *workerv1.Ledger) error
}

func resolutionOf(request *apiv1.ResolveRequest) (resolution, error) {
	switch name := request.GetExternalName(); {
	case name != "":
		return resolution{
			reasons: []string{status.AlreadyExists, status.CreateOutcomeUnknown, status.Missing},
			action:  "adoption",
			message: "told to adopt " + name,
			change:  func(w *write.Writer, r *store.Record, l *workerv1.Ledger) error { return adopt(w, r, l, name) },
		}, nil
	case request.GetCreate():
		return resolution{
			reasons: []string{status.CreateOutcomeUnknown, status.Missing},
			action:  "resolve", message: "told that the external resource does not exist", change: recreate,
		}, nil
	case request.GetRebind():
		return resolution{
			reasons: []string{status.TargetChanged},
			action:  "rebind", message: "told that the new target is the right one", change: rebind,
		}, nil
	default:
		return resolution{}, fault.New(fault.Invalid, "say how to resolve it: with an external name, create or rebind")
	}
}

// formerTargets returns the targets that the records which need a rebind are bound to.
func (chosen resolution) formerTargets(records []*store.Record) map[string]bool {
	former := map[string]bool{}
	for _, r := range records {
		if target := r.GetLedger().GetTarget(); target != "" && chosen.frees(r) && r.ParkedAs() == status.TargetChanged {
			former[target] = true
		}
	}
	return former
}

func (chosen resolution) frees(r *store.Record) bool {
	return slices.Contains(chosen.reasons, r.ParkedAs())
}

// affected returns the records that are parked for one of the resolution's reasons. It also returns those that are
// bound to a former target, since they would park at their next pass.
func (chosen resolution) affected(records []*store.Record, former map[string]bool) []*store.Record {
	return slices.DeleteFunc(records, func(r *store.Record) bool {
		l := r.GetLedger()
		idle := !r.GetPaused() && l.GetCall() == nil && !l.GetCreateUnresolved()
		return !chosen.frees(r) && (!former[l.GetTarget()] || !idle)
	})
}

func (chosen resolution) apply(w *write.Writer, live *store.Record, cause *consent.Cause) (*apiv1.Resource, error) {
	next := live.Clone()
	ledger := &workerv1.Ledger{}
	// Any earlier consent was given for another external resource, or another target.
	consent.Withdraw(next)
	consent.NoteWhole(next, cause)
	if !consent.HasDeleteData(cause) {
		consent.WithdrawFromDelete(next)
		for _, above := range ownership.Lineage(w, live)[1:] {
			above = above.Clone()
			consent.WithdrawFromDelete(above)
			w.UpdateStatus(above)
		}
	}
	proto.Merge(ledger, live.GetLedger())
	if err := chosen.change(w, next, ledger); err != nil {
		return nil, err
	}
	ledger.Identity, ledger.Parts, ledger.Incarnation, ledger.CreateUnresolved = "", nil, "", false
	ledger.Call, ledger.DoubtAbsenceUntil, ledger.Digest, ledger.Imported = nil, nil, nil, false
	managed.SetLedger(w, next, ledger)

	// Without the condition the resource is no longer parked, so it cannot be resolved twice.
	s, err := status.Parse(next.Status())
	if err != nil {
		return nil, err
	}
	s.Remove(status.Synced)
	next.Resource.Status = s.String()
	if err := w.Update(live, next, write.Cause{Reason: "resolve", NewGeneration: true}); err != nil {
		return nil, err
	}
	managed.RestartPass(w, next)
	w.Event(next, "Resolved", chosen.message)
	return next.GetResource(), nil
}

func adopt(w *write.Writer, r *store.Record, l *workerv1.Ledger, name string) error {
	if problem := admission.ExternalNameProblem(w.KindOf(r), name); problem != "" {
		return fault.New(fault.Invalid, "%s: the external name %s", r.ShortName(), problem)
	}
	// A generated password and the list of removed fields apply only to the external resource that Setpoint's own create
	// made.
	if !l.GetCreateUnresolved() {
		r.Removed, r.PreAdoptionValues, r.Retained, r.Rotation = nil, nil, nil, 0
		l.InputVersions, l.Location = nil, ""
		// For the same external resource the provider's state is kept, since it may hold values that cannot be observed.
		if name != l.GetExternalName() || len(w.KindOf(r).Traits().GetGeneratedSecrets()) > 0 {
			r.Sealed = nil
		}
	}
	l.ExternalName, l.Origin, l.Established = name, workerv1.Origin_ORIGIN_ADOPTED, true
	r.Adopt = true
	return nil
}

func recreate(w *write.Writer, r *store.Record, l *workerv1.Ledger) error {
	if w.KindOf(r).Traits().GetFoundBy() != providerv1.FoundBy_FOUND_BY_NAME {
		l.ExternalName = ""
		delete(r.Meta().GetAnnotations(), manifest.ExternalName)
	}
	l.Origin, l.IdempotencyKey, l.Restored = workerv1.Origin_ORIGIN_UNSPECIFIED, "", false
	r.Adopt = false
	// A person has checked that nothing exists under the name, so the create needs no further approval.
	r.Consent = &storev1.Consent{Effect: effect.Overwrite, Source: "resolve --create by " + w.Tx.Actor()}
	return nil
}

func rebind(w *write.Writer, r *store.Record, l *workerv1.Ledger) error {
	if r.HasExternal() {
		w.Warn(r, "LeftOnFormerTarget", fmt.Sprintf(
			"if %q still exists on the former target (%s), it stays there, and no resource manages it",
			l.GetExternalName(), l.GetTarget()))
	}
	l.FormerTarget = cmp.Or(l.GetTarget(), l.GetFormerTarget())
	l.Target = ""
	r.Rebinding = true
	return nil
}
