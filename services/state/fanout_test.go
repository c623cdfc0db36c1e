package state_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// many is more resources than two slices of a fan-out reach.
const many = 2*write.Slice + 50

const usesSecret = `{"password":{"$from":"secret/shared","key":"p"}}`

func numbered(count int, build func(name string) *apiv1.Resource) (all []*apiv1.Resource) {
	for i := range count {
		all = append(all, build(fmt.Sprint("n", i)))
	}
	return all
}

// putAll applies resources together, and returns them as stored.
func (p *controlPlane) putAll(resources []*apiv1.Resource) (stored []*apiv1.Resource) {
	p.t.Helper()
	response, err := p.api.Apply(p.ctx, &apiv1.ApplyRequest{Resources: resources})
	check(p.t, err)
	for _, result := range response.GetResults() {
		stored = append(stored, result.GetResource())
	}
	return stored
}

// convergeAll runs a pass over each resource that has one due, and returns their number.
func (p *controlPlane) convergeAll(resources []*apiv1.Resource) (passes int) {
	p.t.Helper()
	for part := range slices.Chunk(resources, 500) {
		request := &workerv1.ClaimRequest{Worker: "main"}
		for _, r := range part {
			request.Ids = append(request.Ids, uid(r))
		}
		claimed, err := p.work.Claim(p.ctx, request)
		check(p.t, err)
		reports := &workerv1.ReportRequest{}
		for _, c := range claimed.GetClaims() {
			reports.Reports = append(reports.Reports, reportOf(c, converged(c)))
		}
		_, err = p.work.Report(p.ctx, reports)
		check(p.t, err)
		passes += len(reports.GetReports())
	}
	return passes
}

func (p *controlPlane) count(sql string, args ...any) (n int) {
	p.t.Helper()
	conn := p.database()
	check(p.t, conn.QueryRow(p.ctx, sql, args...).Scan(&n))
	check(p.t, conn.Close(p.ctx))
	return n
}

// largestCommit returns the most revisions that one commit has made while change ran.
func (p *controlPlane) largestCommit(change func()) int {
	p.t.Helper()
	before := p.count(`SELECT revision FROM store`)
	change()
	return p.count(`SELECT max(n) FROM (SELECT sum(count) AS n FROM changes WHERE revision > $1 GROUP BY at) commits`,
		before)
}

func (p *controlPlane) unfinished(r *apiv1.Resource) int64 {
	p.t.Helper()
	response, err := p.api.ListDependants(p.ctx, &apiv1.ListDependantsRequest{Uids: []string{uid(r)}})
	check(p.t, err)
	return response.GetUnfinished()
}

// claimFanOut claims the fan-out with a subject until it has ended.
func (p *controlPlane) claimFanOut(subject string) {
	p.t.Helper()
	id := work.FanOutTo(subject).String()
	eventually(p.t, "the end of the fan-out", func() bool {
		_, err := p.work.Claim(p.ctx, &workerv1.ClaimRequest{Worker: "main", Ids: []string{id}})
		check(p.t, err)
		return p.count(`SELECT count(*) FROM work WHERE id = $1`, id) == 0
	})
}

func TestANewValueInASecretReachesAllItsUsersInSlices(t *testing.T) {
	p := newControlPlane(t)
	shared := p.put(secret("shared", map[string]string{"p": "one"}))
	users := p.putAll(numbered(many, func(name string) *apiv1.Resource { return widget(name, usesSecret) }))
	p.convergeAll(users)

	largest := p.largestCommit(func() { p.put(secret("shared", map[string]string{"p": "two"})) })
	equal(t, "the largest commit", largest, write.Slice)
	equal(t, "the users to wait for", p.unfinished(shared), many)
	equal(t, "the last user's generation", p.get(users[many-1]).GetMetadata().GetGeneration(), 2)
	equal(t, "the passes", p.convergeAll(users), many)
	p.claimFanOut(key.Of(shared))
	p.convergeAll(users)
	equal(t, "the users to wait for after their passes", p.unfinished(shared), 0)
	equal(t, "the first user's generation", p.get(users[0]).GetMetadata().GetGeneration(), 2)
}

func TestAnotherReplicaResumesAFanOutAndAWaitCoversIt(t *testing.T) {
	p := newControlPlane(t)
	source := p.makeReady(widget("source", "{}"))
	users := p.putAll(numbered(many, func(name string) *apiv1.Resource {
		return widget(name, `{"color":{"$from":"widget/source","path":"status.atProvider.id"}}`)
	}))
	p.convergeAll(users)
	c := p.forceClaim(source)
	outcome := converged(c)
	outcome.Progress.Status = strings.Replace(outcome.GetProgress().GetStatus(), "id-source", "another", 1)
	p.report(c, outcome)
	equal(t, "the last user's generation", p.get(users[many-1]).GetMetadata().GetGeneration(), 1)
	equal(t, "anything to wait for", p.unfinished(source) > 0, true)

	other := p.replica()
	p.stop()
	equal(t, "the largest commit", other.largestCommit(func() { other.claimFanOut(key.Of(source)) }), write.Slice)
	equal(t, "the users to wait for", other.unfinished(source), many)
	equal(t, "the passes", other.convergeAll(users), many)
	equal(t, "the users to wait for after their passes", other.unfinished(source), 0)
}

func TestAChangedConfigWakesAllItsUsers(t *testing.T) {
	p := newControlPlane(t)
	config := p.put(toy("ProviderConfig", "default", `{"size":1}`))
	users := p.putAll(numbered(many, func(name string) *apiv1.Resource { return widget(name, "{}") }))
	p.convergeAll(users)
	p.put(toy("ProviderConfig", "default", `{"size":2}`))
	p.claimFanOut(key.Of(config))
	equal(t, "the passes", p.convergeAll(users), many)
}

