package console_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func TestTheCauseIsTheResourceThatIsStuck(t *testing.T) {
	p := newPlane(t)
	shop, server, database := p.brokenShop()
	p.await(shop, health.Failing)
	v := p.signedIn(adminToken)
	// Before the orphan is there, which comes to count as failing.
	v.get("/").says("Failing 3", "Failing now", quotaError)
	orphan := resource("sim.setpoint.dev/v1", "Widget", "orphan", `{"forProvider":{},"dependsOn":["widget/nowhere"]}`)
	p.apply(orphan)
	eventually(t, "the orphan has had a pass", func() bool {
		return strings.Contains(p.get(orphan).GetStatus(), "Synced")
	})

	const stuck = "widget/books-api-db is failing: " + quotaError
	v.get(pathOf(shop)).says("shop/books is not ready because "+stuck,
		"shop/books → owns backend/books-api → owns widget/books-api-db",
		"owns widget/books-api-db: Failing", "owns widget/books-api-server: Converging")
	v.get(pathOf(server)).says("widget/books-api-server is not ready because "+stuck, "owned by shop/books")
	v.get(pathOf(database)).says(stuck, "needed by widget/books-api-server").lacks("because")
	v.get(pathOf(orphan)).says("widget/orphan is not ready because widget/nowhere does not exist.",
		"needs widget/nowhere: Missing")

	passes := v.get(pathOf(database)+"/passes").says("Failed", quotaError,
		"Attempt 1", "queued", "observe", "create", "report")
	passes.find(`href="` + regexp.QuoteMeta(jaeger) + `/trace/([0-9a-f]{32})"`)
}

func TestACrowdedGraphLeavesOutTheHealthy(t *testing.T) {
	p := newPlane(t)
	user := func(name, forProvider string) *apiv1.Resource {
		return resource("sim.setpoint.dev/v1", "Widget", name,
			`{"dependsOn":["secret/shared"],"forProvider":`+forProvider+`}`)
	}
	all := []*apiv1.Resource{resource("v1", "Secret", "shared", "")}
	for i := range 10 {
		all = append(all, user(fmt.Sprint("user-", i), `{}`))
	}
	p.live(all...)
	last := user("user-last", `{"fail":{"on":"create","class":"terminal"}}`)
	p.apply(last)
	p.await(last, health.Failing)
	// A user's trouble is not that of what it uses.
	p.signedIn(adminToken).get(pathOf(all[0])).says("needed by widget/user-last: Failing",
		"3 more", "secret/shared is live at generation 1.")
}

func TestDriftIsMarkedUntilItIsRepaired(t *testing.T) {
	p := newPlane(t)
	const data = `{"data":{"colour":"blue","size":3}}`
	kept := widget("kept", data)
	repaired := widget("repaired", data)
	kept.Spec = `{"managementPolicies":["Observe","Create","Delete"],"forProvider":` + data + `}`
	p.live(kept, repaired)
	p.tamper(kept, map[string]any{"colour": "red", "size": 3})
	p.tamper(repaired, map[string]any{"colour": "red", "size": 3})
	p.await(kept, health.Drifted)
	p.await(repaired, health.Ready)

	v := p.signedIn(adminToken)
	marked := textOf(
		v.get(pathOf(kept)).says("widget/kept has drifted", "data.size 3 3").find(`(?s)<tr class="differs">(.*?)</tr>`))
	if !regexp.MustCompile(`^data.colour Differs for \d+s "blue" "red"$`).MatchString(marked) {
		t.Errorf("the marked row is %q", marked)
	}
	v.get(pathOf(repaired)).says(`data.colour "blue" "blue"`).lacks(`class="differs"`)
	v.get("/").says("Drifted 1", "Recent drift repairs widget/repaired", "corrected drift in data.colour")
}

