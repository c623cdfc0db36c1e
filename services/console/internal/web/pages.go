package web

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/console/internal/session"
	"github.com/setpoint/setpoint/services/console/internal/view"
)

// callTimeout is how long a person waits to hear that the state service does not answer.
const callTimeout = 8 * time.Second

// browserKeyHeader carries the browser key when the script asks for a page or a stream.
const browserKeyHeader = "Setpoint-Browser-Key"

// loading is sent in place of a page that needs the browser key, since a navigation carries only the cookie. The script
// then asks for the page with the key.
type loading struct{}

func (loading) Title() string { return "Loading" }

// content is the data for a page's template.
type content interface{ Title() string }

// page is a type of page that requires signing in.
type page struct {
	template string
	// section is the part of the navigation that it belongs to.
	section string
	load    func(context.Context, view.Source, *http.Request) (content, error)
}

func overviewPage() page {
	return page{"overview", "overview", func(ctx context.Context, source view.Source, _ *http.Request) (content, error) {
		return source.Overview(ctx)
	}}
}

func listPage() page {
	return page{"list", "resources", func(ctx context.Context, source view.Source, r *http.Request) (content, error) {
		return source.List(ctx, view.ParseFilter(r.URL.Query()))
	}}
}

func approvalsPage() page {
	return page{"approvals", "approvals", func(ctx context.Context, source view.Source, _ *http.Request) (content, error) {
		return source.Approvals(ctx)
	}}
}

func resourcePage[V content](template string, load func(view.Source, context.Context, view.Name) (V, error)) page {
	return page{template, "resources", func(ctx context.Context, source view.Source, r *http.Request) (content, error) {
		return load(source, ctx, nameIn(r))
	}}
}

func nameIn(r *http.Request) view.Name {
	part := func(name string) string { return strings.ToValidUTF8(r.PathValue(name), "\uFFFD") }
	name := view.Name{Kind: part("kind"), Namespace: part("namespace"), Name: part("name")}
	if name.Namespace == view.NoNamespace {
		name.Namespace = ""
	}
	return name
}

// serve answers with the page, or at the same URL with the stream that keeps it up to date.
func (s *server) serve(p page) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Accept") == eventStream {
			s.stream(w, r, p)
			return
		}
		viewer, signedIn := s.Sessions.Of(r)
		if !signedIn {
			toSignIn(w, r, r.URL.RequestURI())
			return
		}
		switch browserKey := r.Header.Get(browserKeyHeader); {
		case viewer.BelongsTo(browserKey):
		case browserKey == "":
			s.send(w, frame{Status: http.StatusOK}, "loading", loading{})
			return
		default:
			session.End(w, r)
			session.SetNotice(w, r, "You are signed out: this session was started in another browser or at another address.")
			toSignIn(w, r, r.URL.RequestURI())
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), callTimeout)
		defer cancel()
		source := s.source(viewer)
		f := frame{Section: p.section, CSRFToken: viewer.CSRFToken(), KnowsSession: true, Live: true, Status: http.StatusOK}
		caller, err := source.API.GetCaller(ctx, &apiv1.GetCallerRequest{})
		var shown content
		f.Viewer = caller
		if err == nil {
			shown, err = p.load(ctx, source, r)
		}
		if errors.Is(err, client.ErrUnauthenticated) {
			s.expire(w, r, r.URL.RequestURI(), err)
			return
		}
		f.Notice = session.TakeNotice(w, r)
		if err != nil {
			trouble := problemOf(err)
			f.Status = trouble.Status
			s.send(w, f, "problem", trouble)
			return
		}
		s.send(w, f, p.template, shown)
	}
}
