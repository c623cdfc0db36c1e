package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/admission/access"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/kinds/managed"
	"github.com/setpoint/setpoint/services/state/internal/kinds/providerconfig"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Resolve records a person's decision about a parked resource, and restarts its passes.
func (s *Service) Resolve(
	ctx context.Context, c Caller, request *apiv1.ResolveRequest,
) (*apiv1.ResolveResponse, error) {
	requested, err := s.findAuthorized(ctx, c, identity.Change, request.GetRef())
	if err != nil {
		return refuse[*apiv1.ResolveResponse](ctx, s, c, request, err)
	}
	chosen, err := resolutionOf(request)
	if err != nil {
		return nil, err
	}
	if request.GetExternalName() != "" {
		rules := access.Rules{Principal: c.Principal, Verb: identity.Change}
		violation := rules.Need(apiv1.Right_RIGHT_ADOPT, requested.key, "adopt what exists")
		if err := admission.Error(requested.key, violation); err != nil {
			return nil, err
		}
	}
	op := store.Op{Needs: store.Needs{Keys: []string{requested.key}}}
	var freed []*apiv1.Result
	run := func(tx *store.Tx) (*apiv1.ResolveResponse, error) {
		r := tx.Get(requested.key)
		if !requested.isVisible(r) {
			return nil, requested.notFound()
		}
		if err := admission.Error(requested.key, c.rules(tx).Modify(r)); err != nil {
			return nil, err
		}
		w := s.writer(c, tx)
		records := []*store.Record{r}
		what := key.Short(requested.key) + " is not"
		cause := consent.ForResource(c.cause(tx, consent.Other, chosen.action, request.GetDeleteData()), requested.key)
		if tx.KindOf(r).IsConfig() && request.GetRebind() {
			providerconfig.ForgetTarget(w, r)
			records = tx.Users([]string{requested.key}, store.Filter{})[requested.key]
			what = "no user of " + key.Short(requested.key) + " is"
		}
		records = chosen.affected(records)
		if len(records) == 0 {
			return nil, fault.New(fault.NotParked, "%s parked as %s, so there is nothing to resolve in that way",
				what, strings.Join(chosen.reasons, " or "))
		}
		var needs store.Needs
		for _, r := range records {
			needs.Work = append(needs.Work, work.PassOf(r.UID()))
			needs.Identities = append(needs.Identities, binding.Identities(r.KindName(), r.GetLedger())...)
		}
		tx.Load(needs)
		response := &apiv1.ResolveResponse{}
		freed = nil
		for _, r := range records {
			resource, err := chosen.apply(w, w.ByUID(r.UID()), consent.ToUser(cause, requested.key, r))
			if err != nil {
				return nil, err
			}
			freed = append(freed, &apiv1.Result{Resource: resource, Outcome: apiv1.Outcome_OUTCOME_CONFIGURED})
			if requested.caller.Sees(resource) {
				response.Resources = append(response.Resources, resource)
			}
		}
		return response, nil
	}
	if !request.GetPlan() {
		return mutate(ctx, s, c, request, op, run)
	}
	var response *apiv1.ResolveResponse
	p, err := s.planEdit(ctx, c, op.Needs, func(tx *store.Tx) (_ []*apiv1.Result, err error) {
		response, err = run(tx)
		return freed, err
	})
	if err != nil {
		return nil, err
	}
	// The view assigned versions, but stored nothing, so later changes will get the same ones.
	for _, r := range response.GetResources() {
		r.Metadata.ResourceVersion = ""
	}
	response.Steps = visibleSteps(requested.caller, p.Steps)
	return response, nil
}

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

// affected returns the records that are parked for one of the resolution's reasons. For a rebind it also returns those
// that are bound to the same target, since they would park at their next pass.
func (chosen resolution) affected(records []*store.Record) []*store.Record {
	parked := func(r *store.Record) bool { return slices.Contains(chosen.reasons, r.ParkedAs()) }
	former := map[string]bool{}
	for _, r := range records {
		if target := r.GetLedger().GetTarget(); target != "" && parked(r) && r.ParkedAs() == status.TargetChanged {
			former[target] = true
		}
	}
	return slices.DeleteFunc(records, func(r *store.Record) bool {
		l := r.GetLedger()
		idle := !r.GetPaused() && l.GetCall() == nil && !l.GetCreateUnresolved()
		return !parked(r) && (!former[l.GetTarget()] || !idle)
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
	ledger.Call, ledger.DoubtAbsenceUntil, ledger.Digest = nil, nil, nil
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
