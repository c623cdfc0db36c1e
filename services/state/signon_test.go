package state_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/internal/testkit/oidctest"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const unauthenticated = "UNAUTHENTICATED"

func own(kind, name, spec string) *apiv1.Resource {
	return &apiv1.Resource{ApiVersion: "setpoint.dev/v1", Kind: kind, Metadata: &apiv1.Metadata{Name: name}, Spec: spec}
}

// identityProvider takes further members of the spec, each after a comma.
func identityProvider(name string, issuer *oidctest.Issuer, more string) *apiv1.Resource {
	return own("IdentityProvider", name, fmt.Sprintf(`{"issuer":%q,"audience":"setpoint"%s}`, issuer.URL, more))
}

func roleBinding(name, when, grant string) *apiv1.Resource {
	return own("RoleBinding", name, fmt.Sprintf(`{"identityProvider":"company","when":%q,%s}`, when, grant))
}

func groupBinding(group, role, namespace string) *apiv1.Resource {
	return roleBinding(group, "'"+group+"' in claims.groups", fmt.Sprintf(`"role":%q,"namespaces":[%q]`, role, namespace))
}

// withIssuer adds the provider "company", whose groups "staff" and "shop" view "theirs" and edit "ours".
func (p *controlPlane) withIssuer() *oidctest.Issuer {
	issuer := oidctest.New(p.t)
	p.apply(identityProvider("company", issuer, ""),
		groupBinding("staff", "viewer", "theirs"), groupBinding("shop", "editor", "ours"))
	return issuer
}

func (p *controlPlane) tryCaller(secret string) error {
	_, err := p.withToken(secret).api.GetCaller(p.ctx, &apiv1.GetCallerRequest{})
	return err
}

