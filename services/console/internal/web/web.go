// Package web handles the browser's requests: it checks the session and the origin, and renders views as
// HTML.
//
// No request is logged, since a form or a cookie may hold a token.
package web

import (
	"context"
	"log/slog"
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/setpoint/setpoint/internal/platform/metrics"
	"github.com/setpoint/setpoint/libs/client"
	"github.com/setpoint/setpoint/services/console/internal/session"
	"github.com/setpoint/setpoint/services/console/internal/view"
)

// SignInPath is the path of the sign-in form.
const SignInPath = "/signin"

const (
	// callbackPath is where an issuer sends the browser back to.
	callbackPath = SignInPath + "/callback"
	resourcePath = "/resources/{kind}/{namespace}/{name}"
	maxFormBytes = 16 << 10

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// Options are what the handler needs.
type Options struct {
	// API has no token.
	API      *client.Client
	Sessions session.Store
	TraceURL string
	Log      *slog.Logger
	Metrics  metrics.Registry
	// Stopping ends the live streams, which would otherwise delay a shutdown.
	Stopping context.Context
}

type server struct {
	Options
	templates templates
	livePages atomic.Int64
}

// New returns the console's handler.
func New(options Options) http.Handler {
	static := newAssets()
	s := &server{Options: options, templates: newTemplates(static)}
	s.Metrics.Gauge("console_live_pages", "Pages that are being kept up to date.",
		func() float64 { return float64(s.livePages.Load()) })
	requests := s.Metrics.Counter("console_requests_total",
		"Requests that the console has answered. A live page counts again when it ends.", "route", "code")

	origins := http.NewCrossOriginProtection()
	origins.SetDenyHandler(http.HandlerFunc(s.refuseForgery))
	mux := http.NewServeMux()
	route := func(name, pattern string, handler http.HandlerFunc) {
		counter := requests.MustCurryWith(prometheus.Labels{"route": name})
		mux.Handle(pattern, promhttp.InstrumentHandlerCounter(counter, origins.Handler(handler)))
	}
	route("static", "GET /static/{file}", static.serve)
	route("signin", "GET "+SignInPath, s.showSignIn)
	route("signin", "POST "+SignInPath, s.signIn)
	route("signin", "GET "+callbackPath, s.returnFromIssuer)
	route("signout", "POST /signout", s.signOut)
	route("overview", "GET /{$}", s.serve(overviewPage()))
	route("resources", "GET /resources", s.serve(listPage()))
	route("approvals", "GET "+view.ApprovalsPath, s.serve(approvalsPage()))
	route("summary", "GET "+resourcePath, s.serve(resourcePage("summary", view.Source.Summary)))
	route("passes", "GET "+resourcePath+"/passes", s.serve(resourcePage("passes", view.Source.Passes)))
	route("events", "GET "+resourcePath+"/events", s.serve(resourcePage("events", view.Source.Events)))
	route("history", "GET "+resourcePath+"/history", s.serve(resourcePage("history", view.Source.History)))
	for name, act := range map[string]action{
		"pause": pause, "resume": resume, "reconcile": reconcile, "rollback": rollback, "approve": approve,
	} {
		route(name, "POST "+resourcePath+"/"+name, s.perform(act))
	}
	route("unknown", "/", func(w http.ResponseWriter, _ *http.Request) {
		s.sendProblem(w, problem{
			Status: http.StatusNotFound, Headline: "No such page",
			Detail: "Check the address, or start from the overview.", Back: "/",
		})
	})
	return withSecurityHeaders(mux)
}

func withSecurityHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
		next.ServeHTTP(w, r)
	})
}

func (s *server) source(viewer session.Session) view.Source {
	return view.Source{API: s.API.As(viewer.Secret), CSRFToken: viewer.CSRFToken(), TraceURL: s.TraceURL}
}
