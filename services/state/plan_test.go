package state_test

import (
	"testing"

	"golang.org/x/sync/errgroup"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func TestPlanObservesAgainAfterAWriteInProgress(t *testing.T) {
	p := newControlPlane(t)
	c := p.forceClaim(p.makeReady(widget("a", `{}`)))
	repairing := ledgerFor("a")
	repairing.Call = &workerv1.Call{Verb: workerv1.Verb_VERB_UPDATE, OperationId: "repair"}
	equal(t, "verdict", p.mark(c, repairing).GetVerdict(), accepted)
	stream, err := p.work.Attend(p.ctx)
	check(t, err)

	var planned *apiv1.PlanResponse
	var planning errgroup.Group
	planning.Go(func() (err error) {
		apply := &apiv1.ApplyRequest{Resources: []*apiv1.Resource{widget("a", `{}`)}}
		planned, err = p.api.Plan(p.ctx, &apiv1.PlanRequest{Apply: apply})
		return err
	})
	for _, action := range []apiv1.PlanAction{apiv1.PlanAction_PLAN_ACTION_UNKNOWN, apiv1.PlanAction_PLAN_ACTION_NONE} {
		asked, err := stream.Recv()
		check(t, err)
		p.report(c, converged(c))
		answer := &workerv1.Answer{Id: asked.GetQuery().GetId(), Previews: []*workerv1.Preview{{Action: action}}}
		check(t, stream.Send(&workerv1.AttendRequest{Answer: answer}))
	}
	check(t, planning.Wait())
	equal(t, "action", planned.GetSteps()[0].GetAction(), apiv1.PlanAction_PLAN_ACTION_NONE)
}
