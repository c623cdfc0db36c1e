package console_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/health"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// approveForm returns what the first Approve button of a page sends.
func (a answer) approveForm() url.Values {
	a.t.Helper()
	form := url.Values{}
	for _, field := range []string{"csrf", "uid", "step", "back"} {
		form.Set(field, a.find(`(?s)/approve">.*?name="`+field+`" value="([^"]+)"`))
	}
	return form
}

func TestAnEditorApprovesTheStepThatWasShown(t *testing.T) {
	p := newPlane(t)
	orders := p.fullStream()
	v := p.signedIn(p.token(apiv1.Role_ROLE_EDITOR, "default"))
	path := pathOf(stream(0))
	v.get("/approvals").says("Nothing is held for approval")
	v.get("/").says("Held for approval 0")
	until := v.follow("/approvals")

	p.apply(stream(90))
	until("the step shows", showing("10 of 100 messages"))
	v.get("/").says("Held for approval 1")
	for _, page := range pagesOf(stream(0))[2:] {
		v.get(page).says("stream/orders needs consent", "10 of 100 messages", "Approve")
	}
	shown := v.get("/approvals").says("trim stream/orders", "10 of 100 messages", "by admin").approveForm()

	// The page is out of date once the step has changed.
	p.apply(stream(20))
	p.awaitHold(stream(0))
	v.post(path+"/approve", shown).is(http.StatusConflict)
	shown.Del("step")
	v.post(path+"/approve", shown).is(http.StatusBadRequest)
	p.awaitHold(stream(0))
	orders.holds(100)

	shown = v.get("/approvals").says("80 of 100 messages").approveForm()
	v.post(path+"/approve", shown).leadsTo("/approvals")
	v.get("/approvals").says("Approved the trim of stream/orders.")
	until("the step has gone", showing("Nothing is held for approval"))
	p.await(stream(0), health.Ready)
	orders.holds(20)
	v.post(path+"/approve", shown).is(http.StatusConflict)
}

func TestNeitherAViewerNorAForgeryCanApprove(t *testing.T) {
	p := newPlane(t)
	orders := p.fullStream()
	p.apply(stream(90))
	p.awaitHold(stream(0))
	admin := p.signedIn(adminToken)
	viewer := p.signedIn(p.token(apiv1.Role_ROLE_VIEWER, "default"))
	action := pathOf(stream(0)) + "/approve"
	form := admin.get("/approvals").approveForm()

	for _, page := range []string{"/approvals", pathOf(stream(0))} {
		viewer.get(page).says("10 of 100 messages", "Your token cannot approve this").lacks(`/approve"`)
	}
	outsider := p.signedIn(p.token(apiv1.Role_ROLE_EDITOR, "other"))
	outsider.get("/approvals").says("Nothing is held").lacks("orders")
	outsider.get("/").says("Held for approval 0")

	p.stranger().post(action, form).leadsTo("/signin?next=%2Fapprovals")
	admin.with("Origin", "http://elsewhere.invalid").post(action, form).is(http.StatusForbidden).says("Nothing was done")
	for _, v := range []visitor{viewer, outsider} {
		form.Set("csrf", v.proof())
		v.post(action, form).is(http.StatusForbidden).says("may not")
		admin.post(action, form).is(http.StatusForbidden).says("Nothing was done")
	}
	p.awaitHold(stream(0))
	orders.holds(100)
}

func TestACompositeShowsTheHeldStepsBelowIt(t *testing.T) {
	p := newPlane(t)
	orders := p.fullStream()
	queue := p.heldQueue()
	v := p.signedIn(adminToken)
	page := v.get(pathOf(queue) + "/events")
	page.says("because stream/orders needs consent", "child of queue/q", "10 of 100 messages")
	v.post(pathOf(stream(0))+"/approve", page.approveForm()).leadsTo(pathOf(queue) + "/events")
	p.await(queue, health.Ready)
	orders.holds(90)
}

