package serve

import (
	"context"
	"errors"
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

	flushTimeout = 5 * time.Second
)

// process holds the flags that every service has.
type process struct {
	// listen is nil for a service that takes no calls.
	listen *string
	// browsers says that it listens for HTTP, and not for gRPC.
	browsers            bool
	health              string
	security            secure.Settings
	logFormat, logLevel string
}

// equipment is what a process hands to its service, which closes the listeners.
type equipment struct {
	listener, health net.Listener
	// security is what the listeners have been given, and is for dialling too.
	security secure.Policy
	log      *slog.Logger
	tracing  trace.TracerProvider
}

func (p *process) register(flags *pflag.FlagSet, role secure.Role) {
	flags.StringVar(&p.health, "health-listen", AnyPort, "the `HOST:PORT` of /healthz, /readyz and /metrics")
	p.security.Register(flags, role)
	flags.StringVar(&p.logFormat, "log-format", "json", "the `FORMAT` of the log: json or text")
	flags.StringVar(&p.logLevel, "log-level", "info", "the least `LEVEL` to log: debug, info, warn or error")
}

func (p *process) run(cmd *cobra.Command, name string, service func(context.Context, equipment) error) error {
	ctx := cmd.Context()
	log, err := p.logger(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	TuneGC()
	return Traced(ctx, name, log, func(tracing trace.TracerProvider) error {
		e := equipment{log: log, tracing: tracing}
		if err := p.open(ctx, &e); err != nil {
			return err
		}
		return service(ctx, e)
	})
}

func (p *process) logger(w io.Writer) (*slog.Logger, error) {
	// Tried apart, so that the error can name the setting.
	if _, err := telemetry.NewLogger(w, p.logFormat, "info"); err != nil {
		return nil, setting.Invalid("log-format", err)
	}
	log, err := telemetry.NewLogger(w, p.logFormat, p.logLevel)
	if err != nil {
		return nil, setting.Invalid("log-level", err)
	}
	return log, nil
}

func (p *process) open(ctx context.Context, e *equipment) (err error) {
	if e.security, err = p.security.Load(e.log); err != nil {
		return err
	}
	var addresses []slog.Attr
	if p.listen != nil {
		listen := endpoint.ListenGRPC
		if p.browsers {
			listen = endpoint.ListenHTTP
		}
		if e.listener, err = listen(ctx, *p.listen, e.security); err != nil {
			return setting.Invalid("listen", err)
		}
		addresses = append(addresses, slog.String("address", e.listener.Addr().String()))
	}
	if e.health, err = endpoint.ListenHealth(ctx, p.health, e.security); err != nil {
		if e.listener != nil {
			err = errors.Join(err, e.listener.Close())
		}
		return setting.Invalid("health-listen", err)
	}
	e.log.LogAttrs(ctx, slog.LevelInfo, "listening", append(addresses, slog.String("health", e.health.Addr().String()))...)
	return nil
}

// Traced calls run with the tracer provider of the service "setpoint-NAME", and
// then exports the spans that are left.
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

// ballast counts toward the heap that the collector paces itself by, and is never touched. Without
// it a worker, which holds 3 MiB, would collect after every few hundred passes.
var ballast []byte //nolint:unused // It only has to be reachable.

// TuneGC trades a little memory for much less collecting, unless GOGC has been
// chosen: the services allocate fast and hold little.
func TuneGC() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200)
		ballast = make([]byte, 3<<20)
	}
}
