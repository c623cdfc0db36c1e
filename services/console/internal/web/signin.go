package web

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/console/internal/session"
	"github.com/setpoint/setpoint/services/console/internal/view"
)

const (
	// issuersTimeout is how long the form waits for the list of issuers, without which it still takes a token.
	issuersTimeout = 2 * time.Second
	// issuerCallTimeout is for the calls in which the state service waits for an issuer.
	issuerCallTimeout = 20 * time.Second
)

type signInForm struct {
	// Next is the page to go on to.
	Next    string
	Problem string
	// Issuers has the names of the IdentityProviders.
	Issuers []string
}

func (signInForm) Title() string { return "Sign in" }

// leaving sends the browser to an issuer.
type leaving struct{ Issuer, URL string }

func (leaving) Title() string { return "Sign in" }

func (s *server) showSignIn(w http.ResponseWriter, r *http.Request) {
	f := frame{Status: http.StatusOK, Notice: session.TakeNotice(w, r), KnowsSession: true}
	if viewer, signedIn := s.Sessions.Of(r); signedIn {
		f.CSRFToken = viewer.CSRFToken()
	}
	s.sendSignIn(w, r, f, signInForm{Next: localPath(r.URL.Query().Get("next"))})
}

func (s *server) sendSignIn(w http.ResponseWriter, r *http.Request, f frame, form signInForm) {
	ctx, cancel := context.WithTimeout(r.Context(), issuersTimeout)
	defer cancel()
	listed, err := s.API.ListIssuers(ctx, &apiv1.ListIssuersRequest{})
	if err != nil && form.Problem == "" {
		form.Problem = problemOf(err).Headline + "."
	}
	form.Issuers = listed.GetIdentityProviders()
	s.send(w, f, "signin", form)
}

// signIn starts a session for a token, or a sign-in at an issuer. Its form has no CSRF token yet, so only the check of
// the origin protects it.
func (s *server) signIn(w http.ResponseWriter, r *http.Request) {
	next := localPath(r.PostFormValue("next"))
	if issuer := r.PostFormValue("issuer"); issuer != "" {
		s.leaveForIssuer(w, r, strings.ToValidUTF8(issuer, ""), next)
		return
	}
	secret, err := s.sessionFor(r.Context(), strings.TrimSpace(r.PostFormValue("token")))
	if err == nil {
		err = s.enter(w, r, session.New(secret, r.PostFormValue(browserKeyField)), next)
	}
	switch {
	case errors.Is(err, client.ErrUnauthenticated):
		s.refuseSignIn(w, r, http.StatusUnauthorized, next, "That token is unknown, has expired or was revoked.")
	case errors.Is(err, client.ErrPermissionDenied):
		s.refuseSignIn(w, r, http.StatusForbidden, next,
			"That token cannot read resources. Use one of a viewer, a planner, an editor or an admin.")
	case err != nil:
		p := problemOf(err)
		s.refuseSignIn(w, r, p.Status, next, p.Headline+": "+p.Detail)
	}
}

func (s *server) sessionFor(ctx context.Context, token string) (secret string, err error) {
	if token == "" || strings.ContainsFunc(token, func(c rune) bool { return c < ' ' || c > '~' }) {
		return "", client.ErrUnauthenticated
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// The roles that may ask for this are those that can read the pages.
	created, err := s.API.As(token).CreateSession(ctx, &apiv1.CreateSessionRequest{})
	return created.GetSecret(), err
}

func (s *server) leaveForIssuer(w http.ResponseWriter, r *http.Request, issuer, next string) {
	ctx, cancel := context.WithTimeout(r.Context(), issuerCallTimeout)
	defer cancel()
	begun, err := s.API.BeginSignIn(ctx,
		&apiv1.BeginSignInRequest{IdentityProvider: issuer, RedirectUri: session.Origin(r) + callbackPath})
	if err == nil {
		err = s.Sessions.BeginAttempt(w, r,
			session.Attempt{SignIn: begun.GetAttempt(), BrowserKey: r.PostFormValue(browserKeyField), Next: next})
	}
	if err != nil {
		s.failSignIn(w, r, next, err)
		return
	}
	// The content security policy forbids a form to be redirected to another site.
	w.Header().Set("Refresh", "0; url="+begun.GetUrl())
	s.send(w, frame{Status: http.StatusOK}, "leaving", leaving{issuer, begun.GetUrl()})
}

// returnFromIssuer finishes a sign-in.
func (s *server) returnFromIssuer(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	attempt, ok := s.Sessions.TakeAttempt(w, r, query.Get("state"))
	if !ok {
		s.refuseSignIn(w, r, http.StatusBadRequest, "/",
			"That sign-in was not started in this browser, or too long ago. Start again.")
		return
	}
	if refusal := query.Get("error"); refusal != "" {
		s.refuseSignIn(w, r, http.StatusUnauthorized, attempt.Next,
			"The issuer has refused the sign-in: "+cmp.Or(query.Get("error_description"), refusal))
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), issuerCallTimeout)
	defer cancel()
	finished, err := s.API.FinishSignIn(ctx,
		&apiv1.FinishSignInRequest{Attempt: attempt.SignIn, Code: strings.ToValidUTF8(query.Get("code"), "")})
	if err == nil {
		err = s.enter(w, r, session.New(finished.GetSecret(), attempt.BrowserKey), attempt.Next)
	}
	if err != nil {
		s.failSignIn(w, r, attempt.Next, err)
	}
}

