package state_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func TestRepeatedApplyGetsTheFirstAnswerAndUndoesNothing(t *testing.T) {
	p := newControlPlane(t)
	request := &apiv1.ApplyRequest{RequestId: "one", Resources: []*apiv1.Resource{widget("a", `{"size":1}`)}}
	first, err := p.api.Apply(p.ctx, request)
	check(t, err)
	later := p.put(widget("a", `{"size":2}`))

	again, err := p.replica().api.Apply(p.ctx, request)
	check(t, err)
	equal(t, "answer", again, first)
	equal(t, "resource", p.get(later), later)
}

func TestRepeatedDeleteKeepsANewResourceOfTheSameName(t *testing.T) {
	p := newControlPlane(t)
	request := deletion(p.put(widget("a", `{}`)))
	request.RequestId = "one"
	first, err := p.api.Delete(p.ctx, request)
	check(t, err)
	sameName := p.put(widget("a", `{}`))

	again, err := p.api.Delete(p.ctx, request)
	check(t, err)
	equal(t, "answer", again, first)
	equal(t, "the new resource of that name", p.get(sameName), sameName)
}

func TestRepeatedDeleteGetsTheFirstAnswerAfterItsKindHasGone(t *testing.T) {
	p := newControlPlane(t)
	request := deletion(p.put(widget("a", `{}`)), provider("toys"))
	request.RequestId = "one"
	first, err := p.api.Delete(p.ctx, request)
	check(t, err)
	again, err := p.api.Delete(p.ctx, request)
	check(t, err)
	equal(t, "answer", again, first)
}

func TestRetriedApplyGetsTheFirstAnswerAfterItsKindHasGone(t *testing.T) {
	p := newControlPlane(t)
	request := &apiv1.ApplyRequest{Resources: []*apiv1.Resource{widget("a", `{}`)}, RequestId: "one"}
	first, err := p.api.Apply(p.ctx, request)
	check(t, err)
	_, err = p.api.Delete(p.ctx, deletion(first.GetResults()[0].GetResource(), provider("toys")))
	check(t, err)
	mentions(t, fmt.Sprint(p.tryApply(widget("a", `{}`))), "Widget")

	again, err := p.api.Apply(metadata.AppendToOutgoingContext(p.ctx, "setpoint-retry", "true"), request)
	check(t, err)
	equal(t, "answer", again, first)
}

func TestRepeatedMoveGetsTheFirstAnswerAfterItsKindHasGone(t *testing.T) {
	p := newControlPlane(t)
	request := &apiv1.MoveRequest{Ref: manifest.Ref(p.put(widget("a", `{}`))), Name: "b", RequestId: "one"}
	first, err := p.api.Move(p.ctx, request)
	check(t, err)
	_, err = p.api.Delete(p.ctx, deletion(first.GetResource(), provider("toys")))
	check(t, err)
	again, err := p.api.Move(p.ctx, request)
	check(t, err)
	equal(t, "answer", again, first)
}

func TestRequestIDCannotBeReusedForAnotherRequest(t *testing.T) {
	p := newControlPlane(t)
	apply := func(name string, validateOnly bool) error {
		_, err := p.api.Apply(p.ctx, &apiv1.ApplyRequest{
			RequestId: "one", ValidateOnly: validateOnly, Resources: []*apiv1.Resource{widget(name, `{}`)},
		})
		return err
	}
	check(t, apply("a", true))
	check(t, apply("a", false))
	refused(t, apply("b", false), "INVALID", "request_id")
	equal(t, "a exists", p.exists(widget("a", `{}`)), true)
	equal(t, "b exists", p.exists(widget("b", `{}`)), false)
}

