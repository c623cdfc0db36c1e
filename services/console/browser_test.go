//go:build browser

package console_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/setpoint/setpoint/internal/resource/health"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/console"
)

func TestBrowserSignsInByKeyboardAndByLink(t *testing.T) {
	p := newPlane(t)
	b := p.newTab()
	b.do(chromedp.Navigate(p.url + "/resources?kind=provider.setpoint.dev"))
	eventually(t, "the token's field has the focus", func() bool {
		return b.eval(`document.activeElement.name ?? ""`) == "token"
	})
	b.do(chromedp.KeyEvent(adminToken + kb.Enter))
	b.sees("#results", "compose")
	b.sees("#connection", "Live")
	b.search("sim" + kb.Enter)
	b.sees("#results tbody tr:only-child", "sim")
	if got := b.eval(`location.search`); got != "?q=sim&kind=provider.setpoint.dev" {
		t.Errorf("the filters in the URL are %q", got)
	}
	b.click(`[action="/signout"] button`)
	b.sees(".notice", "You are signed out")

	b.do(chromedp.Navigate("about:blank"),
		chromedp.Navigate(console.SignInLink(p.url, p.token(apiv1.Role_ROLE_VIEWER, "default"))))
	b.sees(".viewer", "viewer-1 viewer in default")
	if reachable := b.eval(`document.cookie + navigation.entries().map(e => e.url)`); strings.Contains(reachable,
		"setpoint_") {
		t.Errorf("the token is in reach of scripts, or in the tab's history: %s", reachable)
	}
	_, err := p.admin.RevokeToken(t.Context(), &apiv1.RevokeTokenRequest{Name: "viewer-1"})
	check(t, err)
	b.sees(".notice", "the token viewer-1 was revoked")
}

func TestBrowserThatHasLostItsKeySignsInAgain(t *testing.T) {
	p := newPlane(t)
	b := p.adminTab("/resources")
	b.eval(`localStorage.clear(), ""`)
	b.click(`.top [href="/approvals"]`)
	b.sees(".notice", "this session was started in another browser")
	b.sees("h1", "Sign in")
}

func TestBrowserSeesCreatingBecomeReady(t *testing.T) {
	p := newPlane(t)
	// The failing dependency delays the create for as long as the browser needs.
	dependency := widget("dependency", `{"fail":{"on":"create","class":"terminal"}}`)
	w := resource("sim.setpoint.dev/v1", "Widget", "w",
		`{"forProvider":{"readyAfter":"300ms"},"dependsOn":["widget/dependency"]}`)
	p.apply(dependency, w)
	b := p.adminTab(pathOf(w))
	b.sees("#conditions", "Ready False Creating")
	b.sees("#health", "Converging")
	b.eval(`document.querySelector("#pause button").focus(), ""`)

	p.apply(widget("dependency", `{}`))
	b.sees("#health", "Ready")
	b.sees("#cause", "widget/w is live at generation 1.")
	b.sees("#events", "CreatedExternalResource")
	b.wasNotReloaded()

	// The focus has outlasted the updates.
	b.do(chromedp.KeyEvent(kb.Enter))
	b.sees("#health", "Paused")
	b.click("#resume button")
	b.sees("#health", "Ready")
}

func TestBrowserSeesADriftAndItsRepair(t *testing.T) {
	p := newPlane(t)
	w := widget("w", `{"data":{"colour":"blue"}}`)
	p.live(w)
	b := p.adminTab(pathOf(w))

	// The freeze holds the repair back.
	all := &apiv1.FreezeScope{Scope: &apiv1.FreezeScope_All{All: true}}
	_, err := p.admin.Freeze(t.Context(), &apiv1.FreezeRequest{Scope: all})
	check(t, err)
	p.tamper(w, map[string]any{"colour": "red"})
	b.sees(".differs", "data.colour Differs")
	b.sees(".differs", `"blue" "red"`)

	_, err = p.admin.Unfreeze(t.Context(), &apiv1.UnfreezeRequest{Scope: all})
	check(t, err)
	b.sees("#fields tr:not(.differs)", `data.colour "blue" "blue"`)
	b.sees("#events", "corrected drift in data.colour")
	b.wasNotReloaded()
	b.click(".brand")
	b.sees("#repairs", "widget/w")
}

func TestBrowserFindsTheFailingLeafOfAComposition(t *testing.T) {
	p := newPlane(t)
	shop, _, _ := p.brokenShop()
	b := p.adminTab(pathOf(shop))
	b.sees("#cause", "shop/books is not ready because widget/books-api-db is failing: "+quotaError)
	b.sees("#graph .node.failing", "books-api-db")
	b.click(`#graph .node.failing[href$="/books-api-db"]`)
	b.sees("h1", "books-api-db")
	b.click(`.tabs [href$="/passes"]`)
	b.sees(".pass", quotaError)
	b.sees(".waterfall", "create")
}

func TestBrowserApprovesAHeldStep(t *testing.T) {
	p := newPlane(t)
	orders := p.fullStream()
	b := p.adminTab("/")
	b.click(`.top [href="/approvals"]`)
	b.sees("#held", "Nothing is held")
	b.visit(p.url + "/approvals")

	// A step that has just appeared cannot be hit by a click that was meant for something else.
	b.eval(`new MutationObserver(() => {
		window.arrivedDisabled ??= document.querySelector("#held button")?.disabled
	}).observe(document.body, {childList: true, subtree: true}), ""`)
	p.apply(stream(90))
	b.sees("#held", "10 of 100 messages")
	b.wasNotReloaded()
	if b.eval(`String(window.arrivedDisabled)`) != "true" {
		t.Error("the button of a new step could be pressed at once")
	}
	orders.holds(100)

	b.click("#held button:enabled")
	b.sees(".notice", "Approved the trim of stream/orders")
	p.await(stream(0), health.Ready)
	orders.holds(90)
}

func TestBrowserSaysWhenItIsDisconnectedAndCatchesUp(t *testing.T) {
	p := newPlane(t)
	b := p.adminTab("/resources")
	b.search("half typed")
	p.stopConsole()
	b.sees("#stale", "The console cannot be reached")
	b.sees("#connection", "Disconnected")

	p.apply(widget("meanwhile", `{}`))
	p.startConsole(strings.TrimPrefix(p.url, "http://"))
	b.sees("#results", "meanwhile")
	b.sees("#connection", "Live")
	b.wasNotReloaded()
	if got := b.eval(`document.activeElement.value`); got != "half typed" {
		t.Errorf("the search field holds %q", got)
	}
}