// whoIs returns the name of a secret's principal, followed by those of its RoleBindings.
func (p *controlPlane) whoIs(secret string) string {
	p.t.Helper()
	caller, err := p.withToken(secret).api.GetCaller(p.ctx, &apiv1.GetCallerRequest{})
	check(p.t, err)
	words := []string{caller.GetName()}
	for _, grant := range caller.GetGrants() {
		words = append(words, grant.GetRoleBinding())
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

// beginSignIn returns the request that finishes a sign-in.
func (p *controlPlane) beginSignIn(issuer *oidctest.Issuer) *apiv1.FinishSignInRequest {
	p.t.Helper()
	begun, err := p.withToken("").api.BeginSignIn(p.ctx,
		&apiv1.BeginSignInRequest{IdentityProvider: "company", RedirectUri: "http://127.0.0.1/callback"})
	check(p.t, err)
	code := issuer.Authorize(begun.GetUrl()).Query().Get("code")
	return &apiv1.FinishSignInRequest{Attempt: begun.GetAttempt(), Code: code}
}

func (p *controlPlane) signIn(issuer *oidctest.Issuer, person oidctest.Claims) string {
	p.t.Helper()
	issuer.SignInAs(person)
	finished, err := p.withToken("").api.FinishSignIn(p.ctx, p.beginSignIn(issuer))
	check(p.t, err)
	return finished.GetSecret()
}

// openWatch starts a watch, and returns a function that waits for its error.
func (p *controlPlane) openWatch(secret string) func() error {
	p.t.Helper()
	stream, err := p.withToken(secret).api.Watch(p.ctx, &apiv1.WatchRequest{})
	check(p.t, err)
	_, err = stream.Recv()
	check(p.t, err)
	return func() (err error) {
		for err == nil {
			_, err = stream.Recv()
		}
		return err
	}
}

func TestTokenOfAnIssuerIsCheckedAndNamed(t *testing.T) {
	p := newControlPlane(t)
	issuer, stranger := p.withIssuer(), oidctest.New(t)
	p.apply(identityProvider("other", stranger, `,"username":"claims.login"`),
		roleBinding("costly", "lists.range(1000).all(a, lists.range(1000).all(b, true))", `"role":"admin"`),
		roleBinding("negated", "!('contractors' in claims.missing)", `"role":"admin"`))
	for want, claims := range map[string]oidctest.Claims{
		"company:ann@example.com shop staff": oidctest.Person("ann", "staff", "shop"),
		"company:someone":                    {"email": "ann@example.com", "email_verified": false},
		"company:admin":                      {"sub": "admin"},
		"company:a%20b%0A%25%D0%B0":          {"sub": "a b\n%\u0430"},
		"company:acme/shop/runs/7":           {"repository": "acme/shop", "run_id": "7", "aud": []string{"x", "setpoint"}},
		"company:acme/shop/pipelines/7":      {"project_path": "acme/shop", "pipeline_id": "7"},
	} {
		equal(t, "the principal", p.whoIs(issuer.Token(claims)), want)
	}
	equal(t, "another provider's principal",
		p.whoIs(stranger.Token(oidctest.Claims{"login": "ann", "groups": []string{"shop"}})), "other:ann")

	_, payload, _ := strings.Cut(issuer.Token(nil), ".")
	withHeader := func(header string) string {
		return base64.RawURLEncoding.EncodeToString([]byte(header)) + "." + payload
	}
	for words, token := range map[string]string{
		`from the issuer "https://unknown.invalid"`: issuer.Token(oidctest.Claims{"iss": "https://unknown.invalid"}),
		`for the audience "vault"`:                  issuer.Token(oidctest.Claims{"aud": "vault"}),
		"expired at 2001":                           issuer.Token(oidctest.Claims{"exp": 1e9}),
		"has no expiry":                             issuer.Token(oidctest.Claims{"exp": nil}),
		"has no subject":                            issuer.Token(oidctest.Claims{"sub": nil}),
		"not before":                                issuer.Token(oidctest.Claims{"nbf": time.Now().Add(time.Hour).Unix()}),
		"is not from a key that":                    stranger.Token(oidctest.Claims{"iss": issuer.URL}),
		"gives no name":                             stranger.Token(nil),
		`the algorithm "none"`:                      withHeader(`{"alg":"none"}`),
		`the algorithm "HS256"`:                     withHeader(`{"alg":"HS256"}`),
		"not a valid JSON Web Token":                "ey.a.b",
	} {
		refused(t, p.tryCaller(token), unauthenticated, words)
	}
	_, err := p.withToken(issuer.Token(nil)).api.List(p.ctx, &apiv1.ListRequest{})
	refused(t, err, denied, "company:someone (whom no RoleBinding matches)")
}

func TestKeysAreRotatedAndUnknownOnesDoNotFloodTheIssuer(t *testing.T) {
	p := newControlPlane(t)
	issuer, forger := p.withIssuer(), oidctest.New(t)
	old := issuer.Token(nil)
	check(t, p.tryCaller(old))
	issuer.Rotate()
	check(t, p.tryCaller(issuer.Token(nil)))
	refused(t, p.tryCaller(old), unauthenticated, "is not from a key")

	began := time.Now()
	for range 50 {
		forger.Rotate()
		refused(t, p.tryCaller(forger.Token(oidctest.Claims{"iss": issuer.URL})), unauthenticated, "is not from a key")
	}
	if fetches, allowed := issuer.Requests("/keys"), 4+int(time.Since(began).Seconds()/5); fetches > allowed {
		t.Errorf("the keys were fetched %d times, want at most %d", fetches, allowed)
	}
	issuer.Set(func(s *oidctest.Settings) { s.Down = true })
	check(t, p.tryCaller(issuer.Token(nil)))
}

func TestNoTokenWaitsForAnIssuerThatHangs(t *testing.T) {
	p := newControlPlane(t)
	issuer, stall := p.withIssuer(), make(chan struct{})
	equal(t, "requests of the apply", issuer.Requests("/.well-known/openid-configuration"), 0)
	issuer.Set(func(s *oidctest.Settings) { s.Stall, s.Down = stall, true })
	job, waiting := p.withToken(issuer.Token(nil)), make(chan error)
	go func() {
		_, err := job.api.GetCaller(p.ctx, &apiv1.GetCallerRequest{})
		waiting <- err
	}()
	eventually(t, "the issuer is asked", func() bool { return issuer.Requests("/.well-known/openid-configuration") > 0 })

	token := p.issueToken(&apiv1.Token{Name: "bob", Role: viewer, Namespaces: []string{"ours"}})
	created, err := p.withToken(token).api.CreateSession(p.ctx, &apiv1.CreateSessionRequest{})
	check(t, err)
	equal(t, "the session's principal", p.whoIs(created.GetSecret()), "bob")
	close(stall)
	refused(t, <-waiting, "UNAVAILABLE", "the issuer "+issuer.URL+" is not available", "503")
	_, err = p.api.BeginSignIn(p.ctx, &apiv1.BeginSignInRequest{IdentityProvider: "company"})
	refused(t, err, "PROVIDER_FAILED", "is not available")
}

func TestSignInWithAPrivateCAAndAClientSecret(t *testing.T) {
	p := newControlPlane(t)
	issuer := oidctest.NewTLS(t)
	issuer.Set(func(s *oidctest.Settings) { s.ClientSecret = "hush" })
	p.apply(identityProvider("company", issuer, ""), roleBinding("admins", "'admins' in claims.groups", `"role":"admin"`))
	refused(t, p.tryCaller(issuer.Token(nil)), "UNAVAILABLE", "certificate")

	p.apply(secret("client", map[string]string{"secret": "hush"}), identityProvider("company", issuer, fmt.Sprintf(
		`,"certificateAuthority":%q,"clientSecretRef":{"namespace":"default","name":"client","key":"secret"}`, issuer.CA())))
	ann := p.withToken(p.signIn(issuer, oidctest.Person("ann", "admins")))
	made, err := ann.api.CreateToken(p.ctx, &apiv1.CreateTokenRequest{
		Token: &apiv1.Token{Name: "ci", Role: viewer, Namespaces: []string{"ours"}},
	})
	check(t, err)
	equal(t, "the token's creator", made.GetToken().GetCreator(), "company:ann@example.com")
	equal(t, "its people", made.GetToken().GetPeople(),
		[]string{"email:ann@example.com", "oidc:" + issuer.URL + "#id-ann", "token:ci"})
	_, err = ann.api.CreateSession(p.ctx, &apiv1.CreateSessionRequest{})
	refused(t, err, "INVALID", "cannot start another")

	for words, spoil := range map[string]func(*apiv1.SignInAttempt){
		"invalid_grant":   func(a *apiv1.SignInAttempt) { a.CodeVerifier = "another" },
		"another sign-in": func(a *apiv1.SignInAttempt) { a.Nonce = "another" },
	} {
		finish := p.beginSignIn(issuer)
		spoil(finish.GetAttempt())
		_, err := p.api.FinishSignIn(p.ctx, finish)
		refused(t, err, unauthenticated, words)
	}
	_, err = p.withToken("").api.FinishSignIn(p.ctx, &apiv1.FinishSignInRequest{Code: strings.Repeat("x", 100<<10)})
	refused(t, err, "LIMIT_EXCEEDED", "64 KiB")
}

func TestLosingABindingOrASessionEndsAccessOnEveryReplica(t *testing.T) {
	p := newControlPlane(t)
	issuer, other := p.withIssuer(), p.replica()
	ann := p.signIn(issuer, oidctest.Person("ann", "staff", "shop"))
	job := issuer.Token(oidctest.Person("job", "shop"))
	annsWatch, jobsWatch := other.openWatch(ann), other.openWatch(job)
	p.delete(groupBinding("shop", "editor", "ours"))
	equal(t, "ann afterwards", other.whoIs(ann), "company:ann@example.com staff")
	refused(t, annsWatch(), unauthenticated, "no longer has the role editor in ours", "rolebinding/shop")
	refused(t, jobsWatch(), unauthenticated, "no longer has the role")

	created, err := p.api.CreateSession(p.ctx, &apiv1.CreateSessionRequest{})
	check(t, err)
	for _, session := range []string{ann, created.GetSecret()} {
		watch := other.openWatch(session)
		_, err = p.withToken("").api.EndSession(p.ctx, &apiv1.EndSessionRequest{Secret: session})
		check(t, err)
		refused(t, other.tryCaller(session), unauthenticated, "the session has ended")
		refused(t, watch(), unauthenticated, "the session has ended")
	}

	ann = p.signIn(issuer, oidctest.Person("ann", "staff"))
	p.delete(identityProvider("company", issuer, ""))
	refused(t, other.tryCaller(ann), unauthenticated, "identityprovider/company has been deleted")
}

func TestSessionIsRefreshedByOneReplicaUntilTheIssuerRefuses(t *testing.T) {
	p := newControlPlane(t)
	issuer, other := p.withIssuer(), p.replica()
	other.head()
	issuer.Set(func(s *oidctest.Settings) { s.Lifetime = 3 * time.Second })
	ann := p.signIn(issuer, oidctest.Person("ann", "shop"))
	bob := p.signIn(issuer, oidctest.Person("bob", "shop"))
	stored := queryValue(t, p.config, `SELECT string_agg(encode(sealed, 'escape'), '') FROM sessions`)
	if strings.Contains(stored, "refresh-") {
		t.Error("the store has a refresh token in plain text")
	}

	issuer.Set(func(s *oidctest.Settings) { s.Down = true })
	eventually(t, "the claims have expired", func() bool { return p.tryCaller(bob) != nil })
	refused(t, p.tryCaller(ann), "UNAVAILABLE", "is not available")

	issuer.Set(func(s *oidctest.Settings) {
		s.Down, s.Lifetime, s.Person = false, time.Hour, oidctest.Person("ann", "staff")
	})
	before := issuer.Requests("/token")
	var calls sync.WaitGroup
	for _, replica := range []*controlPlane{p, other, p, other} {
		calls.Go(func() {
			if err := replica.tryCaller(ann); err != nil {
				t.Errorf("after the outage: %v", err)
			}
		})
	}
	calls.Wait()
	equal(t, "refreshes", issuer.Requests("/token")-before, 1)
	equal(t, "ann in her new group", other.whoIs(ann), "company:ann@example.com staff")

	issuer.SignInAs(nil)
	refused(t, p.tryCaller(bob), unauthenticated, "invalid_grant", "sign in again")
}

func TestRestoreEndsSessionsAndSuspendsBindings(t *testing.T) {
	p := newControlPlane(t)
	issuer := p.withIssuer()
	ann := oidctest.Person("ann", "staff", "shop")
	session := p.signIn(issuer, ann)
	p.stop()
	p.restore()
	p = p.replica()
	refused(t, p.tryCaller(session), unauthenticated, "the session has ended")
	equal(t, "ann after the restore", p.whoIs(issuer.Token(ann)), "company:ann@example.com")
	p.apply(groupBinding("shop", "editor", "ours"))
	equal(t, "ann after the apply", p.whoIs(issuer.Token(ann)), "company:ann@example.com shop")
}

func TestInvalidProvidersAndBindingsAreRefused(t *testing.T) {
	p := newControlPlane(t)
	issuer := p.withIssuer()
	const viewerOfOurs = `"role":"viewer","namespaces":["ours"]`
	for words, r := range map[string]*apiv1.Resource{
		"spec.when: is required":            own("RoleBinding", "b", `{"identityProvider":"company","role":"admin"}`),
		"spec.when: line 2, column 7":       roleBinding("b", "true &&\n  1 + + 'a' ==", viewerOfOurs),
		"spec.when: must give a bool":       roleBinding("b", "'yes'", viewerOfOurs),
		"spec.namespaces: is required":      roleBinding("b", "true", `"role":"editor"`),
		"spec.namespaces: does not apply":   roleBinding("b", "true", `"role":"admin","namespaces":["ours"]`),
		"spec.role":                         roleBinding("b", "true", `"role":"worker"`),
		"spec.kinds: ":                      roleBinding("b", "true", viewerOfOurs+`,"kinds":[]`),
		"full name, widget.toys.example":    roleBinding("b", "true", viewerOfOurs+`,"kinds":["widgets"]`),
		"spec.issuer: must be an https URL": own("IdentityProvider", "i", `{"issuer":"http://login.invalid","audience":"a"}`),
		"spec.certificateAuthority: has no": identityProvider("company", issuer, `,"certificateAuthority":"x"`),
		"spec.jwks: has no public key":      identityProvider("company", issuer, `,"jwks":"{}"`),
		"has this issuer and audience":      identityProvider("twin", issuer, ""),
	} {
		refused(t, p.tryApply(r), "INVALID", words)
	}
}

func TestOnlyAdminsReadOrChangeProvidersAndBindings(t *testing.T) {
	p := newControlPlane(t)
	issuer := p.withIssuer()
	everywhere := p.withToken(p.issueToken(&apiv1.Token{Role: editor, Namespaces: []string{"*"}}))
	for _, r := range []*apiv1.Resource{identityProvider("company", issuer, ""), groupBinding("shop", "editor", "*")} {
		refused(t, everywhere.tryApply(r), denied)
		refused(t, everywhere.tryDelete(r), denied)
		_, err := everywhere.api.Get(p.ctx, &apiv1.GetRequest{Ref: manifest.Ref(r)})
		refused(t, err, denied)
	}
	reader := widget("w", `{"size":{"$from":"rolebinding/shop","path":"spec.when"}}`)
	refused(t, everywhere.tryApply(reader), "INVALID", "cannot be referred to")

	listed, err := everywhere.api.List(p.ctx, &apiv1.ListRequest{})
	check(t, err)
	audit, err := everywhere.api.ListAudit(p.ctx, &apiv1.ListAuditRequest{})
	check(t, err)
	events, err := everywhere.api.ListEvents(p.ctx, &apiv1.ListEventsRequest{})
	check(t, err)
	summary, err := everywhere.api.GetSummary(p.ctx, &apiv1.GetSummaryRequest{})
	check(t, err)
	shown := strings.ToLower(fmt.Sprint(listed, audit, events, summary))
	if strings.Contains(shown, "rolebinding") || strings.Contains(shown, "identityprovider") {
		t.Errorf("an editor is shown %s", shown)
	}
}

func TestTheRoleOfOneBindingNeverAppliesInTheNamespaceOfAnother(t *testing.T) {
	p := newControlPlane(t)
	issuer := p.withIssuer()
	p.apply(inNamespace("theirs", widget("a", "{}")), inNamespace("theirs", secret("login", map[string]string{"k": "v"})))
	// A log is refused only once its Pod has been found.
	p.apply(&apiv1.Resource{
		ApiVersion: "v1", Kind: "Pod", Metadata: &apiv1.Metadata{Namespace: "theirs", Name: "absent"},
		Spec: `{"containers":[{"name":"c","command":["true"]}]}`,
	})
	ann := p.overHTTP().withToken(issuer.Token(oidctest.Person("ann", "staff", "shop")))
	for method, rules := range rulesFor("theirs") {
		if !strings.Contains(rules[0].own, "editor") || method == "ServerReflectionInfo" {
			continue
		}
		for i, r := range rules {
			err := ann.call(method, r.request)
			allowed := strings.Contains(r.own, "viewer") || strings.Contains(r.other, "editor")
			if allowed == (grpcstatus.Code(err) == codes.PermissionDenied) {
				t.Errorf("%s, rule %d, as a viewer who is an editor elsewhere: %v", method, i+1, err)
			}
		}
	}
}

func TestClientContinuesAWatchWithItsNextToken(t *testing.T) {
	p := newControlPlane(t)
	issuer := p.withIssuer()
	var asked atomic.Int32
	job, err := client.New(p.address, "", client.WithTokenSource(func(context.Context) (string, error) {
		claims := oidctest.Person("job", "shop")
		if asked.Add(1) == 1 {
			claims["exp"] = time.Now().Add(3 * time.Second).Unix()
		}
		return issuer.Token(claims), nil
	}))
	check(t, err)
	defer func() { _ = job.Close() }()
	for response, err := range job.Watch(p.ctx, &apiv1.WatchRequest{Selector: &apiv1.Selector{Kind: "secret"}}) {
		check(t, err)
		if changes := response.GetChanges(); len(changes) > 0 {
			equal(t, "the change", changes[0].GetResource().GetMetadata().GetName(), "later")
			return
		} else if asked.Load() > 1 {
			p.apply(inNamespace("ours", secret("later", nil)))
		}
	}
}

func TestOnlyAdminsSeeWhoHasSignedInAndOut(t *testing.T) {
	p := newControlPlane(t)
	ann, bob := p.signIn(p.withIssuer(), oidctest.Person("ann", "shop")), p.editorNamed("bob")
	_, err := bob.api.CreateSession(p.ctx, &apiv1.CreateSessionRequest{})
	check(t, err)
	for range 2 {
		_, err = p.withToken("").api.EndSession(p.ctx, &apiv1.EndSessionRequest{Secret: ann})
		check(t, err)
	}
	sessions := func(reader *controlPlane) (entries []string) {
		audit, err := reader.api.ListAudit(p.ctx, &apiv1.ListAuditRequest{})
		check(t, err)
		for _, e := range audit.GetEntries() {
			if e.GetResource().GetKind() == "@session" {
				entries = append(entries, e.GetActor()+" "+e.GetAction()+" by "+e.GetMethod())
			}
		}
		return entries
	}
	equal(t, "the entries", sessions(p), []string{
		"company:ann@example.com signed in by FinishSignIn", "bob signed in by CreateSession",
		"company:ann@example.com signed out by EndSession",
	})
	equal(t, "those that an editor sees", len(sessions(bob)), 0)
}

func TestBindingSaysThatItsProviderIsMissing(t *testing.T) {
	p := newControlPlane(t)
	binding, company := groupBinding("shop", "editor", "ours"), identityProvider("company", oidctest.New(t), "")
	p.apply(binding)
	mentions(t, p.condition(binding, status.Synced).Message, "identityprovider/company does not exist")
	p.apply(company)
	equal(t, "the reason with the provider", p.condition(binding, status.Synced).Reason, status.ReconcileSuccess)
	p.delete(company)
	equal(t, "the reason after its delete", p.condition(binding, status.Synced).Reason, status.DependencyNotFound)
}

func TestClientSecretCannotBeDeletedWhileInUse(t *testing.T) {
	p := newControlPlane(t)
	issuer, client := oidctest.New(t), secret("client", map[string]string{"secret": "hush"})
	company := identityProvider("company", issuer,
		`,"clientSecretRef":{"namespace":"default","name":"client","key":"secret"}`)
	p.apply(company, client)
	p.apply(secret("client", map[string]string{"secret": "rotated"}))
	p.expectIdle(p.get(company))
	refused(t, p.tryDelete(client), "IN_USE")
	_, err := p.api.Move(p.ctx, &apiv1.MoveRequest{Ref: manifest.Ref(client), Name: "renamed"})
	refused(t, err, "IN_USE")
	if err := p.editorNamed("bob").tryDelete(client); err == nil || strings.Contains(err.Error(), "company") {
		t.Errorf("an editor's delete got %v", err)
	}
	p.apply(identityProvider("company", issuer, ""))
	equal(t, "the delete afterwards", p.delete(client), apiv1.Outcome_OUTCOME_DELETED)
}

func TestSignedInPersonCannotApproveUnderATokenOfTheirOwn(t *testing.T) {
	p := newControlPlane(t).withToys()
	issuer := p.withIssuer()
	p.apply(roleBinding("admins", "'admins' in claims.groups", `"role":"admin"`), widgetPolicy("RequireApproval", "true"))
	bob := p.withToken(p.signIn(issuer, oidctest.Person("bob", "shop")))
	for name, verified := range map[string]any{"ann": true, "eve": nil} {
		claims := oidctest.Person(name, "admins")
		claims["email_verified"] = verified
		person := p.withToken(p.signIn(issuer, claims))
		created := person.issueToken(&apiv1.Token{Name: name + "-script", Role: apiv1.Role_ROLE_ADMIN})
		own := []*controlPlane{
			person, p.withToken(issuer.Token(claims)), p.withToken(created),
			p.withToken(p.withToken(created).issueToken(&apiv1.Token{Role: editor, Namespaces: []string{"ours"}})),
			p.withToken(p.issueToken(&apiv1.Token{Role: editor, Namespaces: []string{"ours"}, Email: name + "@example.com"})),
		}
		for i, author := range own {
			r := author.put(ours(widget(fmt.Sprint(name, i), "{}")))
			p.hold(r, effect.Create)
			for _, approver := range own {
				refused(t, approver.tryApprove(r), denied, anAuthor)
			}
			check(t, bob.tryApprove(r))
		}
	}
}
