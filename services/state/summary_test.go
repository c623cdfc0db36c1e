package state_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// withEveryHealth creates a widget of each health in "ours", named after that health, and one more in "theirs".
func (p *controlPlane) withEveryHealth() *controlPlane {
	ours := func(name string) *apiv1.Resource { return inNamespace("ours", widget(name, `{}`)) }
	end := func(r *apiv1.Resource, c status.Condition, event string) {
		claim := p.forceClaim(r)
		outcome := converged(claim)
		s, err := status.Parse(outcome.GetProgress().GetStatus())
		check(p.t, err)
		c.Status, c.ObservedGeneration = status.False, 1
		s.Set(c, time.Unix(0, 0))
		outcome.Progress.Status = s.String()
		outcome.Progress.Events = []*workerv1.Event{{
			Type: apiv1.EventType_EVENT_TYPE_NORMAL, Reason: "UpdatedExternalResource",
			Message: event, Repair: c.Reason == status.Drifted,
		}}
		p.report(claim, outcome)
	}
	drift := status.Condition{Type: status.UpToDate, Reason: status.Drifted}
	p.makeReady(labelled(ours("ready"), map[string]string{"env": "prod"}))
	p.put(ours("converging"))
	end(p.makeReady(ours("drifted")), drift, "corrected drift in ours")
	end(p.makeReady(inNamespace("theirs", widget("other", `{}`))), drift, "corrected drift in theirs")
	end(p.makeReady(ours("failing")), status.Condition{Type: status.Synced, Reason: status.ReconcileError}, "updated size")
	paused := p.makeReady(ours("paused"))
	_, err := p.api.Pause(p.ctx, &apiv1.PauseRequest{Resources: []*apiv1.ResourceRef{manifest.Ref(paused)}})
	check(p.t, err)
	return p
}

func (p *controlPlane) summary(
	request *apiv1.GetSummaryRequest,
) (counts, repairs []string, converged *apiv1.Convergence) {
	p.t.Helper()
	response, err := p.api.GetSummary(p.ctx, request)
	check(p.t, err)
	for _, c := range response.GetCounts() {
		counts = append(counts,
			fmt.Sprintf("%s/%s %d %s", c.GetKind(), c.GetNamespace(), c.GetCount(), health.Name(c.GetHealth())))
	}
	for _, e := range response.GetRepairs() {
		repairs = append(repairs, e.GetMessage())
	}
	return counts, repairs, response.GetConvergence()
}

func TestASummaryCountsOnlyWhatItsCallerSees(t *testing.T) {
	p := newControlPlane(t).withEveryHealth()
	const w = "widget.toys.example/"
	ours := []string{
		w + "ours 1 ready", w + "ours 1 converging", w + "ours 1 drifted", w + "ours 1 paused", w + "ours 1 failing",
	}

	counts, repairs, converged := p.summary(&apiv1.GetSummaryRequest{Kind: "managed"})
	equal(t, "an admin's counts", counts, append(ours[:5:5], w+"theirs 1 drifted"))
	equal(t, "an admin's repairs", repairs, []string{"corrected drift in theirs", "corrected drift in ours"})
	equal(t, "how many have converged", converged.GetCount(), 5)
	if median := converged.GetMedian().AsDuration(); median <= 0 || median > converged.GetLongest().AsDuration() {
		t.Errorf("the times are out of order: %v", converged)
	}

	counts, repairs, converged = p.as(viewer).summary(&apiv1.GetSummaryRequest{})
	equal(t, "a viewer's counts", counts, append([]string{"provider.setpoint.dev/ 1 ready"}, ours...))
	equal(t, "a viewer's repairs", repairs, []string{"corrected drift in ours"})
	equal(t, "how many of a viewer's have converged", converged.GetCount(), 5)

	token := p.issueToken(&apiv1.Token{Role: viewer, Namespaces: []string{"*"}, Kinds: []string{"vault"}})
	counts, repairs, converged = p.withToken(token).summary(&apiv1.GetSummaryRequest{})
	equal(t, "what a viewer of another kind sees", append(counts, repairs...), nil)
	equal(t, "its convergence", converged, &apiv1.Convergence{})

	p.put(inNamespace("ours", widget("ready", `{"size":2}`)))
	eventually(t, "an edit counts as converging", func() bool {
		counts, _, _ := p.summary(&apiv1.GetSummaryRequest{Kind: "widget", Namespace: "ours"})
		return counts[0] == w+"ours 2 converging"
	})
}

