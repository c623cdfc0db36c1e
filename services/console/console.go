// Package console serves the web console.
//
// It is an ordinary client of the API, with no token or store of its own. Every call uses the session of the
// person who is signed in, so any replica with the same session key can serve any request.
package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/internal/platform/endpoint"
	"github.com/setpoint/setpoint/internal/platform/metrics"
	"github.com/setpoint/setpoint/libs/client"
	"github.com/setpoint/setpoint/services/console/internal/session"
	"github.com/setpoint/setpoint/services/console/internal/web"
)

const (
	readTimeout  = 10 * time.Second
	idleTimeout  = 2 * time.Minute
	drainTimeout = 2 * time.Second
)

// Config is what the console needs.
type Config struct {
	// Listener serves the pages. Health, which may be nil, serves /healthz, /readyz and /metrics.
	Listener net.Listener
	Health   net.Listener

	// Server is the state service, and Security protects the calls to it.
	Server   string
	Security client.Security
	// SessionKey returns the secret that encrypts session cookies. Replicas that share it share their sessions.
	SessionKey func() ([]byte, error)
	// TraceURL is Jaeger's base URL, or "".
	TraceURL string

	Log *slog.Logger
}

// CheckTraceURL returns an error if base is not a valid TraceURL for a Config.
func CheckTraceURL(base string) error {
	u, err := url.Parse(base)
	isHTTP := err == nil && (u.Scheme == "http" || u.Scheme == "https")
	if base != "" && (!isHTTP || u.Host == "" || u.User != nil || u.RawQuery+u.Fragment != "") {
		return errors.New("it must be like https://jaeger.example.com, with no login and no query")
	}
	return nil
}

// FixedKey returns a Config's SessionKey for a secret that never changes.
func FixedKey(secret string) func() ([]byte, error) {
	return func() ([]byte, error) { return []byte(secret), nil }
}

// SignInLink returns the link that signs in with a token. The token is in the fragment,
// which a browser sends to no server or proxy.
func SignInLink(base, token string) string {
	return base + web.SignInPath + "#" + url.Values{"token": {token}}.Encode()
}

// Run serves until ctx ends. It closes the listeners.
func Run(ctx context.Context, config Config) error {
	defer func() {
		_ = config.Listener.Close()
		if config.Health != nil {
			_ = config.Health.Close()
		}
	}()
	if err := CheckTraceURL(config.TraceURL); err != nil {
		return fmt.Errorf("the trace URL: %w", err)
	}
	api, err := client.New(config.Server, "", client.WithSecurity(config.Security))
	if err != nil {
		return err
	}
	defer func() { _ = api.Close() }()

	group, ctx := errgroup.WithContext(ctx)
	log := cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	registry := metrics.New()
	server := &http.Server{
		Handler: web.New(web.Options{
			API: api, Sessions: session.Store{Key: config.SessionKey}, TraceURL: config.TraceURL,
			Log: log, Metrics: registry, Stopping: ctx,
		}),
		ReadTimeout: readTimeout, IdleTimeout: idleTimeout, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	group.Go(func() error {
		if err := server.Serve(config.Listener); !errors.Is(err, http.ErrServerClosed) {
			return fmt.Errorf("serve the console on %s: %w", config.Listener.Addr(), err)
		}
		return nil
	})
	group.Go(func() error {
		// The console stays ready while the state service is unreachable, since its pages report the outage.
		err := endpoint.ServeHealth(ctx, config.Health, func(context.Context) error { return nil }, registry.Handler())
		draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
		defer cancel()
		if server.Shutdown(draining) != nil {
			_ = server.Close()
		}
		return err
	})
	return group.Wait()
}