// enter gives the browser its session, and then ends the one that it replaces. In the other order, another window could
// find the old one ended, and drop the new cookie.
func (s *server) enter(w http.ResponseWriter, r *http.Request, viewer session.Session, next string) error {
	if err := s.Sessions.Begin(w, r, viewer); err != nil {
		return err
	}
	http.Redirect(w, r, next, http.StatusSeeOther)
	if earlier, signedIn := s.Sessions.Of(r); signedIn {
		_ = http.NewResponseController(w).Flush() // The browser may have left.
		if err := s.endSession(context.WithoutCancel(r.Context()), earlier); err != nil {
			s.Log.WarnContext(r.Context(), "cannot end a session that a new one has replaced", "error", err)
		}
	}
	return nil
}

func (s *server) failSignIn(w http.ResponseWriter, r *http.Request, next string, err error) {
	status := problemOf(err).Status
	if errors.Is(err, client.ErrUnauthenticated) {
		status = http.StatusUnauthorized
	}
	s.refuseSignIn(w, r, status, next, "You are not signed in: "+err.Error())
}

func (s *server) refuseSignIn(w http.ResponseWriter, r *http.Request, status int, next, problem string) {
	s.sendSignIn(w, r, frame{Status: status}, signInForm{Next: next, Problem: problem})
}

func (s *server) endSession(ctx context.Context, viewer session.Session) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := s.API.EndSession(ctx, &apiv1.EndSessionRequest{Secret: viewer.Secret})
	return err
}

// signOut keeps the cookie if it cannot end the session, so that the viewer can try again.
func (s *server) signOut(w http.ResponseWriter, r *http.Request) {
	if viewer, signedIn := s.Sessions.Of(r); signedIn {
		if !viewer.CheckCSRFToken(r.PostFormValue(csrfField)) {
			s.refuseForgery(w, r)
			return
		}
		if err := s.endSession(r.Context(), viewer); err != nil {
			p := problemOf(err)
			p.Headline, p.Back = "You are still signed in", "/"
			s.sendProblem(w, p)
			return
		}
	}
	session.End(w, r)
	session.SetNotice(w, r, "You are signed out.")
	toSignIn(w, r, "/")
}

// expire drops the cookie of a session that the state service no longer accepts, for the reason in cause.
func (s *server) expire(w http.ResponseWriter, r *http.Request, next string, cause error) {
	session.End(w, r)
	session.SetNotice(w, r, "You are signed out: "+cause.Error()+".")
	toSignIn(w, r, next)
}

func toSignIn(w http.ResponseWriter, r *http.Request, next string) {
	to := SignInPath
	if next != "/" {
		to += "?" + url.Values{"next": {next}}.Encode()
	}
	http.Redirect(w, r, to, http.StatusSeeOther)
}

// localPath keeps a link from using the sign-in to send people to another site. Browsers
// read a backslash as a slash.
func localPath(next string) string {
	isPage := strings.HasPrefix(next, "/resources") || next == view.ApprovalsPath
	if _, err := url.Parse(next); err != nil || !isPage || strings.Contains(next, `\`) {
		return "/"
	}
	return next
}
