//go:build browser

package console_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/jackc/pgx/v5"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/node"
	"github.com/setpoint/setpoint/services/providers/sim/simworld"
)

func TestBrowserSaysWhenAPausedResourceWasLastObserved(t *testing.T) {
	p := newPlane(t)
	w := widget("w", `{"data":{"colour":"blue"}}`)
	p.live(w)
	b := p.adminTab(pathOf(w))
	b.sees("#conditions", "Matched")
	b.click("#pause button")
	b.sees(".notice", "Paused")
	p.byHand(simworld.Update, w, map[string]any{"colour": "red"})
	b.sees("#unobserved", "It is not observed while it is paused")
	b.sees("#unobserved time", "ago")
	b.sees("#fields thead", "Last observed")
	b.sees("#conditions", "UpToDate Unknown")
	b.seesNo("#conditions", "Matched")

	// Someone else resumes it.
	_, err := p.admin.Resume(t.Context(), &apiv1.ResumeRequest{Resources: []*apiv1.ResourceRef{manifest.Ref(w)}})
	check(t, err)
	b.sees("#events", "corrected drift in data.colour")
	b.seesNo("#unobserved, .notice", "")
}

func TestBrowserReportsTheActualResultOfAnAction(t *testing.T) {
	p := newPlane(t)
	w := p.edited()
	b := p.adminTab(pathOf(w) + "/history")
	// The copy is the form of a page that has not heard of someone else's rollback.
	b.eval(`window.stale = document.querySelector(".rollback form").cloneNode(true), ""`)
	_, err := p.admin.Rollback(t.Context(), &apiv1.RollbackRequest{Ref: manifest.Ref(w), Generation: 1})
	check(t, err)
	p.await(w, health.Ready)
	b.eval(`document.body.append(window.stale), window.stale.submit(), ""`)
	b.sees(".notice", "Nothing was changed: the spec is already that of generation 1.")

	p.reconcile(w)
	p.reconcile(w)
	store, err := pgx.Connect(t.Context(), p.state.DatabaseURL)
	check(t, err)
	defer func() { _ = store.Close(t.Context()) }()
	_, err = store.Exec(t.Context(), `UPDATE events SET first_at = now() - interval '49 minutes',
		last_at = now() - interval '30 minutes'`)
	check(t, err)
	b.click(`.tabs [href$="/events"]`)
	b.sees("#events", "times in 19m")
}

func TestBrowserShowsAPodsLatestOutput(t *testing.T) {
	p := newPlane(t)
	dir := t.TempDir()
	p.run(func(ctx context.Context) error {
		return node.Run(ctx, node.Config{
			Server: p.address, Token: adminToken, Name: "here", DataDir: dir,
			DockerHost: node.NoDocker, StopPods: true, StopTimeout: patience,
		})
	})
	flag := filepath.Join(t.TempDir(), "flag")
	script := `seq -f line-%g 200; until [ -e ` + flag + ` ]; do sleep 0.1; done; printf '\033[31m<b>done</b>\033[0m\n'`
	spec := fmt.Sprintf(`{"restartPolicy":"Never","containers":[{"name":"main","command":["sh","-c",%q]}]}`, script)
	p.apply(resource("v1", "Pod", "talker", spec))
	path := "/resources/pod.core/default/talker"
	b := p.adminTab(path)
	b.sees("#output-main", "line-200")
	b.seesNo("#output-main", "line-150")
	check(t, os.WriteFile(flag, nil, 0o600))
	b.sees("#output-main", "line-200 <b>done</b>")
	b.wasNotReloaded()
	p.signedIn(p.token(apiv1.Role_ROLE_VIEWER, "default")).get(path).says("Your token cannot read logs").lacks("line-200")
}

func TestBrowserSignsOutOfEveryWindow(t *testing.T) {
	p := newPlane(t)
	other := p.adminTab("/resources")
	b := other.another()
	b.visit(p.url)
	b.click(`[action="/signout"] button`)
	b.sees("h1", "Sign in")
	other.sees("h1", "Sign in")

	probes := p.stranger()
	probes.url = p.healthURL
	eventually(t, "no stream is left", func() bool {
		return strings.Contains(probes.get("/metrics").html, "setpoint_console_live_pages 0")
	})
}

// sideways names what a person would have to scroll sideways for, or could not read to its end.
const sideways = `[...document
	.querySelectorAll("html, .scroll:not(.canvas), .card, .health, .cause, .status, .command, .root")]
	.filter(e => e.checkVisibility())
	.filter(e => e.scrollWidth > e.clientWidth + 1 && !e.closest("svg") ||
		e.getBoundingClientRect().left < 0 || e.getBoundingClientRect().right > 390)
	.map(e => e.outerHTML.slice(0, 80)).join("\n")`

func TestBrowserFitsAPhone(t *testing.T) {
	p := newPlane(t)
	shop, server, database := p.brokenShop()
	const namespace, format = "a-namespace-with-a-rather-long-name", "payments-production-%s-credentials"
	all := []*apiv1.Resource{resource("v1", "Secret", namespace+"/shared", "")}
	for _, word := range []string{"reader", "writer"} {
		all = append(all, resource("sim.setpoint.dev/v1", "Widget", namespace+"/"+fmt.Sprintf(format, word),
			`{"dependsOn":["secret/shared"],"ifMissing":"Hold","forProvider":{}}`))
	}
	p.live(all...)
	missing := all[1]
	p.byHand(simworld.Delete, missing, nil)
	p.reconcile(missing)
	p.await(missing, health.Failing)

	b := p.adminTab("/approvals")
	b.do(chromedp.EmulateViewport(390, 800))
	for _, path := range slices.Concat(pagesOf(missing), []string{pathOf(shop), pathOf(server), pathOf(database)}) {
		b.visit(p.url + path)
		if found := b.eval(sideways); found != "" {
			t.Errorf("%s does not fit:\n%s", path, found)
		}
		if path == "/" || path == "/resources" {
			b.sees(".resources", quotaError)
			b.sees(".resources .command", "setpoint resolve widget/"+missing.GetMetadata().GetName()+" --create -n "+namespace)
		}
	}
	b.visit(p.url + pathOf(all[0]))
	b.sees("#graph .name", "reader")
	b.sees("#graph .name", "writer")
}
