package control

import (
	"context"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/limits"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/admission/access"
	"github.com/setpoint/setpoint/services/state/internal/control/plan"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// A plan or a dry run that said whether a Secret's value changes would confirm a guess at it. For a caller who may not
// reveal the Secret, the request is therefore made with the stored values, and the answer says that they may change.

const uncomparedNote = "its values may change; they are not compared, because this token may not reveal them"

// hidesValues reports whether m has values that must not be compared with the stored ones.
func hidesValues(c Caller, m *admission.Manifest) bool {
	return len(m.Values) > 0 && !access.MayReveal(c.Principal, m.Key)
}

// uncompared returns the keys of the Secrets in which the apply has a stored value replaced without a comparison. The
// transaction must be as it was before the apply.
func (a *admittedApply) uncompared(c Caller, tx *store.Tx) (keys []string) {
	for _, m := range a.manifests {
		if !hidesValues(c, m) {
			continue
		}
		for name := range tx.Get(m.Key).GetValueGenerations() {
			if _, given := m.Values[name]; given {
				keys = append(keys, m.Key)
				break
			}
		}
	}
	return keys
}

// hidesValues reports whether the patch sets values of the resource with the key k that must not be compared.
func (p patch) hidesValues(c Caller, k string) bool {
	return (p.merge["data"] != nil || p.merge["stringData"] != nil) && !access.MayReveal(c.Principal, k)
}

// noteUncomparedResults says of each result with one of the keys that its values may change.
func noteUncomparedResults(results []*apiv1.Result, keys ...string) {
	for _, result := range results {
		if slices.Contains(keys, key.Of(result.GetResource())) {
			result.Outcome = apiv1.Outcome_OUTCOME_CONFIGURED
			warn(result, uncomparedNote)
		}
	}
}

// noteUncomparedSteps returns a plan's steps, in which the Secrets that were not compared may change, and so may the
// managed resources that use them.
func (s *Service) noteUncomparedSteps(
	ctx context.Context, c Caller, a *admittedApply, steps []*apiv1.PlanStep,
) ([]*apiv1.PlanStep, error) {
	if !slices.ContainsFunc(a.manifests, func(m *admission.Manifest) bool { return hidesValues(c, m) }) {
		return steps, nil
	}
	var secrets []string
	var users map[string][]*store.Record
	err := s.Store.View(ctx, a.needs, func(tx *store.Tx) error {
		secrets = a.uncompared(c, tx)
		users = tx.Users(secrets, store.Filter{Live: true, Limit: limits.RequestResources})
		return nil
	})
	if err != nil {
		return nil, err
	}
	byKey := stepsByKey(steps)
	note := func(k, text string) *apiv1.PlanStep {
		step := byKey[k]
		if step == nil {
			step = &apiv1.PlanStep{
				Resource: key.Ref(k), Indirect: true,
				Outcome: apiv1.Outcome_OUTCOME_UNCHANGED, Action: apiv1.PlanAction_PLAN_ACTION_NONE,
			}
			byKey[k] = step
			steps = append(steps, step)
		}
		if step.GetMessage() != "" {
			step.Message += "; "
		}
		step.Message += text
		return step
	}
	for _, secret := range secrets {
		note(secret, uncomparedNote).Outcome = apiv1.Outcome_OUTCOME_CONFIGURED
		for _, user := range users[secret] {
			if !user.Bound() || byKey[user.Key()].GetOutcome() == apiv1.Outcome_OUTCOME_PRUNED {
				continue
			}
			step := note(user.Key(), "it may change with the values of "+key.Short(secret))
			if step.GetAction() == apiv1.PlanAction_PLAN_ACTION_NONE {
				step.Action = apiv1.PlanAction_PLAN_ACTION_UPDATE
			}
		}
	}
	return steps, nil
}

func stepsByKey(steps []*apiv1.PlanStep) map[string]*apiv1.PlanStep {
	byKey := make(map[string]*apiv1.PlanStep, len(steps))
	for _, step := range steps {
		byKey[keyOfRef(step.GetResource())] = step
	}
	return byKey
}

// matchesUncompared reports whether a saved plan that differs from the actual one was made without comparing Secrets,
// and still holds. It does not if their new values would destroy anything that it did not show.
func (s *Service) matchesUncompared(
	ctx context.Context, c Caller, a *admittedApply, actual plan.Plan, saved *storev1.SavedPlan,
) bool {
	compared := func(m *admission.Manifest) bool { return len(m.Values) > 0 && !hidesValues(c, m) }
	if actual.Unknown() != nil || !actual.BuildsSecrets && !slices.ContainsFunc(a.manifests, compared) {
		return false
	}
	p, err := s.plan(ctx, c.asPlanner(), a)
	if err != nil || p.Check(saved.GetPreconditions()) != nil {
		return false
	}
	shown := stepsByKey(p.Steps)
	return !slices.ContainsFunc(actual.Steps, func(step *apiv1.PlanStep) bool {
		before := shown[keyOfRef(step.GetResource())]
		return step.GetDestructive() && (!before.GetDestructive() || before.GetEffect() != step.GetEffect())
	})
}

// asPlanner returns the caller with a planner's role, and all else the same, wherever it is an admin or an editor.
func (c Caller) asPlanner() Caller {
	var grants []identity.Grant
	for _, g := range c.As(identity.Admin, identity.Editor).Grants {
		if g.Role == identity.Admin {
			g.Namespaces = []string{identity.Everywhere}
			g.Rights = nil
			for right := range apiv1.Right_name {
				g.Rights = append(g.Rights, apiv1.Right(right))
			}
		}
		g.Role = identity.Planner
		grants = append(grants, g)
	}
	c.Grants = grants
	return c
}
