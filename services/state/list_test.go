package state_test

import (
	"fmt"
	"strings"
	"testing"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/selector"
)

// list reads all pages, and returns "kind/namespace/name" for each resource.
func (p *controlPlane) list(selected *apiv1.Selector, pageSize int32) (keys []string) {
	p.t.Helper()
	request := &apiv1.ListRequest{Selector: selected, PageSize: pageSize}
	cursor := ""
	for {
		page, err := p.api.List(p.ctx, request)
		check(p.t, err)
		if cursor != "" {
			equal(p.t, "cursor of a later page", page.GetCursor(), cursor)
		}
		if pageSize > 0 && len(page.GetResources()) > int(pageSize) {
			p.t.Errorf("a page of %d has %d resources", pageSize, len(page.GetResources()))
		}
		for _, r := range page.GetResources() {
			keys = append(keys, strings.ToLower(r.GetKind())+"/"+r.GetMetadata().GetNamespace()+"/"+r.GetMetadata().GetName())
		}
		cursor = page.GetCursor()
		request.PageToken = page.GetNextPageToken()
		if request.GetPageToken() == "" {
			return keys
		}
	}
}

func TestListSelectsTheSameAtAnyPageSize(t *testing.T) {
	p := newControlPlane(t)
	p.apply(
		labelled(widget("a", `{}`), map[string]string{"env": "prod"}),
		labelled(widget("ab", `{}`), map[string]string{"env": "dev"}),
		inNamespace("team", widget("a", `{}`)), toy("Vault", "v", ""), secret("s", nil),
	)
	const (
		toys, s, v   = "provider//toys", "secret/default/s", "vault/default/v"
		a, ab, teamA = "widget/default/a", "widget/default/ab", "widget/team/a"
	)

	for _, c := range []struct {
		name     string
		selected *apiv1.Selector
		want     []string
	}{
		{"everything, in order", nil, []string{toys, s, v, a, ab, teamA}},
		{"a kind by its plural", &apiv1.Selector{Kind: "Widgets"}, []string{a, ab, teamA}},
		{"managed kinds", &apiv1.Selector{Kind: "managed", Namespace: "default"}, []string{v, a, ab}},
		{"kinds without a namespace match any", &apiv1.Selector{Namespace: "team"}, []string{toys, teamA}},
		{"a label", &apiv1.Selector{Labels: "env=prod"}, []string{a}},
		{"a negated label", &apiv1.Selector{Kind: "widget", Labels: "env!=prod"}, []string{ab, teamA}},
		{"a name is no prefix", &apiv1.Selector{Namespace: "default", Fields: "metadata.name=a"}, []string{a}},
		{"a negated field", &apiv1.Selector{Kind: "widget", Fields: "metadata.namespace!=default"}, []string{teamA}},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, size := range []int32{0, 1, 2} {
				equal(t, fmt.Sprint("in pages of ", size), p.in(t).list(c.selected, size), c.want)
			}
		})
	}
	for _, bad := range []*apiv1.ListRequest{
		{Selector: &apiv1.Selector{Kind: "gadget"}}, {Selector: &apiv1.Selector{Labels: "a in b"}},
		{Selector: &apiv1.Selector{Fields: "spec.size=1"}}, {Selector: &apiv1.Selector{Namespace: "a\x00"}},
		{PageToken: "!"}, {PageSize: -1},
	} {
		_, err := p.api.List(p.ctx, bad)
		refused(t, err, "INVALID")
	}
}

func TestListPagesThroughNamespacesThatShareAPrefix(t *testing.T) {
	p := newControlPlane(t)
	p.apply(inNamespace("team", widget("a", `{}`)), inNamespace("team-b", widget("a", `{}`)))
	equal(t, "order", p.list(&apiv1.Selector{Kind: "widget"}, 1), []string{"widget/team-b/a", "widget/team/a"})
	equal(t, "one namespace", p.list(&apiv1.Selector{Kind: "widget", Namespace: "team"}, 1), []string{"widget/team/a"})
}

func TestGetChecksTheUIDAndIgnoresTheNamespaceOfAClusterScopedKind(t *testing.T) {
	p := newControlPlane(t)
	equal(t, "the Provider exists", p.exists(inNamespace("any", provider("toys"))), true)

	gone := p.put(widget("a", `{}`))
	p.delete(gone)
	p.put(widget("a", `{}`))
	ref := &apiv1.ResourceRef{Kind: "widget", Name: "a", Uid: uid(gone)}
	_, err := p.api.Get(p.ctx, &apiv1.GetRequest{Ref: ref})
	refused(t, err, "NOT_FOUND")
	_, err = p.api.Delete(p.ctx, &apiv1.DeleteRequest{Resources: []*apiv1.Deletion{{Ref: ref}}})
	refused(t, err, "NOT_FOUND")
}

