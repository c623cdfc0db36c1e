package control

import (
	"cmp"
	"context"
	"time"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/control/plan"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// planLabel is authenticated with a sealed plan, so that no other sealed value opens as a plan.
const planLabel = "plan"

// pendingWriteTimeout is how long a plan waits for a write in progress, such as a drift repair, that keeps it from
// observing an external resource.
const pendingWriteTimeout = 3 * time.Second

// Plan says what an Apply would change in external systems.
func (s *Service) Plan(ctx context.Context, c Caller, request *apiv1.PlanRequest) (*apiv1.PlanResponse, error) {
	if len(request.GetApply().GetSavedPlan()) > 0 {
		return nil, fault.New(fault.Invalid, "a saved plan cannot be planned; to check it, apply it with validate_only")
	}
	a, err := s.admit(ctx, c, identity.Plan, request.GetApply())
	if err != nil {
		return nil, err
	}
	p, err := s.plan(ctx, c, a)
	if err != nil {
		return nil, err
	}
	steps, err := s.noteUncomparedSteps(ctx, c, a, p.Steps)
	if err != nil {
		return nil, err
	}
	response := &apiv1.PlanResponse{Steps: visibleSteps(c, steps)}
	if request.GetSave() && p.Unknown() == nil {
		saved := &storev1.SavedPlan{Request: request.GetApply(), Preconditions: p.Preconditions, Epoch: s.Store.Epoch()}
		err = s.Store.View(ctx, store.Needs{}, func(tx *store.Tx) (err error) {
			response.SavedPlan, err = s.Pipeline.Keys.Seal(tx.SealKey(), planLabel, saved)
			return err
		})
	}
	return response, err
}

// visibleSteps omits the steps in namespaces that the caller may not read. For a kind that it may not read in its own
// namespaces, the step is shown without details, so that the caller is told of every loss.
func visibleSteps(c Caller, steps []*apiv1.PlanStep) (visible []*apiv1.PlanStep) {
	for _, step := range steps {
		switch r := step.GetResource(); {
		case c.May(identity.Read, key.New(r.GetKind(), r.GetNamespace(), r.GetName())):
			visible = append(visible, step)
		case c.MayIn(identity.Read, r.GetNamespace()):
			visible = append(visible, &apiv1.PlanStep{
				Resource: r, Owner: step.GetOwner(), Indirect: step.GetIndirect(),
				Outcome: step.GetOutcome(), Action: step.GetAction(), Reason: step.GetReason(),
				Destructive: step.GetDestructive(), Effect: step.GetEffect(), Fails: step.GetFails(),
				Message: "this token cannot see the details",
			})
		}
	}
	return visible
}

func (s *Service) plan(ctx context.Context, c Caller, a *admittedApply) (plan.Plan, error) {
	return s.planEdit(ctx, c, a.needs, func(tx *store.Tx) ([]*apiv1.Result, error) { return s.apply(c, tx, a) })
}

// planEdit makes an edit in a view, which holds no lock and stores nothing, and plans its results.
func (s *Service) planEdit(
	ctx context.Context, c Caller, needs store.Needs, change func(*store.Tx) ([]*apiv1.Result, error),
) (p plan.Plan, err error) {
	// A plan can take seconds and stores nothing, so a server that stops does not wait for it.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-s.Stopping:
			cancel(errStopping())
		case <-ctx.Done():
		}
	}()
	began := time.Now()
	makePlan := func(tx *store.Tx) error {
		results, err := change(tx)
		if err == nil {
			p, err = plan.Make(ctx, s.writer(c, tx), s.Workers, results)
		}
		return err
	}
	err = s.planning.run(ctx, func() error {
		return s.poll(ctx, func() (bool, error) {
			err := s.Store.View(ctx, needs, makePlan)
			return !p.Busy || time.Since(began) > pendingWriteTimeout, err
		})
	})
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return p, err
}

// applyPlan plans a saved plan's request again, and applies it if the result is the same.
func (s *Service) applyPlan(ctx context.Context, c Caller, request *apiv1.ApplyRequest) (*apiv1.ApplyResponse, error) {
	if len(request.GetResources()) > 0 || request.GetAdopt() || request.GetDeleteData() || request.GetSet() != nil ||
		len(request.GetPrivateStates()) > 0 {
		return nil, fault.New(fault.Invalid,
			"a saved plan fixes the resources and the options of its apply, so none may be given beside it")
	}
	var saved storev1.SavedPlan
	if err := s.Pipeline.Keys.Open(planLabel, request.GetSavedPlan(), &saved); err != nil {
		return refuse[*apiv1.ApplyResponse](ctx, s, c, request, fault.New(fault.Invalid,
			"the saved plan is damaged, or was made by another installation "+
				"or with a sealing key that has been dropped; plan again"))
	}
	if saved.GetEpoch() != s.Store.Epoch() {
		return refuse[*apiv1.ApplyResponse](ctx, s, c, request, fault.New(fault.Conflict,
			"the plan is stale: the store has been restored since it was made; nothing was applied, so plan again"))
	}
	var again plan.Plan
	a, refusal := s.admit(ctx, c, identity.Write(request.GetValidateOnly()), saved.GetRequest())
	if fault.Is(refusal, fault.PermissionDenied) {
		return nil, refusal
	}
	if refusal == nil {
		again, refusal = s.plan(ctx, c, a)
	}
	if refusal == nil {
		refusal = again.Check(saved.GetPreconditions())
		if refusal != nil && s.matchesUncompared(ctx, c, a, again, &saved) {
			refusal = nil
		}
	}
	op := store.Op{DryRun: request.GetValidateOnly()}
	for _, precondition := range saved.GetPreconditions() {
		op.Needs.Keys = append(op.Needs.Keys, precondition.GetKey())
	}
	// The refusal is returned inside mutate, because an earlier attempt of this request may be what made the plan stale.
	return mutate(ctx, s, c, request, op, func(tx *store.Tx) (*apiv1.ApplyResponse, error) {
		if err := cmp.Or(plan.CheckRecords(tx, saved.GetPreconditions()), refusal); err != nil {
			return nil, err
		}
		uncompared := a.uncompared(c, tx)
		results, err := s.apply(c, tx, a)
		if err != nil {
			return nil, err
		}
		noteUncomparedResults(results, uncompared...)
		return &apiv1.ApplyResponse{Results: results}, plan.CheckPruned(results, saved.GetPreconditions())
	})
}