func TestManyResourcesArePausedInSlicesOrNotAtAll(t *testing.T) {
	p := newControlPlane(t)
	request := &apiv1.PauseRequest{RequestId: "first"}
	for _, r := range p.putAll(numbered(many, func(name string) *apiv1.Resource { return widget(name, "{}") })) {
		request.Resources = append(request.Resources, key.Ref(key.Of(r)))
	}
	head := p.head()
	_, err := p.api.Pause(p.ctx, &apiv1.PauseRequest{
		Resources: append(slices.Clone(request.GetResources()), &apiv1.ResourceRef{Kind: "widget", Name: "absent"}),
	})
	refused(t, err, "NOT_FOUND", "widget/absent")
	equal(t, "the head after a refusal", p.head(), head)

	var first *apiv1.PauseResponse
	largest := p.largestCommit(func() { first, err = p.api.Pause(p.ctx, request) })
	check(t, err)
	equal(t, "the largest commit", largest, write.Slice)
	equal(t, "the results", len(first.GetResults()), many)
	_, err = p.api.Move(p.ctx, &apiv1.MoveRequest{Ref: request.GetResources()[0], Name: "renamed"})
	check(t, err)
	again, err := p.api.Pause(p.ctx, request)
	check(t, err)
	equal(t, "a repeat gets the same answer, although a name has gone", proto.Equal(first, again), true)
}

func TestAnUnrelatedResourceWakesNoReaderOfASelector(t *testing.T) {
	p := newControlPlane(t)
	widgets := &providerv1.KindName{ApiVersion: "toys.example/v1", Kind: "Widget"}
	p.register("readers", &providerv1.DescribeResponse{CompositeKinds: []*providerv1.CompositeKind{{
		ApiVersion: "toys.example/v1", Kind: "Reader", SpecSchema: `{"type":"object"}`,
		Related: []*providerv1.KindName{widgets},
	}}})
	for name, selector := range map[string]string{"equal": "role=equal", "set": "role in (a,set)", "any": "any,!no"} {
		reader := p.put(toy("Reader", name, "{}"))
		read := func() int {
			c := p.claim(reader)
			result := secretChildren()
			result.Related = []*providerv1.Selection{{Kind: widgets, Labels: selector}}
			p.reportSync(c, result)
			if related := c.GetComposite().GetParent().GetRelated(); len(related) > 0 {
				return len(related[0].GetManifests())
			}
			return 0
		}
		read()
		equal(t, "what "+selector+" finds at first", read(), 0)
		p.put(labelled(widget("unrelated-"+name, "{}"), map[string]string{"role": "other"}))
		p.expectIdle(reader)
		p.put(labelled(widget(name, "{}"), map[string]string{"role": name, name: "yes"}))
		equal(t, "what "+selector+" finds", read(), 1)
		p.put(widget(name, "{}"))
		equal(t, "what "+selector+" finds once the labels are gone", read(), 0)
	}
}

func TestTheUsersOfAConfigAreReboundInSlices(t *testing.T) {
	p := newControlPlane(t)
	config := p.put(toy("ProviderConfig", "default", "{}"))
	users := p.putAll(numbered(many, func(name string) *apiv1.Resource { return widget(name, "{}") }))
	p.convergeAll(users)
	c := p.forceClaim(users[many-1])
	var parked status.Status
	parked.Set(status.Condition{Type: status.Synced, Status: status.False, Reason: status.TargetChanged}, time.Unix(0, 0))
	outcome := &workerv1.Outcome{Progress: progress(c, c.GetManaged().GetLedger())}
	outcome.Progress.Status = parked.String()
	p.report(c, outcome)

	var response *apiv1.ResolveResponse
	largest := p.largestCommit(func() {
		var err error
		response, err = p.api.Resolve(p.ctx, &apiv1.ResolveRequest{
			Ref: key.Ref(key.Of(config)), Resolution: &apiv1.ResolveRequest_Rebind{Rebind: true},
		})
		check(t, err)
	})
	equal(t, "the largest commit", largest, write.Slice)
	equal(t, "the resources that were rebound", len(response.GetResources()), many)
	equal(t, "the first user's target", p.claim(users[0]).GetManaged().GetLedger().GetTarget(), "")
}

func TestManyReadersOfOneResourceStayOutOfTheEditLane(t *testing.T) {
	p := newControlPlane(t)
	widgets := &providerv1.KindName{ApiVersion: "toys.example/v1", Kind: "Widget"}
	p.register("readers", &providerv1.DescribeResponse{CompositeKinds: []*providerv1.CompositeKind{{
		ApiVersion: "toys.example/v1", Kind: "Reader", SpecSchema: `{"type":"object"}`,
		Related: []*providerv1.KindName{widgets},
	}}})
	for count, lane := range map[int]workerv1.Lane{
		store.SmallOp: workerv1.Lane_LANE_EDIT, store.SmallOp + 1: workerv1.Lane_LANE_BULK,
	} {
		read := fmt.Sprint("read-by-", count)
		var uids []string
		for _, reader := range p.putAll(numbered(count, func(name string) *apiv1.Resource {
			return toy("Reader", read+"-"+name, "{}")
		})) {
			result := secretChildren()
			result.Related = []*providerv1.Selection{{Kind: widgets, Name: read}}
			p.reportSync(p.claim(reader), result)
			p.reportSync(p.claim(reader), result)
			p.expectIdle(reader)
			uids = append(uids, uid(reader))
		}
		p.withToken(adminToken).put(widget(read, "{}"))
		equal(t, "the readers in "+lane.String(),
			p.count(`SELECT count(*) FROM work WHERE id = ANY($1) AND lane = $2`, uids, int32(lane)), count)
	}
}
