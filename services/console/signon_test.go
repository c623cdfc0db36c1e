package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/oidctest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// groupBinding gives a role in a namespace to a group of the provider "company".
func groupBinding(group, role, namespace string) *apiv1.Resource {
	return resource("setpoint.dev/v1", "RoleBinding", group, fmt.Sprintf(
		`{"identityProvider":"company","when":"claims.groups.exists(g, g.endsWith('%s'))","role":%q,"namespaces":[%q]}`,
		group, role, namespace))
}

// visitIssuer starts a sign-in, and returns the path with which the issuer sends the browser back.
func (v visitor) visitIssuer(issuer *oidctest.Issuer, next string) string {
	v.t.Helper()
	leaving := v.post("/signin", url.Values{"issuer": {"company"}, "next": {next}}).is(http.StatusOK)
	back := issuer.Authorize(strings.TrimPrefix(leaving.header.Get("Refresh"), "0; url="))
	if !strings.HasPrefix(back.String(), v.url+"/signin/callback?") {
		v.t.Fatalf("the issuer sends the browser to %s", back)
	}
	return back.RequestURI()
}

func TestSigningInThroughAnIssuer(t *testing.T) {
	p := newPlane(t)
	issuer := oidctest.New(t)
	ours, theirs := widget("ours", `{}`), widget("theirs", `{}`)
	theirs.Metadata.Namespace = "other"
	p.apply(ours, theirs, groupBinding("shop", "editor", "default"), groupBinding("staff", "viewer", "other"),
		resource("setpoint.dev/v1", "IdentityProvider", "company", `{"issuer":"`+issuer.URL+`","audience":"setpoint"}`))
	v := p.stranger()
	v.get("/signin").says("Sign in with company")

	v.get(v.visitIssuer(issuer, "/")).is(http.StatusUnauthorized).says("access_denied")
	issuer.SignInAs(oidctest.Person("mallory"))
	v.get(v.visitIssuer(issuer, "/")).is(http.StatusForbidden).says("no RoleBinding matches company:mallory@example.com")

	issuer.SignInAs(oidctest.Person("ann", "shop", "staff"))
	back := v.visitIssuer(issuer, "/approvals")
	another := p.stranger()
	another.visitIssuer(issuer, "/")
	another.get(back).is(http.StatusBadRequest).says("not started in this browser")
	v.url = p.startConsole("127.0.0.1:0")
	v.get(back).leadsTo("/approvals")

	v.get(pathOf(ours)).says("company:ann@example.com editor in default; viewer in other", "Pause")
	v.get(pathOf(theirs)).is(http.StatusOK).lacks("/pause")
	form := url.Values{"csrf": {v.proof()}}
	v.post(pathOf(theirs)+"/pause", form).is(http.StatusForbidden)
	v.post(pathOf(ours)+"/pause", form).leadsTo(pathOf(ours))

	again := p.stranger()
	again.url = v.url
	back = again.visitIssuer(issuer, "/")
	issuer.Set(func(s *oidctest.Settings) { s.Down = true })
	again.get(back).is(http.StatusBadGateway).says("is not available")
	v.post("/signout", form).leadsTo("/signin")
	p.signedIn(adminToken).get("/").is(http.StatusOK)
}