func TestTheListFiltersAndPagesByItsURL(t *testing.T) {
	p := newPlane(t)
	var all []*apiv1.Resource
	for i := range 60 {
		all = append(all, resource("v1", "Secret", fmt.Sprintf("many/s%02d", i), ""))
		all[i].Metadata.Labels = map[string]string{"tens": fmt.Sprint(i / 10)}
	}
	broken := widget("few/broken", `{"fail":{"on":"create","class":"terminal"}}`)
	p.apply(append(all, broken)...)
	p.await(broken, health.Failing)

	v := p.signedIn(adminToken)
	names := func(a answer) (names []string) {
		for _, found := range regexp.MustCompile(`<th scope="row"><a href="[^"]+">([^<]+)`).
			FindAllStringSubmatch(a.is(http.StatusOK).html, -1) {
			names = append(names, found[1])
		}
		return names
	}
	for query, want := range map[string][]string{
		"q=ROKE":                          {"broken"},
		"namespace=few":                   {"broken"},
		"kind=provider.setpoint.dev":      {"compose", "sim"},
		"labels=tens%3D4&q=7":             {"s47"},
		"health=failing":                  {"broken"},
		"condition=Synced%3DFalse":        {"broken"},
		"kind=secret.core&health=failing": nil,
	} {
		if got := names(v.get("/resources?" + query)); !slices.Equal(got, want) {
			t.Errorf("%s lists %v, want %v", query, got, want)
		}
	}
	v.get("/resources?q=nothing").says("No resource matches")
	v.get("/resources?labels=a+in+b").says("is not like key=value")

	first := v.get("/resources?namespace=many").says("All 60")
	second := v.get(first.find(`rel="next" href="([^"]+)"`)).says("51–60 of 60 matches", "Previous").lacks("Next")
	if got := append(names(first), names(second)...); len(got) != 60 ||
		!slices.IsSorted(got) || len(slices.Compact(got)) != 60 {
		t.Errorf("the two pages list %v", got)
	}
}

func TestALivePageFollowsItsResourceAndOutlastsAnOutage(t *testing.T) {
	p := newPlane(t)
	v := p.signedIn(adminToken)
	w := widget("w", `{}`)
	v.get(pathOf(w)).is(http.StatusNotFound)
	until := v.follow(pathOf(w))
	until("its absence", showing("No such resource"))
	p.apply(w)
	until("it is ready", showing("widget/w is live at generation 1."))

	probes := p.stranger()
	probes.url = p.healthURL
	probes.get("/metrics").says("setpoint_console_live_pages 1",
		`setpoint_console_requests_total{code="404",route="summary"} 1`)

	p.stopState()
	until("the outage", func(u update) bool { return u.Trouble == "The state service does not answer" })
	v.get("/").is(http.StatusServiceUnavailable).says("The state service does not answer")
	probes.get("/readyz").is(http.StatusOK)
	p.startState()
	until("the outage is over", func(u update) bool { return u.Trouble == "" })
	p.apply(widget("w", `{"data":{"size":2}}`))
	until("the edit", showing("generation 2"))
}

func TestAnUpdateThatShowsNoEffectIsNoRepair(t *testing.T) {
	p := newPlane(t)
	p.live(widget("w", `{"data":{"size":1}}`))
	w := widget("w", `{"data":{"size":1},"staleFor":"1h"}`)
	p.live(w)
	p.tamper(w, map[string]any{"size": 2})
	v := p.signedIn(adminToken)
	v.get(pathOf(w) + "/events").says("sent an update for drift in data.size").lacks("corrected")
	v.get("/").says("No drift has been repaired recently")
}

func TestADriftCheckCountsAsAnObservationUntilOneFails(t *testing.T) {
	t.Parallel()
	p := startPlane(t, 100*time.Millisecond)
	w := widget("w", `{}`)
	p.live(w)
	relations := func() *apiv1.ListRelationsResponse {
		response, err := p.admin.ListRelations(t.Context(), &apiv1.ListRelationsRequest{Ref: manifest.Ref(w)})
		check(t, err)
		return response
	}
	created := relations()
	eventually(t, "a check has observed it", func() bool {
		return relations().GetObserveTime().AsTime().After(created.GetObserveTime().AsTime())
	})
	if now := relations(); versionOf(now) != versionOf(created) || now.GetUnobserved() {
		t.Errorf("after a check, it is %v", now)
	}

	p.apply(widget("w", `{"fail":{"on":"observe"}}`))
	p.await(w, health.Failing)
	failed := relations().GetObserveTime().AsTime()
	p.reconcile(w)
	if got := relations().GetObserveTime().AsTime(); !got.Equal(failed) || got.Before(created.GetObserveTime().AsTime()) {
		t.Errorf("a failed pass has moved the last observation from %v to %v", failed, got)
	}
	v := p.signedIn(adminToken)
	v.get(pathOf(w)).says("It cannot be observed now", "since it was last observed").lacks("Matched")
	p.live(w)
	v.get(pathOf(w)).says("Matched").lacks("cannot be observed")
}

func versionOf(r *apiv1.ListRelationsResponse) string {
	return r.GetResource().GetMetadata().GetResourceVersion()
}
