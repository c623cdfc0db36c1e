package endpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/setpoint/setpoint/internal/platform/failpoint"
)

// ProbeTimeout bounds one health check.
const ProbeTimeout = 2 * time.Second

// ServeHealth answers /healthz while the process runs, /readyz while ready returns nil, and
// /metrics unless that is nil, until ctx ends. With a nil listener it only waits for ctx.
func ServeHealth(
	ctx context.Context, listener net.Listener, ready func(context.Context) error, metrics http.Handler,
) error {
	if listener == nil {
		<-ctx.Done()
		return nil
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "ok\n")
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), ProbeTimeout)
		defer cancel()
		if err := ready(ctx); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	if metrics != nil {
		mux.Handle("GET /metrics", metrics)
	}
	failpoint.Serve(mux)
	// Discard the server's log, which would record a failed handshake forevery TCP probe, in its own format.
	server := &http.Server{Handler: mux, ReadHeaderTimeout: ProbeTimeout, ErrorLog: log.New(io.Discard, "", 0)}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve health checks on %s: %w", listener.Addr(), err)
	}
	return nil
}
