package plan

import (
	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/holds"
	"github.com/setpoint/setpoint/services/state/internal/rules/policies"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// authorize runs the checks that the step's Mark would run. The deletes that it counts stay counted in the view,
// so a plan holds as many deletes as the apply would.
func (p *planner) authorize(s *managedNode) error {
	if s.intent == nil {
		return nil
	}
	r := s.record.Clone()
	// The pass would first record the adoption, which makes the resource protected.
	if s.step.GetAdopts() {
		r.Ledger = &workerv1.Ledger{Origin: workerv1.Origin_ORIGIN_ADOPTED}
	}
	p.inheritCauses(s, r)
	s.step.Effect, s.step.Loss = s.intent.GetEffect(), s.intent.GetLoss()
	s.step.Destructive = effect.Destructive(s.intent, s.kind.Traits(), r.GetLedger())
	s.intent.Referenced, s.intent.ChangedPaths = s.m.GetReferenced(), nil
	if action := s.step.GetAction(); action != apiv1.PlanAction_PLAN_ACTION_CREATE && !s.pruned() {
		for _, c := range s.step.GetChanges() {
			s.intent.ChangedPaths = append(s.intent.ChangedPaths, c.GetPath())
		}
	}
	decision, err := p.w.Authorize(r, s.intent, s.m)
	s.step.Verdicts = policies.Union(s.step.GetVerdicts(), decision.Verdicts)
	if decision.Denial() != "" {
		s.step.Action, s.step.Reason = apiv1.PlanAction_PLAN_ACTION_BLOCKED, status.PolicyDenied
		s.step.Destructive, s.step.Loss = false, ""
		s.note("the " + effect.Name(s.intent.GetEffect()) + " would not be made")
	} else if hold := decision.Hold; hold != nil {
		s.step.Reason = status.AwaitingApproval
		s.step.Loss = hold.GetIntent().GetLoss()
		s.note(holds.Forecast(hold))
	}
	return err
}

// addWarnings gives a node's step the warnings of the policies' rules on objects.
func (p *planner) addWarnings(n *node) (err error) {
	if r := p.tx.Get(n.key); r != nil && !n.pruned() {
		n.step.Verdicts, err = p.w.PolicyWarnings(n.before, r)
	}
	return err
}

// inheritCauses gives r the causes of the changes that will affect it through values that are not known yet.
func (p *planner) inheritCauses(s *managedNode, r *store.Record) {
	for _, k := range r.ReferenceKeys() {
		var fields []string
		for field, from := range s.unknown.Fields {
			if from == key.Short(k) {
				fields = append(fields, field)
			}
		}
		if used := p.tx.Get(k); len(fields) > 0 && used != nil && !consent.Changed(r, fields) {
			consent.NoteFields(r, fields, consent.ToUser(consent.Outgoing(used), k, r))
		}
	}
}

// intendReplace makes the step a replacement, because of a path whose value is not known yet.
func (s *managedNode) intendReplace(path string) {
	if s.m.GetOrphan() {
		s.intent = &workerv1.Intent{Effect: effect.Create}
		return
	}
	if s.intent.GetEffect() != effect.Replace {
		s.intent = &workerv1.Intent{Effect: effect.Replace, Id: effect.ID(effect.Replace, nil), Loss: s.loss()}
	}
	s.intent.Paths = append(s.intent.Paths, path)
}

func (s *managedNode) loss() string { return effect.Loss(s.kind.Traits(), s.record.GetLedger()) }
