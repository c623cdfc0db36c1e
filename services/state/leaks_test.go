package state_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func TestARestoreSuspendsEveryStoredTokenUntilItIsReinstated(t *testing.T) {
	p := newControlPlane(t)
	tokens := map[string]string{}
	for _, name := range []string{"kept", "leaked"} {
		tokens[name] = p.issueToken(&apiv1.Token{Name: name, Role: apiv1.Role_ROLE_ADMIN})
	}
	p.stop()
	p.restore()
	p = start(t, p.config)
	call := func(name string) error {
		_, err := p.withToken(tokens[name]).api.GetCaller(p.ctx, &apiv1.GetCallerRequest{})
		return err
	}
	refused(t, call("kept"), "UNAUTHENTICATED", "suspended", "setpoint token reinstate kept")

	_, err := p.api.ReinstateToken(p.ctx, &apiv1.ReinstateTokenRequest{Name: "kept"})
	check(t, err)
	check(t, call("kept"))
	refused(t, call("leaked"), "UNAUTHENTICATED", "suspended")

	_, err = p.api.RevokeToken(p.ctx, &apiv1.RevokeTokenRequest{Name: "leaked"})
	check(t, err)
	_, err = p.api.ReinstateToken(p.ctx, &apiv1.ReinstateTokenRequest{Name: "leaked"})
	refused(t, err, "INVALID", "revoked")
	refused(t, call("leaked"), "UNAUTHENTICATED", "revoked")
}

func TestAPlannerCannotConfirmASecretsValue(t *testing.T) {
	p := newControlPlane(t)
	withPIN := func(pin string) *apiv1.Resource { return ours(secret("login", map[string]string{"pin": pin})) }
	request := func(pin string) *apiv1.ApplyRequest {
		return &apiv1.ApplyRequest{Resources: []*apiv1.Resource{withPIN(pin)}}
	}
	p.apply(withPIN("right"))
	planner, editor := p.as(apiv1.Role_ROLE_PLANNER), p.as(apiv1.Role_ROLE_EDITOR)
	plan := func(as *controlPlane, pin string) *apiv1.PlanResponse {
		planned, err := as.api.Plan(p.ctx, &apiv1.PlanRequest{Apply: request(pin), Save: true})
		check(t, err)
		return planned
	}
	equal(t, "for an editor", plan(editor, "right").GetSteps()[0].GetOutcome(), apiv1.Outcome_OUTCOME_UNCHANGED)

	// A planner's saved plan can be applied, and stores the given value.
	_, err := editor.api.Apply(p.ctx, &apiv1.ApplyRequest{SavedPlan: plan(planner, "newer").GetSavedPlan()})
	check(t, err)
	equal(t, "after the apply", plan(editor, "newer").GetSteps()[0].GetOutcome(), apiv1.Outcome_OUTCOME_UNCHANGED)

	p.makeReady(ours(widget("user", `{"password":{"$from":"secret/login","key":"pin"}}`)))
	answers := func(pin string) []string {
		dryRun := request(pin)
		dryRun.ValidateOnly = true
		applied, err := planner.api.Apply(p.ctx, dryRun)
		check(t, err)
		patched, err := planner.api.Patch(p.ctx, &apiv1.PatchRequest{
			Ref: manifest.Ref(withPIN("")), Patch: `{"stringData":{"pin":"` + pin + `"}}`, ValidateOnly: true,
		})
		check(t, err)
		return []string{fmt.Sprint(applied), fmt.Sprint(patched), fmt.Sprint(plan(planner, pin).GetSteps())}
	}
	correct := answers("newer")
	for i, answer := range answers("wrong") {
		equal(t, "the answer to a wrong guess", answer, correct[i])
		mentions(t, answer, "OUTCOME_CONFIGURED", "its values may change")
	}
	mentions(t, correct[2], "PLAN_ACTION_UPDATE", "it may change with the values of secret/login")
}

func TestAPlannersGuessInANewSecretReachesNoProvider(t *testing.T) {
	p := newControlPlane(t)
	user := func(name string) *apiv1.Resource {
		return ours(widget("user", `{"password":{"$from":"secret/`+name+`","key":"pin"}}`))
	}
	p.apply(ours(secret("login", map[string]string{"pin": "right"})))
	p.makeReady(user("login"))
	stream, err := p.work.Attend(p.ctx)
	check(t, err)
	for role, sent := range map[apiv1.Role]bool{apiv1.Role_ROLE_PLANNER: false, apiv1.Role_ROLE_EDITOR: true} {
		caller := p.as(role)
		resources := []*apiv1.Resource{ours(secret("new", map[string]string{"pin": "guessed"})), user("new")}
		var planning errgroup.Group
		planning.Go(func() error {
			_, err := caller.api.Plan(p.ctx, &apiv1.PlanRequest{Apply: &apiv1.ApplyRequest{Resources: resources}})
			return err
		})
		asked, err := stream.Recv()
		check(t, err)
		equal(t, fmt.Sprint("sent for ", role), strings.Contains(fmt.Sprint(asked), "guessed"), sent)
		previews := []*workerv1.Preview{{Action: apiv1.PlanAction_PLAN_ACTION_NONE}}
		answer := &workerv1.Answer{Id: asked.GetQuery().GetId(), Previews: previews}
		check(t, stream.Send(&workerv1.AttendRequest{Answer: answer}))
		check(t, planning.Wait())
	}
}