func TestAHeldStepShowsThePolicyThatHoldsIt(t *testing.T) {
	p := newPlane(t)
	orders := p.fullStream()
	p.live(resource("setpoint.dev/v1", "Policy", "limits", `{"rules":[{"when":"'maxMsgs' in effect.paths",
		"action":"RequireApproval","message":"a <new> limit takes two"}]}`))
	p.apply(stream(2000))
	p.awaitHold(stream(0))
	v := p.signedIn(adminToken)
	for _, path := range []string{"/approvals", pathOf(stream(0))} {
		v.get(path).says("policy/limits requires", "a <new> limit takes two", "maxMsgs", "Someone else has to approve")
	}
	orders.holds(100)
}

// heldQueue makes the full stream the child of a composite, and lowers its limit to 90 through that.
func (p *plane) heldQueue() *apiv1.Resource {
	const aStream = `"apiVersion":"nats.setpoint.dev/v1","kind":"Stream"`
	p.live(resource("setpoint.dev/v1", "KindDefinition", "queues.example.com",
		`{"apiVersion":"example.com/v1","kind":"Queue",
		"schema":{"type":"object","properties":{"size":{"type":"integer"}}},"children":[{`+aStream+`}],
		"controller":{"provider":"compose","config":{"resources":[{"id":"it","template":{`+aStream+`,
			"metadata":{"name":"orders"},"spec":{"forProvider":{"subjects":["orders"],"maxMsgs":"${self.spec.size}"}}}}]}}}`))
	queue := resource("example.com/v1", "Queue", "q", `{"size":1000}`)
	_, err := p.admin.Apply(p.t.Context(), &apiv1.ApplyRequest{Resources: []*apiv1.Resource{queue}, Adopt: true})
	check(p.t, err)
	p.await(queue, health.Ready)
	queue.Spec = `{"size":90}`
	p.apply(queue)
	p.awaitHold(queue)
	return queue
}

func TestARollbackToALowerLimitLosesNoMessage(t *testing.T) {
	path := pathOf(stream(0))
	start := func(t *testing.T) (*plane, *ordersStream, visitor, url.Values) {
		p := newPlane(t)
		orders := p.fullStream()
		v := p.signedIn(adminToken)
		return p, orders, v, url.Values{"csrf": {v.proof()}, "generation": {"1"}}
	}
	t.Run("it is refused when its plan shows the loss", func(t *testing.T) {
		_, orders, v, form := start(t)
		v.post(path+"/rollback", form).is(http.StatusConflict).says("90 of 100 messages", "--delete-data")
		orders.holds(100)
	})
	t.Run("it is held after a pause", func(t *testing.T) {
		p, orders, v, form := start(t)
		v.post(path+"/pause", form).leadsTo(path)
		v.post(path+"/rollback", form).leadsTo(path)
		v.post(path+"/resume", form).leadsTo(path)
		p.awaitHold(stream(0))
		orders.holds(100)
		v.get("/approvals").says("90 of 100 messages", "rollback")
	})
	t.Run("it takes no consent from an edit that waits", func(t *testing.T) {
		p, orders, v, form := start(t)
		v.post(path+"/pause", form).leadsTo(path)
		_, err := p.admin.Apply(t.Context(), &apiv1.ApplyRequest{Resources: []*apiv1.Resource{stream(99)}, DeleteData: true})
		check(t, err)
		v.post(path+"/rollback", form).leadsTo(path)
		v.post(path+"/resume", form).leadsTo(path)
		p.awaitHold(stream(0))
		orders.holds(100)
	})
	t.Run("it is held after an outage of its server", func(t *testing.T) {
		p, orders, v, form := start(t)
		orders.server.Stop()
		v.post(path+"/rollback", form).leadsTo(path)
		orders.start()
		p.awaitHold(stream(0))
		orders.holds(100)
	})
}
