package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/setpoint/setpoint/internal/resource/health"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// edited returns a widget that is live at its second generation.
func (p *plane) edited() *apiv1.Resource {
	p.live(widget("w", `{"data":{"size":1}}`))
	w := widget("w", `{"data":{"size":2}}`)
	p.live(w)
	return p.get(w)
}

func TestAnEditorPausesResumesReconcilesAndRollsBack(t *testing.T) {
	p := newPlane(t)
	w := p.edited()
	v := p.signedIn(p.token(apiv1.Role_ROLE_EDITOR, "default"))
	path := pathOf(w)
	form := url.Values{
		"csrf": {v.proof()}, "uid": {v.get(path).says("Pause").lacks("/resume").find(`name="uid" value="([^"]+)"`)},
	}

	v.post(path+"/pause", form).leadsTo(path)
	v.get(path).says("Paused, with all that it owns", "widget/w is paused",
		"Resume", "paused by editor-1").lacks(`/pause"`)
	v.get(path).lacks("Paused, with all")
	v.post(path+"/resume", form).leadsTo(path)
	v.post(path+"/reconcile", form).leadsTo(path)
	v.get(path).says("The pass has ended", "widget/w is live at generation 2.")

	v.get(path+"/history").says("spec.forProvider.data.size − 1 + 2",
		"Roll back to generation 1").lacks("Roll back to generation 2")
	form.Set("tab", "history")
	v.post(path+"/rollback", form).is(http.StatusBadRequest)
	form.Set("generation", "1")
	v.post(path+"/rollback", form).leadsTo(path + "/history")
	v.get(path + "/history").says("rollback to 1 by editor-1")
	if spec := p.get(w).GetSpec(); !strings.Contains(spec, `"size":1`) {
		t.Errorf("after the rollback, the spec is %s", spec)
	}

	form.Set("uid", uuid.NewString()) // As if from a page about an earlier resource of that name.
	v.post(path+"/pause", form).is(http.StatusNotFound)
	p.await(w, health.Ready)
}

func TestNeitherAViewerNorAForgeryCanAct(t *testing.T) {
	p := newPlane(t)
	w := p.edited()
	admin := p.signedIn(adminToken)
	viewer := p.signedIn(p.token(apiv1.Role_ROLE_VIEWER, "default"))
	path := pathOf(w)
	for _, page := range pagesOf(w) {
		viewer.get(page).lacks(`/pause"`, `/resume"`, `/reconcile"`, "Roll back")
	}
	form := func(proof string) url.Values { return url.Values{"csrf": {proof}, "generation": {"1"}} }
	admins := form(admin.proof())
	viewers := form(viewer.proof())
	for _, action := range []string{path + "/pause", path + "/resume", path + "/reconcile", path + "/rollback"} {
		viewer.post(action, viewers).is(http.StatusForbidden).says("may not")
		p.stranger().post(action, admins).leadsTo("/signin?" + url.Values{"next": {path}}.Encode())
		admin.get(action + "?" + admins.Encode()).is(http.StatusNotFound)
		for _, forged := range []answer{
			admin.post(action, form("")),
			admin.post(action, viewers),
			admin.post(action+"?"+admins.Encode(), nil),
			admin.with("Sec-Fetch-Site", "same-site").post(action, admins),
			admin.with("Origin", "http://elsewhere.invalid").post(action, admins),
		} {
			forged.is(http.StatusForbidden).says("Nothing was done")
		}
	}
	p.stranger().with("Sec-Fetch-Site", "cross-site").post("/signin",
		url.Values{"token": {adminToken}}).is(http.StatusForbidden)
	if after := p.get(w).GetMetadata(); after.GetResourceVersion() != w.GetMetadata().GetResourceVersion() {
		t.Errorf("the resource has changed: %v", after)
	}
}

func TestARollbackDestroysNothing(t *testing.T) {
	p := newPlane(t)
	p.live(resource("setpoint.dev/v1", "KindDefinition", "apps.example.com", `{"apiVersion":"example.com/v1","kind":"App",
		"schema":{"type":"object","properties":{"db":{"type":"boolean"},"note":{"type":"string"}}},
		"children":[{"apiVersion":"sim.setpoint.dev/v1","kind":"Widget"}],
		"controller":{"provider":"compose","config":{"resources":[{"id":"db","when":"${self.spec.?db.orValue(false)}",
			"template":{"apiVersion":"sim.setpoint.dev/v1","kind":"Widget","metadata":{"name":"db"},
				"spec":{"deletionPolicy":"Delete","forProvider":{}}}}]}}}`))
	app := func(spec string) *apiv1.Resource { return resource("example.com/v1", "App", "a", spec) }
	p.live(app(`{}`))
	p.live(app(`{"db":true}`))
	p.live(app(`{"db":true,"note":"x"}`))
	v := p.signedIn(adminToken)
	path := pathOf(app(""))
	to := func(generation string) url.Values { return url.Values{"csrf": {v.proof()}, "generation": {generation}} }
	v.get(path + "/history").says("spec.db − true")

	v.post(path+"/rollback", to("1")).is(http.StatusConflict).says("would destroy widget.sim.setpoint.dev/db")
	v.post(path+"/pause", to("")).leadsTo(path)
	v.post(path+"/rollback", to("1")).is(http.StatusConflict).says("cannot be told now")
	if generation := p.get(app("")).GetMetadata().GetGeneration(); generation != 3 {
		t.Errorf("the refused rollbacks have left generation %d", generation)
	}
	v.post(path+"/resume", to("")).leadsTo(path)
	p.await(widget("db", "{}"), health.Ready)
	v.post(path+"/rollback", to("2")).leadsTo(path)
}

func TestAnEditThatWaitsIsNotShownAsLive(t *testing.T) {
	p := newPlane(t)
	p.live(widget("w", `{"data":{"size":1}}`))
	w := widget("w", `{"data":{"size":"wrong"},"fail":{"on":"update"}}`)
	p.apply(w)
	p.await(w, health.Failing)
	v := p.signedIn(adminToken)
	path := pathOf(w)
	form := url.Values{"csrf": {v.proof()}, "generation": {"1"}}
	v.post(path+"/reconcile", form).leadsTo(path)
	v.get(path).says("The pass has not succeeded", "Differs").lacks("No pass has compared")

	v.post(path+"/pause", form).leadsTo(path)
	p.apply(widget("w", `{"data":{"size":"right"}}`))
	v.get(path).says("generation 3 is not live yet", "No pass has compared", `data.size "right" 1`, "as of generation")
	v.post(path+"/rollback", form).leadsTo(path)
	v.get(path).says("It takes effect once")
}