func TestListFiltersByNameHealthAndCondition(t *testing.T) {
	p := newControlPlane(t).withEveryHealth()
	// A write that does not change the status must not change the health either.
	p.patch(inNamespace("ours", widget("failing", "")), `{"metadata":{"labels":{"env":"dev"}}}`)
	for _, c := range []struct {
		request *apiv1.ListRequest
		want    []string
	}{
		{&apiv1.ListRequest{NameContains: "ING"}, []string{"converging", "failing"}},
		{&apiv1.ListRequest{NameContains: "ours"}, nil},
		{&apiv1.ListRequest{NameContains: "%"}, nil},
		{&apiv1.ListRequest{NameContains: `\`}, nil},
		{&apiv1.ListRequest{Health: health.Drifted}, []string{"drifted"}},
		{&apiv1.ListRequest{Health: health.Failing, NameContains: "ing"}, []string{"failing"}},
		{&apiv1.ListRequest{Condition: "synced=false"}, []string{"failing", "paused"}},
		{&apiv1.ListRequest{Condition: "Synced=ReconcilePaused"}, []string{"paused"}},
		{&apiv1.ListRequest{Condition: "Synced=Reconcile"}, nil},
		{&apiv1.ListRequest{Selector: &apiv1.Selector{Labels: "env,env notin (prod)"}, PageSize: 1}, []string{"failing"}},
	} {
		page, err := p.as(viewer).api.List(p.ctx, c.request)
		check(t, err)
		var names []string
		for _, r := range page.GetResources() {
			names = append(names, r.GetMetadata().GetName())
		}
		equal(t, c.request.String(), names, c.want)
	}
	for _, bad := range []*apiv1.ListRequest{
		{Condition: "Ready"}, {Condition: "Ready=\x00"}, {NameContains: "\x00"}, {Health: 70000},
	} {
		_, err := p.api.List(p.ctx, bad)
		refused(t, err, "INVALID")
	}
}

func TestFiltersFindAResourceAtEachStepOfItsLife(t *testing.T) {
	p := newControlPlane(t)
	p.makeReady(widget("bystander", `{}`))
	var r *apiv1.Resource
	expect := func(step string, want ...string) {
		t.Helper()
		var found []string
		for _, request := range []*apiv1.ListRequest{
			{Health: health.Converging}, {Health: health.Failing},
			{Condition: "Ready=Creating"}, {Condition: "Ready=False"}, {Condition: "Ready=True"},
			{NameContains: "old"}, {NameContains: "new"},
		} {
			request.Selector = &apiv1.Selector{Kind: "widget"}
			page, err := p.api.List(p.ctx, request)
			check(t, err)
			if slices.ContainsFunc(page.GetResources(), func(listed *apiv1.Resource) bool { return uid(listed) == uid(r) }) {
				found = append(found, cmp.Or(request.GetCondition(), request.GetNameContains(), health.Name(request.GetHealth())))
			}
		}
		equal(t, step, found, want)
	}
	indexed := func() (entries []string) {
		t.Helper()
		const query = `SELECT array_agg(term ORDER BY term) FROM terms WHERE key LIKE 'widget%' AND term <> ' '`
		check(t, p.database().QueryRow(p.ctx, query).Scan(&entries))
		return entries
	}

	r = p.put(widget("old", `{}`))
	// A work item whose id is not a UID must not break the query.
	_, err := p.work.Wake(p.ctx, &workerv1.WakeRequest{Uids: []string{strings.Repeat("-", len(uid(r)))}})
	check(t, err)
	expect("applied", "converging", "old")

	c := p.claim(r)
	var creating status.Status
	creating.Set(status.Condition{Type: status.Ready, Status: status.False, Reason: status.Creating}, time.Unix(0, 0))
	marked := progress(c, ledgerFor("old"))
	marked.Status = creating.String()
	mark := &workerv1.Mark{Id: c.GetId(), Token: c.GetToken(), Progress: marked}
	_, err = p.work.Mark(p.ctx, &workerv1.MarkRequest{Marks: []*workerv1.Mark{mark}})
	check(t, err)
	expect("marked", "converging", "Ready=Creating", "Ready=False", "old")
	equal(t, "index entries during the pass", indexed(), nil)

	head := p.head()
	p.report(c, &workerv1.Outcome{Progress: marked})
	expect("left as it was, with no pass to come", "converging", "Ready=Creating", "Ready=False", "old")
	equal(t, "index entries after it", indexed(), []string{"?ready=creating", "?ready=false", "converging"})
	equal(t, "head", p.head(), head)

	_, err = p.api.Move(p.ctx, &apiv1.MoveRequest{Ref: manifest.Ref(r), Name: "new"})
	check(t, err)
	r = p.get(widget("new", `{}`))
	expect("moved", "converging", "Ready=Creating", "Ready=False", "new")

	c = p.forceClaim(r)
	p.report(c, converged(c))
	expect("converged", "Ready=True", "new")
	equal(t, "index entries once converged", indexed(), nil)

	p.patch(r, `{"spec":{"forProvider":{"size":2}}}`)
	expect("edited", "converging", "Ready=True", "new")
}

func TestActionsDependOnTheResourceAndTheCaller(t *testing.T) {
	p := newControlPlane(t).withEveryHealth()
	login, ready := p.put(inNamespace("ours", secret("login", nil))), inNamespace("ours", widget("ready", ""))
	for _, c := range []struct {
		name   string
		caller *controlPlane
		r      *apiv1.Resource
		want   *apiv1.ListActionsResponse
	}{
		{"an editor's own", p.as(editor), ready, &apiv1.ListActionsResponse{Pause: true, Reconcile: true, Rollback: true}},
		{
			"a paused resource", p.as(editor), inNamespace("ours", widget("paused", "")),
			&apiv1.ListActionsResponse{Resume: true, Rollback: true},
		},
		{"a planner", p.as(planner), ready, &apiv1.ListActionsResponse{}},
		{"a Provider needs a right", p.as(editor), provider("toys"), &apiv1.ListActionsResponse{}},
		{"nothing acts on a Secret", p, login, &apiv1.ListActionsResponse{}},
	} {
		got, err := c.caller.api.ListActions(p.ctx, &apiv1.ListActionsRequest{Ref: manifest.Ref(c.r)})
		check(t, err)
		equal(t, c.name, got, c.want)
	}
}

func TestAScrapeCountsResourcesByHealth(t *testing.T) {
	p := newControlPlane(t).withEveryHealth()
	config := p.config
	config.Health = listen(t)
	start(t, config).head()
	response, err := http.Get("http://" + config.Health.Addr().String() + "/metrics")
	check(t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	check(t, err)
	mentions(t, string(text), `setpoint_resources{health="failing"} 1`, `setpoint_resources{health="drifted"} 2`)
}

func TestListCountsItsMatchesAndLinksToThePreviousPage(t *testing.T) {
	p := newControlPlane(t).withEveryHealth()
	p.put(inNamespace("ours", secret("ready", nil)))
	for _, c := range []struct {
		request *apiv1.ListRequest
		want    int64
	}{
		{&apiv1.ListRequest{}, 7},
		{&apiv1.ListRequest{Supporting: new(true)}, 2},
		{&apiv1.ListRequest{Supporting: new(false)}, 5},
		{&apiv1.ListRequest{NameContains: "ready"}, 2},
		{&apiv1.ListRequest{NameContains: "widgets/ing"}, 2},
		{&apiv1.ListRequest{NameContains: "nothing/ready"}, 0},
		{&apiv1.ListRequest{
			Selector: &apiv1.Selector{Fields: "metadata.namespace!=,metadata.name!=ready", Labels: "!env"},
		}, 4},
	} {
		c.request.Count, c.request.PageSize = true, 1
		page, err := p.as(viewer).api.List(p.ctx, c.request)
		check(t, err)
		equal(t, c.request.String(), page.GetMatches().GetTotal(), c.want)
	}

	request := &apiv1.ListRequest{Selector: &apiv1.Selector{Kind: "widget"}, PageSize: 2, Count: true}
	tokens := []string{""}
	for i := range 3 {
		page, err := p.api.List(p.ctx, request)
		check(t, err)
		want := &apiv1.Matches{Total: 6, Before: int64(2 * i), PreviousPageToken: tokens[max(i-1, 0)]}
		equal(t, "the page's position", page.GetMatches(), want)
		request.PageToken = page.GetNextPageToken()
		tokens = append(tokens, request.GetPageToken())
	}
}

func TestStatusHidesOtherWorkFromARestrictedToken(t *testing.T) {
	p := newControlPlane(t)
	c := p.claim(p.put(inNamespace("theirs", widget("gone", `{}`))))
	var s status.Status
	s.Set(status.Condition{
		Type: status.Synced, Status: status.False, Reason: status.Missing, ObservedGeneration: 1,
	}, time.Unix(0, 0))
	p.report(c, &workerv1.Outcome{
		Progress: &workerv1.Progress{Generation: 1, Ledger: ledgerFor("gone"), Status: s.String()},
	})
	p.claim(p.put(inNamespace("theirs", widget("busy", `{}`))))

	whole, err := p.api.GetStatus(p.ctx, &apiv1.GetStatusRequest{})
	check(t, err)
	if whole.GetMissingResources() != 1 || whole.GetLanes()[0].GetRunning() == 0 || whole.GetBacklogHidden() {
		t.Fatalf("an admin's status is %v", whole)
	}
	ofAKind := p.withToken(p.issueToken(&apiv1.Token{Role: viewer, Namespaces: []string{"*"}, Kinds: []string{"vault"}}))
	for _, caller := range []*controlPlane{p.as(viewer), ofAKind} {
		got, err := caller.api.GetStatus(p.ctx, &apiv1.GetStatusRequest{})
		check(t, err)
		claims := slices.ContainsFunc(got.GetWorkers(), func(w *apiv1.WorkerStatus) bool { return w.GetClaims() > 0 })
		backlog := len(got.GetLanes()) > 0 || got.GetMissingResources()+got.GetRelayBacklog() > 0
		if claims || backlog || !got.GetBacklogHidden() {
			t.Errorf("a restricted token's status is %v", got)
		}
	}
}