func TestAPlannersGuessInAJoinReachesNoProvider(t *testing.T) {
	p := newControlPlane(t)
	user := func(text string) []*apiv1.Resource {
		join := `{"$join":["` + text + `",{"$from":"secret/login","key":"port"}]}`
		return []*apiv1.Resource{ours(widget("user", `{"password":`+join+`}`))}
	}
	p.apply(ours(secret("login", map[string]string{"port": "5432"})))
	p.makeReady(user("stored")[0])
	stream, err := p.work.Attend(p.ctx)
	check(t, err)
	// asks makes a request, answers its queries, and returns the first.
	asks := func(queries int, request func() error) (first string) {
		var running errgroup.Group
		running.Go(request)
		for range queries {
			asked, err := stream.Recv()
			check(t, err)
			first = cmp.Or(first, fmt.Sprint(asked))
			previews := []*workerv1.Preview{{Action: apiv1.PlanAction_PLAN_ACTION_NONE}}
			answer := &workerv1.Answer{Id: asked.GetQuery().GetId(), Previews: previews}
			check(t, stream.Send(&workerv1.AttendRequest{Answer: answer}))
		}
		check(t, running.Wait())
		return first
	}
	planner := p.as(apiv1.Role_ROLE_PLANNER)
	var planned *apiv1.PlanResponse
	for _, text := range []string{"stored", "guessed"} {
		asked := asks(1, func() (err error) {
			request := &apiv1.PlanRequest{Apply: &apiv1.ApplyRequest{Resources: user(text)}, Save: true}
			planned, err = planner.api.Plan(p.ctx, request)
			return err
		})
		equal(t, "whether it sends what is "+text, strings.Contains(asked, text+"5432"), text == "stored")
	}
	mentions(t, asks(2, func() error {
		_, err := p.api.Apply(p.ctx, &apiv1.ApplyRequest{SavedPlan: planned.GetSavedPlan()})
		return err
	}), "guessed5432")
}

func TestAPlannersSavedPlanDestroysNothingThatItDidNotShow(t *testing.T) {
	p := newControlPlane(t)
	withPIN := func(pin string) *apiv1.Resource { return ours(secret("login", map[string]string{"pin": pin})) }
	p.apply(withPIN("old"))
	p.makeReady(ours(widget("user", `{"password":{"$from":"secret/login","key":"pin"}}`)))
	apply := &apiv1.ApplyRequest{Resources: []*apiv1.Resource{withPIN("new")}, DeleteData: true}
	planned, err := p.as(apiv1.Role_ROLE_PLANNER).api.Plan(p.ctx, &apiv1.PlanRequest{Apply: apply, Save: true})
	check(t, err)
	stream, err := p.work.Attend(p.ctx)
	check(t, err)

	applyWhenUserGets := func(effect apiv1.Effect) error {
		var applying errgroup.Group
		applying.Go(func() error {
			_, err := p.api.Apply(p.ctx, &apiv1.ApplyRequest{SavedPlan: planned.GetSavedPlan()})
			return err
		})
		asked, err := stream.Recv()
		check(t, err)
		preview := &workerv1.Preview{Action: apiv1.PlanAction_PLAN_ACTION_UPDATE, Intent: &workerv1.Intent{Effect: effect}}
		answer := &workerv1.Answer{Id: asked.GetQuery().GetId(), Previews: []*workerv1.Preview{preview}}
		check(t, stream.Send(&workerv1.AttendRequest{Answer: answer}))
		return applying.Wait()
	}
	refused(t, applyWhenUserGets(apiv1.Effect_EFFECT_TRIM), "CONFLICT", "stale")
	check(t, applyWhenUserGets(apiv1.Effect_EFFECT_UPDATE))
}

func TestANodeCannotAddLabelsOnceItHasJoined(t *testing.T) {
	p := newControlPlane(t)
	agent := workerv1.NewNodeServiceClient(p.dial(p.issueToken(&apiv1.Token{Role: apiv1.Role_ROLE_NODE, Node: "one"})))
	renew := func(labels map[string]string) error {
		_, err := agent.RenewNode(p.ctx, &workerv1.RenewNodeRequest{
			Name: "one", Agent: "a", Lease: durationpb.New(time.Hour), Labels: labels,
		})
		return err
	}
	one := &apiv1.Resource{ApiVersion: "v1", Kind: "Node", Metadata: &apiv1.Metadata{Name: "one"}}
	check(t, renew(map[string]string{"tier": "edge"}))

	refused(t, renew(map[string]string{"tier": "vault"}), denied, "setpoint label node/one tier=vault")
	refused(t, renew(map[string]string{"tier": "edge", "disk": "ssd"}), denied, "disk=ssd")
	equal(t, "its tier", p.get(one).GetMetadata().GetLabels()["tier"], "edge")

	p.patch(one, `{"metadata":{"labels":{"disk":"ssd"}}}`)
	check(t, renew(map[string]string{"disk": "ssd"}))
	equal(t, "the label that it gave up", p.get(one).GetMetadata().GetLabels()["tier"], "")
}
