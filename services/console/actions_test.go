package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/setpoint/setpoint/internal/health"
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
	v, path := p.signedIn(p.token(apiv1.Role_ROLE_EDITOR, "default")), pathOf(w)
	form := url.Values{"csrf": {v.proof()}, "uid": {v.get(path).says("Pause").lacks("/resume").find(`name="uid" value="([^"]+)"`)}}

	v.post(path+"/pause", form).leadsTo(path)
	v.get(path).says("Paused, with all that it owns", "widget/w is on hold", "Resume", "paused by editor-1").lacks(`/pause"`)
	v.get(path).lacks("Paused, with all")
	v.post(path+"/resume", form).leadsTo(path)
	v.post(path+"/reconcile", form).leadsTo(path)
	v.get(path).says("The pass has ended", "widget/w is live at generation 2.")

	v.get(path+"/history").says("spec.forProvider.data.size − 1 + 2", "Roll back to generation 1").lacks("Roll back to generation 2")
	form.Set("tab", "history")
	v.post(path+"/rollback", form).is(http.StatusBadRequest)
	form.Set("generation", "1")
	v.post(path+"/rollback", form).leadsTo(path + "/history")
	v.get(path + "/history").says("rollback to 1 by editor-1")
	if spec := p.get(w).GetSpec(); !strings.Contains(spec, `"size":1`) {
		t.Errorf("after the rollback, the spec is %s", spec)
	}

	form.Set("uid", uuid.NewString()) // A page about an earlier namesake.
	v.post(path+"/pause", form).is(http.StatusNotFound)
	p.await(w, health.Ready)
}

func TestNeitherAViewerNorAForgeryCanAct(t *testing.T) {
	p := newPlane(t)
	w := p.edited()
	admin, viewer, path := p.signedIn(adminToken), p.signedIn(p.token(apiv1.Role_ROLE_VIEWER, "default")), pathOf(w)
	for _, page := range pagesOf(w) {
		viewer.get(page).lacks(`/pause"`, `/resume"`, `/reconcile"`, "Roll back")
	}
	form := func(proof string) url.Values { return url.Values{"csrf": {proof}, "generation": {"1"}} }
	admins, viewers := form(admin.proof()), form(viewer.proof())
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
	p.stranger().with("Sec-Fetch-Site", "cross-site").post("/signin", url.Values{"token": {adminToken}}).is(http.StatusForbidden)
	if after := p.get(w).GetMetadata(); after.GetResourceVersion() != w.GetMetadata().GetResourceVersion() {
		t.Errorf("the resource has changed: %v", after)
	}
}
