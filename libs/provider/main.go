package provider

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/setpoint/setpoint/internal/platform/endpoint"
	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/internal/platform/setting"
	"github.com/setpoint/setpoint/internal/platform/telemetry"
)

const stopTimeout = 5 * time.Second

// Main is a provider's main function. It serves until SIGINT or SIGTERM, and
// ends the process with status 1 if it cannot.
//
// Its flags are --listen, --provider-token or --provider-token-file, --health-listen,
// --tls-cert, --tls-key, --tls-client-ca, --insecure, --log-format and --log-level. Each
// may be given as an environment variable instead, such as SETPOINT_PROVIDER_TOKEN.
//
// To export traces and serve Prometheus metrics, pass the option Enable of the package libs/monitoring.
func Main(p *Provider, options ...MainOption) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process without waiting for mutations.
	context.AfterFunc(ctx, stop)
	name := filepath.Base(os.Args[0])
	err := run(ctx, p, name, os.Args[1:], options)
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

// MainOption adjusts the options that Main serves with. name is the name of the program. Main calls the returned
// function after it has stopped serving.
type MainOption func(
	ctx context.Context, name string, options *ServeOptions,
) (stop func(context.Context) error, err error)

type settings struct {
	listen, token, health string
	logFormat, logLevel   string
	security              secure.Settings
}

func readSettings(name string, args []string) (settings, error) {
	var s settings
	flags := flag.NewFlagSet(name, flag.ExitOnError)
	flags.StringVar(&s.listen, "listen", "127.0.0.1:0",
		"the `address` that workers call; with port 0, the log shows the chosen port")
	flags.StringVar(&s.token, "provider-token", "", "the `token` that workers present")
	tokenFile := flags.String("provider-token-file", "", "a `file` that holds the token")
	flags.StringVar(&s.health, "health-listen", "", "the `address` of /healthz and /readyz")
	s.security.Register(flags, secure.Listens)
	flags.StringVar(&s.logFormat, "log-format", "json", "json or text")
	flags.StringVar(&s.logLevel, "log-level", "info", "debug, info, warn or error")

	var problems []error
	flags.VisitAll(func(f *flag.Flag) {
		variable := setting.Variable(f.Name)
		f.Usage += " ($" + variable + ")"
		if value := os.Getenv(variable); value != "" && f.Value.Set(value) != nil {
			problems = append(problems, fmt.Errorf("%s is %q, which --%s does not take", variable, value, f.Name))
		}
	})
	problems = append(problems, flags.Parse(args))
	if flags.NArg() > 0 {
		problems = append(problems, errors.New("a provider takes flags and no arguments; see --help"))
	}
	given := map[string]bool{}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	var err error
	s.token, err = setting.Secret(func(name string) bool { return given[name] }, "provider-token", s.token, *tokenFile)
	return s, errors.Join(append(problems, err)...)
}

func run(ctx context.Context, p *Provider, name string, args []string, mainOptions []MainOption) error {
	s, err := readSettings(name, args)
	if err != nil {
		return err
	}
	options := ServeOptions{Token: s.token}
	if options.Log, err = telemetry.NewLogger(os.Stderr, s.logFormat, s.logLevel); err != nil {
		return err
	}
	for _, apply := range mainOptions {
		stop, err := apply(ctx, name, &options)
		if err != nil {
			return err
		}
		defer func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
			defer cancel()
			if err := stop(ctx); err != nil {
				options.Log.WarnContext(ctx, "cannot shut down cleanly", "error", err)
			}
		}()
	}

	security, err := s.security.Load(options.Log)
	if err != nil {
		return err
	}
	listener, err := endpoint.ListenGRPC(ctx, s.listen, security)
	if err != nil {
		return err
	}
	addresses := []slog.Attr{slog.String("address", listener.Addr().String())}
	if s.health != "" {
		if options.Health, err = endpoint.ListenHealth(ctx, s.health, security); err != nil {
			return errors.Join(err, listener.Close())
		}
		addresses = append(addresses, slog.String("health", options.Health.Addr().String()))
	}
	options.Log.LogAttrs(ctx, slog.LevelInfo, "listening", addresses...)
	if options.TracerProvider == nil && telemetry.TracingRequested() {
		options.Log.WarnContext(ctx, "the OTEL_* variables ask for traces, but this program has no exporter; "+
			"pass monitoring.Enable to provider.Main")
	}
	return Serve(ctx, listener, p, options)
}
