package console_test

import (
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func TestSigningInAndOut(t *testing.T) {
	p := newPlane(t)
	v := p.stranger()
	v.get("/resources?q=a").leadsTo("/signin?next=%2Fresources%3Fq%3Da")
	v.follow("/")("it says so", func(u update) bool { return u.SignedOut })
	for _, wrong := range []string{"", "guessed-token", "two\nlines"} {
		v.post("/signin", url.Values{"token": {wrong}}).is(http.StatusUnauthorized).says("unknown").lacks("guessed-token")
	}
	v.post("/signin", url.Values{"token": {"worker-token"}}).is(http.StatusForbidden).says("cannot read resources")
	v.get("/").leadsTo("/signin")
	for _, elsewhere := range []string{
		"https://elsewhere.invalid", "//elsewhere.invalid", `/\elsewhere.invalid`, `/resources/../\elsewhere.invalid`,
	} {
		v.post("/signin", url.Values{"token": {adminToken}, "next": {elsewhere}}).leadsTo("/")
	}

	form := url.Values{"token": {adminToken}, "next": {"/resources?q=a"}}
	cookie, err := http.ParseSetCookie(v.post("/signin", form).leadsTo("/resources?q=a").header.Get("Set-Cookie"))
	if err != nil || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Secure {
		t.Errorf("the cookie is %v, %v", cookie, err)
	}
	if proxied := p.stranger().with("X-Forwarded-Proto", "https").post("/signin",
		form).header.Get("Set-Cookie"); !strings.Contains(proxied, "; Secure") {
		t.Errorf("behind a proxy with TLS, the cookie is %s", proxied)
	}

	// Another replica takes both the cookie and the first one's form.
	proof := v.proof()
	copied := p.stranger().with("Cookie", cookie.Name+"="+cookie.Value)
	copied.get("/").is(http.StatusOK)
	until := copied.follow("/")
	until("the page", showing("Overview"))
	other := p.signedIn(adminToken)
	v.url = p.startConsole("127.0.0.1:0")
	v.get("/").is(http.StatusOK).says("Overview", "admin")
	v.post("/signout", nil).is(http.StatusForbidden)
	v.post("/signout", url.Values{"csrf": {proof}}).leadsTo("/signin")
	copied.get("/").leadsTo("/signin")
	until("the end of the session on the first replica", func(u update) bool { return u.SignedOut })
	other.get("/").is(http.StatusOK)
	v.get("/signin").says("You are signed out")
	v.get("/").leadsTo("/signin")
	if strings.Contains(p.log.String(), "-token") {
		t.Errorf("a token was logged:\n%s", &p.log)
	}
}

func TestRevokingATokenEndsItsSession(t *testing.T) {
	p := newPlane(t)
	v := p.signedIn(p.token(apiv1.Role_ROLE_VIEWER, "*"))
	until := v.follow("/")
	until("the page", showing("Overview"))
	_, err := p.admin.RevokeToken(t.Context(), &apiv1.RevokeTokenRequest{Name: "viewer-1"})
	check(t, err)
	until("the end of the session", func(u update) bool { return u.SignedOut })
	v.get("/").leadsTo("/signin")
	v.get("/signin").says("the token viewer-1 was revoked")
}

func TestACopyOfTheCookieIsNoTokenAndReadsAndChangesNothing(t *testing.T) {
	p := newPlane(t)
	w := widget("w", `{}`)
	p.live(w)
	const keyHeader = "Setpoint-Browser-Key"
	owner := p.stranger().with(keyHeader, "the owner's")
	signedIn := owner.post("/signin", url.Values{"token": {adminToken}, "browserKey": {"the owner's"}})
	cookie, err := http.ParseSetCookie(signedIn.header.Get("Set-Cookie"))
	check(t, err)
	decoded, err := base64.RawURLEncoding.DecodeString(cookie.Value)
	if err != nil || strings.Contains(string(decoded), adminToken) {
		t.Errorf("the cookie holds %q, %v", decoded, err)
	}
	_, err = p.admin.As(cookie.Value).GetCaller(t.Context(), &apiv1.GetCallerRequest{})
	if !errors.Is(err, client.ErrUnauthenticated) {
		t.Errorf("as a token, the cookie got %v", err)
	}

	withCookie := func(value string) visitor { return p.stranger().with("Cookie", cookie.Name+"="+value) }
	withCookie(base64.RawURLEncoding.EncodeToString([]byte(adminToken))).get("/").leadsTo("/signin")
	proof := owner.proof()
	for _, path := range []string{"/", "/resources", "/approvals", pathOf(w), pathOf(w) + "/history"} {
		withCookie(cookie.Value).get(path).says("Loading").lacks("widget", "Widget", "admin", proof)
		withCookie(cookie.Value).with(keyHeader, "another").get(path).is(http.StatusSeeOther)
		for _, key := range []string{"", "another"} {
			first := withCookie(cookie.Value).with(keyHeader, key).follow(path)("an update", func(update) bool { return true })
			if first != (update{SignedOut: true}) {
				t.Errorf("with the key %q, the stream of %s sends %v", key, path, first)
			}
		}
	}
	owner.follow("/")("the page", showing("Overview"))
	for _, key := range []string{"", "another"} {
		withCookie(cookie.Value).post(pathOf(w)+"/pause", url.Values{"csrf": {proof}, "browserKey": {key}}).
			leadsTo("/signin?next=" + url.QueryEscape(pathOf(w)))
	}
	owner.post(pathOf(w)+"/pause", url.Values{"csrf": {proof}, "browserKey": {"the owner's"}}).leadsTo(pathOf(w))
	owner.get(pathOf(w)).says("Paused, with all that it owns.") // It would say so if a copy had paused it first.
	p.await(w, health.Paused)

	p.sessionKey = "another key"
	owner.url = p.startConsole("127.0.0.1:0")
	owner.get("/").leadsTo("/signin")
}
