package console_test

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/health"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func TestWhatUsersWriteStaysText(t *testing.T) {
	p := newPlane(t)
	const hostile = `"'></title></svg><script>alert(1)</script><img src=x onerror=alert(1)>`
	quoted, err := json.Marshal(hostile + "\n\ndata: {\"signedOut\":true}\n\n")
	check(t, err)
	text := string(quoted)
	w := widget("w", `{"data":{`+text+`:`+text+`}}`)
	w.Metadata.Annotations = map[string]string{"note": hostile}
	p.live(w)
	p.tamper(w, map[string]any{hostile: hostile})
	w.Spec = `{"forProvider":{"data":{"a":` + text + `},"fail":{"on":"update","class":"terminal","message":` + text + `}}}`
	p.apply(w)
	p.await(w, health.Failing)
	_, err = p.admin.Freeze(t.Context(), &apiv1.FreezeRequest{
		Scope: &apiv1.FreezeScope{Scope: &apiv1.FreezeScope_Namespace{Namespace: "other"}}, Reason: hostile,
	})
	check(t, err)

	v := p.signedIn(adminToken)
	paths := pagesOf(w)
	for _, parameter := range []string{"kind", "namespace", "labels", "health", "condition"} {
		paths = append(paths, "/resources?"+url.Values{parameter: {hostile}}.Encode())
	}
	part := url.PathEscape(hostile)
	paths = append(paths, "/resources/widget/default/"+part,
		"/resources/widget/"+part+"/w", "/resources/"+part+"/default/w")
	markup := []string{"<script>", "<img src=x", "</title></svg>"}
	for _, path := range paths {
		// Some refusals quote it, with backslashes.
		v.get(path).says("<script>alert(1)</script>").lacks(markup...)
		first := v.follow(path)("anything", func(update) bool { return true })
		answer{t: t, request: "the stream of " + path, html: first.HTML}.says("<script>alert(1)</script>").lacks(markup...)
	}
	if got := v.get("/resources?" + url.Values{"q": {hostile}}.Encode()).lacks(markup...).
		find(`name="q" value="([^"]*)"`); got != hostile {
		t.Errorf("the search field holds %q", got)
	}
	v.get("/signin?" + url.Values{"next": {"/resources" + hostile}}.Encode()).lacks(markup...)
}

func TestEveryPageHasAndObeysAStrictContentSecurityPolicy(t *testing.T) {
	p := newPlane(t)
	shop, _, database := p.brokenShop()
	v := p.signedIn(adminToken)
	script := v.get("/").find(`<script type="module" src="([^"]+)"`)
	forbidden := regexp.MustCompile(
		`<style|\sstyle=|\son\w+=|<script[^>]*>[^<]|(src|action)="[^/]|<link[^>]*href="[^/]|ZgotmplZ`)
	for _, path := range append(pagesOf(shop, database), "/approvals", "/signin", "/nowhere", script) {
		a := v.get(path)
		policy := a.header.Get("Content-Security-Policy")
		if !strings.HasPrefix(policy, "default-src 'none';") || !strings.Contains(policy, "frame-ancestors 'none'") ||
			strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", path, policy)
		}
		if found := forbidden.FindString(a.html); found != "" {
			t.Errorf("%s holds %q", path, found)
		}
		if cached := a.header.Get("Cache-Control") != "no-store"; cached != (path == script) {
			t.Errorf("%s has Cache-Control: %s", path, a.header.Get("Cache-Control"))
		}
	}
}

func TestNoPageHoldsASecret(t *testing.T) {
	p := newPlane(t)
	login := resource("v1", "Secret", "login", "")
	login.StringData = map[string]string{"password": "first-hunter2"}
	const password = `"password":{"$from":"secret/login","key":"password"}`
	w := widget("w", `{`+password+`}`)
	leaky := widget("leaky", `{`+password+`,"fail":{"on":"create","class":"terminal","echoPassword":true}}`)
	p.live(login, w)
	login.StringData["password"] = "second-hunter2"
	p.live(login, w)
	p.apply(leaky)
	p.await(leaky, health.Failing)

	v := p.signedIn(adminToken)
	for _, path := range pagesOf(login, w, leaky) {
		v.get(path).is(http.StatusOK).lacks("hunter2", base64.RawStdEncoding.EncodeToString([]byte("second-hunter2")),
			adminToken, base64.RawURLEncoding.EncodeToString([]byte(adminToken)))
	}
	v.get(pathOf(login)).says("password (sensitive)")
	v.get(pathOf(login) + "/history").says("stringData.password changed (sensitive)")
	v.get(pathOf(leaky)).says("(password ", "(from secret/login: password)")
}

func TestANamespacesViewerSeesNothingOfAnother(t *testing.T) {
	p := newPlane(t)
	ours := widget("ours/mine", `{}`)
	theirs := widget("rivals/merger", `{"data":{"bid":1}}`)
	broken := widget("rivals/takeover", `{"fail":{"on":"create","class":"terminal"}}`)
	p.live(ours, theirs)
	p.tamper(theirs, map[string]any{"bid": 2})
	p.apply(broken)
	p.await(broken, health.Failing)
	p.signedIn(adminToken).get("/").says("rivals", "merger", "takeover", "3 resources")

	v := p.signedIn(p.token(apiv1.Role_ROLE_VIEWER, "ours"))
	for _, path := range append(pagesOf(ours), "/resources?q=er", "/resources?health=failing") {
		v.get(path).is(http.StatusOK).lacks("rivals", "merger", "takeover")
	}
	v.get("/").says("1 resource", "Failing 0", "No drift has been repaired")
	v.get("/resources?namespace=rivals").says("may not read the namespace rivals").lacks("merger")
	for _, path := range pagesOf(theirs, widget("rivals/absent", "{}"))[2:] {
		v.get(path).is(http.StatusForbidden).lacks("bid")
		v.follow(path)("the refusal", showing("Your role does not allow this"))
	}
}
