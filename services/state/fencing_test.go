package state_test

import (
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// takeOver ends the lease of the worker "other", and claims r once that has freed it.
func (p *controlPlane) takeOver(r *apiv1.Resource) (c *workerv1.Claim) {
	p.t.Helper()
	p.heartbeat("other", 0)
	eventually(p.t, "the dead worker's claim is freed", func() bool {
		c = p.tryClaim("main", r)
		return c != nil
	})
	return c
}

func (p *controlPlane) claimAsOtherWorker(r *apiv1.Resource) *workerv1.Claim {
	p.t.Helper()
	p.heartbeat("other", time.Hour)
	return p.tryClaim("other", r)
}

func pendingCreate() *workerv1.Ledger {
	return &workerv1.Ledger{Target: "server", IdempotencyKey: "key", CreateUnresolved: true}
}

func finishedCreate(c *workerv1.Claim, id string) *workerv1.Outcome {
	outcome := converged(c)
	m := c.GetManaged()
	outcome.Progress.Ledger = ledgerFor(id)
	outcome.Progress.Ledger.IdempotencyKey = "key"
	outcome.Created = true
	outcome.Ref = &apiv1.ResourceRef{Kind: m.GetKind(), Namespace: m.GetNamespace(), Name: m.GetName()}
	return outcome
}

func TestSupersededTokenWritesNothing(t *testing.T) {
	p := newControlPlane(t)
	r := p.put(toy("Widget", "a", `{"writeConnectionSecretToRef":{"name":"login"}}`))
	old := p.claimAsOtherWorker(r)
	p.expectIdle(r)
	current := p.takeOver(r)
	head := p.head()

	equal(t, "verdict", p.mark(old, ledgerFor("a")).GetVerdict(), lost)
	late := converged(old)
	late.Progress.Events = []*workerv1.Event{{Reason: "Late"}}
	p.report(old, late)
	equal(t, "head", p.head(), head)
	equal(t, "events", p.events(r), nil)
	equal(t, "verdict for the successor", p.mark(current, ledgerFor("a")).GetVerdict(), accepted)

	_, err := p.work.Claim(p.ctx, &workerv1.ClaimRequest{Worker: "other", Ids: []string{uid(r)}})
	refused(t, err, "UNAVAILABLE", "lease")
}

func TestIDOfACompletedCreateIsKeptAfterItsClaimIsLost(t *testing.T) {
	p := newControlPlane(t)
	r := p.put(toy("Ticket", "a", ""))
	old := p.claimAsOtherWorker(r)
	equal(t, "verdict", p.mark(old, pendingCreate()).GetVerdict(), accepted)
	successor := p.takeOver(r)
	equal(t, "the successor's ledger", successor.GetManaged().GetLedger(), pendingCreate())

	p.report(old, finishedCreate(old, "id-7"))
	// The successor does not know the id, and must not overwrite it.
	p.report(successor, &workerv1.Outcome{Progress: progress(successor, pendingCreate())})

	m := p.claim(r).GetManaged()
	equal(t, "external name", m.GetExternalName(), "id-7")
	equal(t, "unresolved", m.GetLedger().GetCreateUnresolved(), false)
	equal(t, "Ready from the late report", p.condition(r, status.Ready).Status, "")
}

func TestEarlierCreateOfASupersededPassDoesNotResolveItsLatest(t *testing.T) {
	p := newControlPlane(t)
	r := p.put(toy("Ticket", "a", ""))
	old := p.claimAsOtherWorker(r)
	equal(t, "verdict", p.mark(old, pendingCreate()).GetVerdict(), accepted)
	successor := p.takeOver(r)

	outcome := finishedCreate(old, "")
	outcome.Progress.Ledger = pendingCreate()
	p.report(old, outcome)
	p.report(successor, &workerv1.Outcome{Progress: progress(successor, pendingCreate())})
	equal(t, "ledger", p.forceClaim(r).GetManaged().GetLedger(), pendingCreate())
}

func TestLateCreateIsReportedAndDoesNotChangeANewResourceOfTheSameName(t *testing.T) {
	p := newControlPlane(t)
	r := p.put(toy("Ticket", "a", `{"deletionPolicy":"Orphan"}`))
	old := p.claimAsOtherWorker(r)
	p.mark(old, pendingCreate())
	successor := p.takeOver(r)
	p.delete(r)
	p.send(&workerv1.Report{Id: successor.GetId(), Token: successor.GetToken()})
	p.finishDelete(r)
	sameName := p.put(toy("Ticket", "a", ""))

	p.report(old, finishedCreate(old, "id-7"))
	mentions(t, fmt.Sprint(p.events(r)), "id-7")
	equal(t, "the new resource of that name", p.get(sameName), sameName)
}

func TestEditDuringAClaimStopsItsWriteAndIsNotLost(t *testing.T) {
	p := newControlPlane(t)
	r := p.put(widget("a", `{"size":1}`))
	c := p.claim(r)
	p.apply(widget("a", `{"size":2}`))
	p.expectIdle(r)
	equal(t, "verdict", p.mark(c, pendingCreate()).GetVerdict(), stale)
	p.report(c, converged(c))

	c = p.claim(r)
	equal(t, "spec of the next pass", c.GetManaged().GetForProvider(), `{"size":2}`)
	p.report(c, converged(c))
	p.expectIdle(r)
}

func TestDeleteDuringAClaimStopsItsWrite(t *testing.T) {
	p := newControlPlane(t)
	r := p.makeReady(widget("a", `{}`))
	c := p.forceClaim(r)
	p.delete(r)
	equal(t, "verdict", p.mark(c, ledgerFor("a")).GetVerdict(), stale)
	p.report(c, converged(c))
	equal(t, "Ready", p.condition(r, status.Ready).Reason, status.Deleting)
	equal(t, "the next pass deletes", p.claim(r).GetManaged().GetDeleting(), true)

	unsent := p.put(widget("b", `{}`))
	c = p.claim(unsent)
	equal(t, "outcome before any create", p.delete(unsent), deleted)
	p.put(widget("b", `{}`))
	equal(t, "verdict once the name is reused", p.mark(c, pendingCreate()).GetVerdict(), lost)
}

func TestOrphaningDuringADeleteStopsItsWrite(t *testing.T) {
	p := newControlPlane(t)
	r := p.makeReady(widget("a", `{}`))
	p.delete(r)
	c := p.claim(r)
	p.patch(r, `{"spec":{"deletionPolicy":"Orphan"}}`)
	equal(t, "verdict", p.mark(c, ledgerFor("a")).GetVerdict(), stale)
	p.report(c, &workerv1.Outcome{Progress: progress(c, ledgerFor("a")), Forget: true})
	equal(t, "the next pass orphans", p.claim(r).GetManaged().GetOrphan(), true)
}

func TestHeartbeatFreesOnlyTheClaimsThatItDoesNotList(t *testing.T) {
	p := newControlPlane(t)
	a, b := p.put(widget("a", `{}`)), p.put(widget("b", `{}`))
	listed, unlisted := p.claim(a), p.claim(b)
	p.exec(`UPDATE work SET claimed_at = claimed_at - interval '1 minute'`)
	p.heartbeat("main", time.Hour, listed.GetToken())

	equal(t, "verdict for the listed", p.mark(listed, ledgerFor("a")).GetVerdict(), accepted)
	equal(t, "verdict for the unlisted", p.mark(unlisted, ledgerFor("b")).GetVerdict(), lost)
	p.claim(b)
}

func TestRetryWaitsUntilDueUnlessTheResourceIsEdited(t *testing.T) {
	p := newControlPlane(t)
	r := p.put(widget("a", `{}`))
	fail := func(c *workerv1.Claim) {
		p.send(&workerv1.Report{Id: c.GetId(), Token: c.GetToken(), AgainAfter: durationpb.New(time.Hour), Attempts: 5})
	}
	fail(p.claim(r))
	p.expectIdle(r)
	p.exec(`UPDATE work SET due = now()`)
	c := p.claim(r)
	equal(t, "attempts of the retry", c.GetAttempts(), 5)

	fail(c)
	p.apply(widget("a", `{"size":1}`))
	equal(t, "attempts after an edit", p.claim(r).GetAttempts(), 0)
}

func TestSupersededPassCanReportThatItsCallWroteNothing(t *testing.T) {
	p := newControlPlane(t)
	r := p.put(toy("Ticket", "a", `{}`))
	old := p.claimAsOtherWorker(r)
	marked := pendingCreate()
	marked.Call = &workerv1.Call{Verb: workerv1.Verb_VERB_CREATE, OperationId: "marked"}
	equal(t, "verdict", p.mark(old, marked).GetVerdict(), accepted)
	p.takeOver(r)

	p.report(old, &workerv1.Outcome{RefusedOperation: "another"})
	p.expectIdle(r)
	p.report(old, &workerv1.Outcome{RefusedOperation: "marked"})
	equal(t, "whether the next pass knows", p.claim(r).GetManaged().GetLedger().GetCall().GetRefused(), true)
}

func TestReplicaSeesThatAnotherReplicaHasEndedItsClaim(t *testing.T) {
	p := newControlPlane(t)
	other := p.replica()
	r := p.put(widget("a", `{}`))
	first := p.claim(r)
	equal(t, "verdict while it holds", p.mark(first, ledgerFor("a")).GetVerdict(), accepted)
	other.expectIdle(r)
	other.send(&workerv1.Report{Id: first.GetId(), Token: first.GetToken(), AgainAfter: durationpb.New(0)})
	second := other.claim(r)

	equal(t, "verdict for the first", p.mark(first, ledgerFor("a")).GetVerdict(), lost)
	equal(t, "verdict for the second", p.mark(second, ledgerFor("a")).GetVerdict(), accepted)
	p.expectIdle(r)
}
