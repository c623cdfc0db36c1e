package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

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
	for _, elsewhere := range []string{"https://elsewhere.invalid", "//elsewhere.invalid", `/\elsewhere.invalid`, `/resources/../\elsewhere.invalid`} {
		v.post("/signin", url.Values{"token": {adminToken}, "next": {elsewhere}}).leadsTo("/")
	}

	form := url.Values{"token": {adminToken}, "next": {"/resources?q=a"}}
	cookie, err := http.ParseSetCookie(v.post("/signin", form).leadsTo("/resources?q=a").header.Get("Set-Cookie"))
	if err != nil || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Secure {
		t.Errorf("the cookie is %v, %v", cookie, err)
	}
	if proxied := p.stranger().with("X-Forwarded-Proto", "https").post("/signin", form).header.Get("Set-Cookie"); !strings.Contains(proxied, "; Secure") {
		t.Errorf("behind a proxy with TLS, the cookie is %s", proxied)
	}

	// Another replica takes both the cookie and the first one's form.
	proof := v.proof()
	v.url = p.startConsole("127.0.0.1:0")
	v.get("/").is(http.StatusOK).says("Overview", "admin")
	v.post("/signout", nil).is(http.StatusForbidden)
	until := v.follow("/")
	until("the page", showing("Overview"))
	v.post("/signout", url.Values{"csrf": {proof}}).leadsTo("/signin")
	until("it asks for the cookie again", func(u update) bool { return u.Reconnect })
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
	v.get("/signin").says("expired or was revoked")
}
