package control

import (
	"context"
	"fmt"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/diff"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/redact"
	"github.com/setpoint/setpoint/services/state/internal/model/spelling"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// ListHistory returns a resource's recent generations.
func (s *Service) ListHistory(
	ctx context.Context, c Caller, request *apiv1.ListHistoryRequest,
) (*apiv1.ListHistoryResponse, error) {
	response := &apiv1.ListHistoryResponse{}
	return response, s.view(ctx, c, request.GetRef(), func(tx *store.Tx, r *store.Record) error {
		var previous *storev1.Generation
		var previousSpec map[string]any
		for _, g := range tx.History(r) {
			spec, err := jsondoc.ParseObject(spelling.ShowSpec(g.GetSpec()))
			if err != nil {
				return err
			}
			by := g.GetAuthorship()
			shown := &apiv1.Generation{
				Generation: g.GetGeneration(), Time: by.GetTime(), Actor: by.GetActor(), Cause: by.GetCause(), Spec: g.GetSpec(),
			}
			if previous != nil {
				shown.Changes = append(diff.Manifests(tx.KindOf(r).SpecPath(), previousSpec, spec),
					diff.Values(previous.GetValueGenerations(), g.GetValueGenerations())...)
			}
			shown.Spec = spelling.ShowSpec(redact.Spec(tx.KindOf(r), shown.GetSpec()))
			redact.Changes(tx.KindOf(r), shown.GetChanges())
			response.Generations = append(response.Generations, shown)
			previous, previousSpec = g, spec
		}
		return nil
	})
}

// Rollback makes an earlier spec the next generation. It is refused for the same reasons as any edit. The earlier
// spec's deletionPolicy does not count as consent.
func (s *Service) Rollback(
	ctx context.Context, c Caller, request *apiv1.RollbackRequest,
) (*apiv1.RollbackResponse, error) {
	verb := identity.Write(request.GetValidateOnly() || request.GetPlan())
	requested, err := s.findAuthorized(ctx, c, verb, request.GetRef())
	if err != nil {
		return refuse[*apiv1.RollbackResponse](ctx, s, c, request, err)
	}
	op := store.Op{Needs: store.Needs{Keys: []string{requested.key}}, DryRun: request.GetValidateOnly()}
	run := func(tx *store.Tx) (*apiv1.RollbackResponse, error) {
		live := tx.Get(requested.key)
		switch {
		case !requested.isVisible(live):
			return nil, requested.notFound()
		case live.Deleting():
			return nil, fault.New(fault.BeingDeleted,
				"%s is being deleted; to cancel that, use setpoint delete --cancel", key.Short(requested.key))
		case tx.KindOf(live).Name == catalog.Secret:
			return nil, fault.New(fault.Invalid,
				"%s: a Secret's earlier values are not kept; apply the ones that it should have", key.Short(requested.key))
		}
		earlier, err := pickGeneration(tx, live, request.GetGeneration())
		if err != nil {
			return nil, err
		}
		cause := c.editCause(tx, consent.Other, fmt.Sprint("rollback to ", earlier.GetGeneration()), request.GetDeleteData())
		wanted, applied := write.WithSpec(live, earlier.GetSpec()), write.LastApplied(live)
		// The last applied spec is restored too, so the next apply merges as if it followed that generation.
		applied.Spec = earlier.GetAppliedSpec()
		e := s.newEditor(c, tx, 1, cause)
		m, violations, err := e.CheckEdited(tx.KindOf(live), wanted)
		if err != nil {
			return nil, err
		}
		if !e.Refuse(0, requested.key, violations...) {
			ed := write.Edit{Live: live, Wanted: m, Applied: applied, PausedByCommand: live.GetPausedByCommand()}
			if err := e.Save(0, ed); err != nil {
				return nil, err
			}
		}
		results, err := e.Finish()
		if err != nil {
			return nil, err
		}
		return &apiv1.RollbackResponse{Result: results[0], Generation: earlier.GetGeneration()}, nil
	}
	var response *apiv1.RollbackResponse
	change := func(tx *store.Tx) (_ []*apiv1.Result, err error) {
		response, err = run(tx)
		return []*apiv1.Result{response.GetResult()}, err
	}
	if !request.GetPlan() {
		answer, err := mutate(ctx, s, c, request, op, run)
		if err == nil && op.DryRun {
			s.warnOfLosses(ctx, c, op.Needs, change, []*apiv1.Result{answer.GetResult()})
		}
		return answer, err
	}
	p, err := s.planEdit(ctx, c, op.Needs, change)
	if err != nil {
		return nil, err
	}
	// The view assigned a version, but stored nothing, so a later change will get the same one.
	response.Result.Resource.Metadata.ResourceVersion = ""
	response.Steps = visibleSteps(c, p.Steps)
	return response, nil
}

// pickGeneration returns the generation that was asked for. Zero asks for the latest one with a different spec.
func pickGeneration(tx *store.Tx, r *store.Record, asked int64) (*storev1.Generation, error) {
	history := tx.History(r)
	for _, g := range slices.Backward(history) {
		if g.GetGeneration() == asked || asked == 0 && g.GetSpec() != r.Declared() {
			return g, nil
		}
	}
	name := r.ShortName()
	if asked == 0 {
		return nil, fault.New(fault.Invalid, "%s has had no other spec, so there is nothing to roll back to", name)
	}
	return nil, fault.New(fault.Invalid, "%s has no generation %d; those from %d to %d are kept",
		name, asked, history[0].GetGeneration(), r.Generation())
}