func TestRepeatedProblemIsOneEventWithACountAndMakesNoRevision(t *testing.T) {
	p := newControlPlane(t)
	r := p.makeReady(widget("a", `{}`))
	head := p.head()
	for range 3 {
		c := p.forceClaim(r)
		outcome := converged(c)
		outcome.Progress.Events = []*workerv1.Event{{
			Type: apiv1.EventType_EVENT_TYPE_WARNING, Reason: "CannotObserveExternalResource", Message: "bad \x00 byte",
		}}
		p.report(c, outcome)
	}
	events := p.events(r)
	if len(events) != 1 || events[0].GetCount() != 3 {
		t.Errorf("got %v, want one event with a count of 3", events)
	}
	equal(t, "head", p.head(), head)
}

func TestIndexesFollowEditsMovesAndDeletes(t *testing.T) {
	p := newControlPlane(t)
	var all []*apiv1.Resource
	for i := range 60 {
		labels := map[string]string{"half": fmt.Sprint(i % 2), "fifth": fmt.Sprint(i % 5)}
		all = append(all, inNamespace([]string{"a", "a-b", "b"}[i%3], labelled(secret(fmt.Sprint("s", i/3), nil), labels)))
	}
	// These have more label values, and longer label names, than the search index covers.
	for i := range 120 {
		labels := map[string]string{"serial": fmt.Sprint(i)}
		for n := 0; i == 0 && n < 60; n++ {
			labels[fmt.Sprint(strings.Repeat("n", 60), n)] = ""
		}
		all = append(all, inNamespace("d", labelled(secret(fmt.Sprint("t", i), nil), labels)))
	}
	p.apply(all...)
	p.patch(all[0], `{"metadata":{"labels":{"half":null,"fifth":"4","rare":""}}}`)
	p.delete(all[10])
	_, err := p.api.Move(p.ctx, &apiv1.MoveRequest{Ref: manifest.Ref(all[20]), Name: "s1", Namespace: "c"})
	check(t, err)
	p.delete(all[30])
	p.apply(all[30])

	everything, err := p.api.List(p.ctx, &apiv1.ListRequest{Selector: &apiv1.Selector{Kind: "secret"}})
	check(t, err)
	equal(t, "resources", len(everything.GetResources()), 59+120)
	for _, c := range [][2]string{
		{"half=0"}, {"half=0,fifth=0"}, {"fifth in (0,4,4),half!=1"}, {"rare"}, {"rare="}, {"half,!rare"}, {"fifth=none"},
		{"!half"}, {"half!=0"}, {"half notin (0,1)"}, {"fifth notin (0,1,2,3)"}, {"!fifth"},
		{"!al"}, {"rare!="}, {"serial!=7"}, {"!serial"},
		{"", "metadata.name=s1"}, {"half=0", "metadata.name=s1"},
	} {
		labels, err := selector.Parse(c[0])
		check(t, err)
		var want []string
		for _, r := range everything.GetResources() {
			if meta := r.GetMetadata(); labels.Matches(meta.GetLabels()) && (c[1] == "" || meta.GetName() == "s1") {
				want = append(want, "secret/"+meta.GetNamespace()+"/"+meta.GetName())
			}
		}
		for _, size := range []int32{0, 1, 4} {
			got := p.list(&apiv1.Selector{Kind: "secret", Labels: c[0], Fields: c[1]}, size)
			equal(t, fmt.Sprint(c, " in pages of ", size), got, want)
		}
	}
	var rows int
	check(t, p.database().QueryRow(p.ctx, `SELECT count(*) FROM terms WHERE key LIKE 'secret/%'`).Scan(&rows))
	equal(t, "rows of the search index, with no stale ones", rows, 3*59+2*120+60)
}

func TestRapidWritesOnOneConnectionCountAsBulkTraffic(t *testing.T) {
	p := newControlPlane(t)
	laneOf := func(r *apiv1.Resource) (lane int32) {
		check(t, p.database().QueryRow(p.ctx, `SELECT lane FROM work WHERE id = $1`, uid(r)).Scan(&lane))
		return lane
	}
	count := 0
	eventually(t, "a write goes to the bulk lane", func() bool {
		var small []*apiv1.Resource
		for range 10 {
			small = append(small, widget(fmt.Sprint("w", count), `{}`))
			count++
		}
		return laneOf(p.apply(small...).GetResource()) == int32(workerv1.Lane_LANE_BULK)
	})
	edit := p.withToken(adminToken).put(widget("edit", `{}`))
	equal(t, "the lane of another connection", laneOf(edit), int32(workerv1.Lane_LANE_EDIT))
}