func TestRequestOverALimitGetsAnErrorThatNamesTheLimit(t *testing.T) {
	p := newControlPlane(t)
	head := p.head()
	sized := func(bytes int) *apiv1.Resource { return widget("a", `{"color":"`+strings.Repeat("x", bytes)+`"}`) }
	// The spec and forProvider count as two levels.
	nested := func(levels int) *apiv1.Resource {
		return widget("a", `{"free":`+strings.Repeat("[", levels-2)+strings.Repeat("]", levels-2)+`}`)
	}
	many := slices.Repeat([]*apiv1.Resource{widget("a", `{}`)}, 10_001)

	refused(t, p.tryApply(sized(1<<20)), "LIMIT_EXCEEDED", "1 MiB")
	refused(t, p.tryApply(slices.Repeat([]*apiv1.Resource{sized(1_000_000)}, 34)...), "LIMIT_EXCEEDED", "32 MiB")
	refused(t, p.tryApply(many...), "LIMIT_EXCEEDED", "10,000")
	refused(t, p.tryDelete(many...), "LIMIT_EXCEEDED", "10,000")
	refused(t, p.tryApply(), "INVALID")
	_, err := p.api.List(p.ctx, &apiv1.ListRequest{PageSize: 1001})
	refused(t, err, "LIMIT_EXCEEDED", "1,000")
	_, err = p.api.ListEvents(p.ctx, &apiv1.ListEventsRequest{PageSize: 1001})
	refused(t, err, "LIMIT_EXCEEDED", "1,000")
	_, err = p.api.Apply(p.ctx, &apiv1.ApplyRequest{RequestId: strings.Repeat("x", 129), Resources: many[:1]})
	mentions(t, fmt.Sprint(err), "InvalidArgument", "128")
	mentions(t, fmt.Sprint(p.tryApply(nested(65))), "InvalidArgument", "64 levels")
	equal(t, "head", p.head(), head)

	p.patch(p.put(nested(64)), `{"metadata":{"labels":{"a":"b"}}}`)
	large := p.put(sized(600_000))
	growth := `{"spec":{"forProvider":{"free":"` + strings.Repeat("y", 600_000) + `"}}}`
	refused(t, p.tryPatch(large, growth), "LIMIT_EXCEEDED", "1 MiB")
}

func TestApplyOfASavedPlanIsSafeToRepeat(t *testing.T) {
	p := newControlPlane(t)
	apply := &apiv1.ApplyRequest{Resources: []*apiv1.Resource{secret("s", map[string]string{"k": "v"})}}
	planned, err := p.api.Plan(p.ctx, &apiv1.PlanRequest{Save: true, Apply: apply})
	check(t, err)
	for range 2 {
		response, err := p.api.Apply(p.ctx, &apiv1.ApplyRequest{SavedPlan: planned.GetSavedPlan(), RequestId: "once"})
		check(t, err)
		equal(t, "outcome", response.GetResults()[0].GetOutcome(), created)
	}
	_, err = p.api.Apply(p.ctx, &apiv1.ApplyRequest{SavedPlan: planned.GetSavedPlan(), RequestId: "again"})
	refused(t, err, "CONFLICT", "secret/s")
	_, err = p.api.Apply(p.ctx, &apiv1.ApplyRequest{SavedPlan: planned.GetSavedPlan()[:len(planned.GetSavedPlan())-1]})
	refused(t, err, "INVALID", "damaged")

	apply = &apiv1.ApplyRequest{Resources: []*apiv1.Resource{widget("a", `{}`)}}
	_, err = p.api.Plan(p.ctx, &apiv1.PlanRequest{Apply: apply})
	refused(t, err, "UNAVAILABLE", "no worker")
}

func TestAnswerToARetryIsFinalEvenIfTheFirstAttemptArrivesLater(t *testing.T) {
	p := newControlPlane(t)
	retrying := metadata.AppendToOutgoingContext(p.ctx, "setpoint-retry", "true")
	s := secret("s", map[string]string{"k": "mine"})
	remove := deletion(s)
	apply := &apiv1.ApplyRequest{Resources: []*apiv1.Resource{s}, RequestId: "apply"}
	remove.RequestId = "delete"
	_, err := p.api.Delete(retrying, remove)
	refused(t, err, "NOT_FOUND")
	p.put(s)
	response, err := p.api.Apply(retrying, apply)
	check(t, err)
	equal(t, "outcome", response.GetResults()[0].GetOutcome(), unchanged)

	p.put(secret("s", map[string]string{"k": "another's"}))
	_, err = p.api.Delete(p.ctx, remove)
	refused(t, err, "NOT_FOUND", "secret/s")
	_, err = p.api.Apply(p.ctx, apply)
	check(t, err)
	equal(t, "values", p.get(s).GetStringData(), map[string]string{"k": "another's"})
}

func TestAStoredAnswerDoesNotRepeatWhatTheChangeLogHas(t *testing.T) {
	p := newControlPlane(t)
	unchanged := p.put(widget("unchanged", "{}"))
	var noise strings.Builder
	for range 1000 {
		noise.WriteString(rand.Text())
	}
	request := &apiv1.ApplyRequest{RequestId: "one", Resources: []*apiv1.Resource{
		widget("large", `{"color":"`+noise.String()+`"}`), widget("unchanged", "{}"),
	}}
	first, err := p.api.Apply(p.ctx, request)
	check(t, err)
	equal(t, "the stored answer is small", p.count(`SELECT max(length(response)) FROM requests`) < 1000, true)
	p.put(widget("large", "{}"))
	p.patch(unchanged, `{"spec":{"forProvider":{"size":2}}}`)
	again, err := p.replica().api.Apply(p.ctx, request)
	check(t, err)
	equal(t, "a repeat gets the same answer", proto.Equal(first, again), true)
}
