package serve

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.opentelemetry.io/otel/trace"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/timers"
	"github.com/setpoint/setpoint/internal/platform/endpoint"
	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/internal/platform/setting"
	"github.com/setpoint/setpoint/internal/platform/telemetry"
	"github.com/setpoint/setpoint/internal/platform/traceexport"
)

const (
	// AnyPort is the loopback address with a port that the system picks.
	AnyPort = "127.0.0.1:0"
	// DefaultAddress is where the state service listens.
	DefaultAddress = "127.0.0.1:7400"
	// DefaultHTTPAddress is where it serves the HTTP API, if that address is free.
	DefaultHTTPAddress = "127.0.0.1:7470"

	flushTimeout = 5 * time.Second
)

// process holds the flags that every service has.
type process struct {
	// listen is nil for a service that accepts no calls.
	listen *string
	// httpListen is nil except for the state service, which serves HTTP as well as gRPC.
	httpListen *string
	// servesHTTP says that the service listens for HTTP instead of gRPC.
	servesHTTP bool
	// runsPods says that users' programs would inherit the service's timer slack, which is therefore left alone.
	runsPods            bool
	health              string
	security            secure.Settings
	logFormat, logLevel string
}

// dependencies holds the dependencies that a process passes to its service. The service closes the listeners.
type dependencies struct {
	listener, http, health net.Listener
	// security is the TLS policy of the listeners, and also of outgoing connections.
	security secure.Policy
	log      *slog.Logger
	tracing  trace.TracerProvider
}

func (p *process) register(flags *pflag.FlagSet, role secure.Role) {
	flags.StringVar(&p.health, "health-listen", AnyPort, "the `HOST:PORT` of /healthz, /readyz and /metrics")
	p.security.Register(flags, role)
	flags.StringVar(&p.logFormat, "log-format", "json", "the `FORMAT` of the log: json or text")
	flags.StringVar(&p.logLevel, "log-level", "info", "the lowest `LEVEL` to log: debug, info, warn or error")
}

func (p *process) run(cmd *cobra.Command, name string, service func(context.Context, dependencies) error) error {
	ctx := cmd.Context()
	log, err := p.logger(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	TuneGC()
	if !p.runsPods {
		timers.Relax()
	}
	return Traced(ctx, name, log, func(tracing trace.TracerProvider) error {
		e := dependencies{log: log, tracing: tracing}
		if err := p.open(ctx, &e); err != nil {
			return err
		}
		return service(ctx, e)
	})
}

func (p *process) logger(w io.Writer) (*slog.Logger, error) {
	// Check the format separately, so that the error can name the right setting.
	if _, err := telemetry.NewLogger(w, p.logFormat, "info"); err != nil {
		return nil, setting.Invalid("log-format", err)
	}
	log, err := telemetry.NewLogger(w, p.logFormat, p.logLevel)
	if err != nil {
		return nil, setting.Invalid("log-level", err)
	}
	return log, nil
}

func (p *process) open(ctx context.Context, e *dependencies) (err error) {
	if e.security, err = p.security.Load(e.log); err != nil {
		return err
	}
	defer func() {
		for _, listener := range []net.Listener{e.listener, e.http, e.health} {
			if err != nil && listener != nil {
				_ = listener.Close()
			}
		}
	}()
	var addresses []slog.Attr
	if p.listen != nil {
		listen := endpoint.ListenGRPC
		if p.servesHTTP {
			listen = endpoint.ListenHTTP
		}
		if e.listener, err = listen(ctx, *p.listen, e.security); err != nil {
			return setting.Invalid("listen", err)
		}
		addresses = append(addresses, slog.String("address", e.listener.Addr().String()))
	}
	if e.health, err = endpoint.ListenHealth(ctx, p.health, e.security); err != nil {
		return setting.Invalid("health-listen", err)
	}
	if p.httpListen != nil && *p.httpListen != "off" {
		if e.http, err = listenForHTTP(ctx, *p.httpListen, *p.listen, e.security); err != nil {
			return setting.Invalid("http-listen", err)
		}
		addresses = append(addresses, slog.String("http", e.http.Addr().String()))
	}
	e.log.LogAttrs(ctx, slog.LevelInfo, "listening", append(addresses, slog.String("health", e.health.Addr().String()))...)
	return nil
}

// Traced calls run with the tracer provider of the service "setpoint-NAME", and then flushes the remaining spans.
func Traced(ctx context.Context, name string, log *slog.Logger, run func(trace.TracerProvider) error) error {
	tracing, flush, err := traceexport.New(ctx, "setpoint-"+name)
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		if err := flush(ctx); err != nil {
			log.WarnContext(ctx, "cannot export the last spans", "error", err)
		}
	}()
	if err := run(tracing); err != nil {
		return fmt.Errorf("run %s: %w", name, err)
	}
	return nil
}

// ballast is never used, but counts toward the heap size by which the garbage collector paces itself. Without it a
// worker, whose live heap is 3 MiB, would collect after every few hundred passes.
var ballast []byte //nolint:unused // It only has to be reachable.

// TuneGC trades a little memory for far fewer garbage collections, unless GOGC is set. The services allocate
// quickly and keep little.
func TuneGC() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200)
		ballast = make([]byte, 3<<20)
	}
}
