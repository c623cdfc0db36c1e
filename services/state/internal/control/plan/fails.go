package plan

import (
	"cmp"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// fails reports whether the apply would fail at a node. The node's step must be filled in.
func (p *planner) fails(n *node) bool {
	step := n.step
	switch {
	case step.GetAction() != apiv1.PlanAction_PLAN_ACTION_BLOCKED, step.GetReason() == status.ReconcilePaused:
		return false
	case step.GetIndirect() && step.GetOwner() == nil && !n.before.Ready() && !n.before.GetUpstream().GetPending():
		return false // It was failing before, and a wait for this apply would not include it.
	case step.GetReason() == status.WaitingForDependency:
		return slices.ContainsFunc(p.tx.Get(n.key).ReferenceKeys(), p.waitCannotEnd)
	default:
		return true
	}
}

// waitCannotEnd reports whether the resource with a key would never become Ready, for a reason other than a pause.
func (p *planner) waitCannotEnd(k string) bool {
	if n := cmp.Or(p.nodes[k], p.writers[k]); n != nil {
		return n.step.GetFails()
	}
	failing, known := p.failing[k]
	if r := p.tx.Get(k); !known && r != nil && !r.Ready() {
		p.failing[k] = false // This stops the recursion in a cycle.
		h := health.Of(r.GetResource())
		failing = h == health.Failing || h == health.Converging && slices.ContainsFunc(r.ReferenceKeys(), p.waitCannotEnd)
		p.failing[k] = failing
	}
	return failing
}
