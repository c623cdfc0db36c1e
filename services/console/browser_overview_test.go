//go:build browser

package console_test

import (
	"fmt"
	"net/url"
	"regexp"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/providers/postgres"
	"github.com/setpoint/setpoint/services/providers/sim/simworld"
)

func TestBrowserCountsTheUsersResourcesSeparately(t *testing.T) {
	p := newPlane(t)
	p.live(resource("v1", "Secret", "login", ""), resource("sim.setpoint.dev/v1", "ProviderConfig", "default", "{}"))
	b := p.adminTab("/")
	b.sees("#totals", "0 resources · 0 managed")
	b.sees("#tile-ready", "Ready 0")
	b.sees("#supporting", "provider setpoint.dev 2")

	p.brokenShop()
	b.sees("#totals", "8 resources · 4 managed")
	b.sees("#tile-ready", "Ready 4")
	b.click("#tile-ready")
	b.sees("#matches", "4 matches")
	b.click(".brand")
	b.click("#managed")
	b.sees("#matches", "4 matches")
	b.sees(".chips", "All 4")
	b.seesNo("#results", "shop")
}

func TestBrowserPutsTheNamespaceWithTheMostFailuresFirst(t *testing.T) {
	p := newPlane(t)
	var all []*apiv1.Resource
	for i := range 24 {
		namespace := fmt.Sprint("team-", i)
		if i >= 21 {
			namespace = "worst"
		}
		all = append(all, widget(fmt.Sprintf("%s/w%d", namespace, i), `{"fail":{"on":"create","class":"terminal"}}`))
	}
	p.apply(all...)
	b := p.adminTab("/")
	b.sees("#tile-failing", "Failing 24")
	b.sees("#by-namespace tbody tr:first-child", "worst")
	b.sees("#by-namespace header", "2 more, with 2 failing")
}

func TestBrowserListsARepairOnceItHasWorked(t *testing.T) {
	p := newPlane(t)
	p.live(widget("w", `{}`))
	w := widget("w", `{"fail":{"on":"create","message":"no room"}}`)
	p.live(w)
	p.byHand(simworld.Delete, w, nil)
	p.reconcile(w)
	b := p.adminTab("/")
	b.sees("#failures", "no room")
	b.sees("#repairs", "No drift has been repaired recently")

	p.live(widget("w", `{}`))
	b.sees("#repairs", `"w" had gone, and was created again`)
}

func TestBrowserGroupsFailuresUnderTheirProviderConfig(t *testing.T) {
	p := newPlane(t)
	p.live(p.startProvider("postgres", postgres.New))
	server, err := url.Parse(pgtest.Database(t))
	check(t, err)
	all := []*apiv1.Resource{
		resource("postgres.setpoint.dev/v1", "ProviderConfig", "default",
			fmt.Sprintf(`{"host":%q,"port":%s,"username":%q,"password":{"$from":"secret/login","key":"password"}}`,
				server.Hostname(), server.Port(), server.User.Username())),
		resource("v1", "Secret", "login", ""),
		widget("unrelated", `{"fail":{"on":"create","class":"terminal"}}`),
	}
	all[1].StringData = map[string]string{"password": "mistyped"}
	for i := range 7 {
		all = append(all, resource("postgres.setpoint.dev/v1", "Role", fmt.Sprint("app-", i), `{"forProvider":{}}`))
	}
	p.apply(all...)
	b := p.adminTab("/")
	b.sees("#failures tbody tr:first-child", "default providerconfig")
	b.sees("#failures tbody tr:first-child", "password authentication failed")
	b.sees("#failures .users", "7 resources that use it are failing")
	b.sees("#failures", "unrelated")
	b.seesNo("#failures", "app-")

	b.click("#failures .users")
	b.sees("#matches", "7 matches")
	b.sees("#results", "app-6")
	b.click("#using a")
	b.sees("#cause", "providerconfig/default cannot connect")
}

func TestBrowserShowsANamespacesTokenOnlyThatNamespace(t *testing.T) {
	p := newPlane(t)
	theirs := widget("rivals/takeover", `{}`)
	ours := widget("ours/mine", `{}`)
	ours.Metadata.Annotations = map[string]string{manifest.ExternalName: "shared"}
	theirs.Metadata.Annotations = ours.GetMetadata().GetAnnotations()
	p.live(theirs)
	p.apply(ours)
	p.await(ours, health.Failing)
	p.signedIn(adminToken).get("/").says("Backlog", "claimed")

	foreign := regexp.MustCompile(`rivals|takeover|Backlog|\d claimed`)
	b := p.tabOf(p.token(apiv1.Role_ROLE_VIEWER, "ours"), "/")
	for _, path := range pagesOf(ours) {
		b.visit(p.url + path)
		b.sees("main", "already has an owner, a resource of another namespace")
		if found := foreign.FindString(b.eval(`document.body.innerHTML`)); found != "" {
			t.Errorf("%s shows %q", path, found)
		}
	}
}
