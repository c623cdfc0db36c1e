package web

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/console/internal/session"
	"github.com/setpoint/setpoint/services/console/internal/view"
)

type signInForm struct {
	// Next is the page to go on to.
	Next    string
	Problem string
}

func (signInForm) Title() string { return "Sign in" }

func (s *server) showSignIn(w http.ResponseWriter, r *http.Request) {
	f := frame{Status: http.StatusOK, Notice: session.TakeNotice(w, r), KnowsSession: true}
	if viewer, signedIn := s.Sessions.Of(r); signedIn {
		f.CSRFToken = viewer.CSRFToken()
	}
	s.send(w, f, "signin", signInForm{Next: localPath(r.URL.Query().Get("next"))})
}

// signIn starts a session. Its form has no CSRF token yet, so only the check of the origin protects it.
func (s *server) signIn(w http.ResponseWriter, r *http.Request) {
	form := signInForm{Next: localPath(r.PostFormValue("next"))}
	viewer, plausible := session.New(strings.TrimSpace(r.PostFormValue("token")), r.PostFormValue(browserKeyField))
	err := client.ErrUnauthenticated
	if plausible {
		ctx, cancel := context.WithTimeout(r.Context(), callTimeout)
		defer cancel()
		// The roles that may ask this are those that can read the pages.
		_, err = s.API.As(viewer.Token).GetStatus(ctx, &apiv1.GetStatusRequest{})
	}
	if err == nil {
		err = s.Sessions.Begin(w, r, viewer)
	}
	status := http.StatusUnauthorized
	switch {
	case err == nil:
		http.Redirect(w, r, form.Next, http.StatusSeeOther)
		return
	case errors.Is(err, client.ErrUnauthenticated):
		form.Problem = "That token is unknown, has expired or was revoked."
	case errors.Is(err, client.ErrPermissionDenied):
		status = http.StatusForbidden
		form.Problem = "That token cannot read resources. Use one of a viewer, a planner, an editor or an admin."
	default:
		p := problemOf(err)
		status = p.Status
		form.Problem = p.Headline + ": " + p.Detail
	}
	s.send(w, frame{Status: status}, "signin", form)
}

func (s *server) signOut(w http.ResponseWriter, r *http.Request) {
	viewer, signedIn := s.Sessions.Of(r)
	if signedIn && !viewer.CheckCSRFToken(r.PostFormValue(csrfField)) {
		s.refuseForgery(w, r)
		return
	}
	s.streams.end(viewer)
	session.End(w, r)
	session.SetNotice(w, r, "You are signed out.")
	toSignIn(w, r, "/")
}

// expire ends a session whose token the state service no longer accepts.
func (s *server) expire(w http.ResponseWriter, r *http.Request, next string) {
	session.End(w, r)
	session.SetNotice(w, r, "You are signed out: your token has expired or was revoked.")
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
