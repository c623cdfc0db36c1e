package provider

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/setpoint/setpoint/internal/platform/bearer"
	"github.com/setpoint/setpoint/internal/platform/endpoint"
	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/platform/rpc"
	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/internal/platform/telemetry"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

const cleanupInterval = 30 * time.Second

// ServeOptions are the settings of Serve.
type ServeOptions struct {
	// Token is what workers must present. It is required.
	Token string
	// Log may be nil, for no log.
	Log *slog.Logger
	// TracerProvider may be nil, for no traces.
	TracerProvider trace.TracerProvider
	// Metrics may be nil, for no metrics. The package libs/monitoring has an implementation for Prometheus.
	Metrics Metrics
	// Health, unless nil, answers /healthz and /readyz, and /metrics if Metrics is set.
	Health net.Listener
	// CertFile and KeyFile, which are PEM, add TLS to Serve's listener. With ClientCAFile,
	// workers need a certificate from one of its CAs. All are read again for each connection.
	CertFile, KeyFile, ClientCAFile string
}

// Serve answers workers on listener until ctx ends. It then refuses new mutations,
// gives those under way 20 s to finish, and returns nil. It closes its listeners
// and clients, and leaves no goroutine behind.
func Serve(ctx context.Context, listener net.Listener, p *Provider, options ServeOptions) error {
	defer func() {
		_ = listener.Close()
		if options.Health != nil {
			_ = options.Health.Close()
		}
	}()
	if options.Token == "" {
		return errors.New("serve the provider: it has no token; " +
			"set --provider-token or SETPOINT_PROVIDER_TOKEN to the one that workers present")
	}
	security, err := secure.Settings{
		Client: secure.Client{CertFile: options.CertFile, KeyFile: options.KeyFile}, ClientCAFile: options.ClientCAFile,
	}.Load(options.Log)
	if err != nil {
		return fmt.Errorf("serve the provider: %w", err)
	}
	if options.Metrics == nil {
		options.Metrics = noMetrics{}
	}
	s := newService(p, options)
	s.stopping = ctx.Done()
	defer s.clients.close()
	server := rpc.NewServer(interceptors(bearer.Token(options.Token), options.Metrics)...)
	providerv1.RegisterProviderServiceServer(server, s)

	// The listeners stay open after ctx ends, so that workers can fetch the results of the last mutations.
	listening, stopListening := context.WithCancel(context.WithoutCancel(ctx))
	defer stopListening()
	group, working := errgroup.WithContext(ctx)
	probes := rpc.NewProbes()
	group.Go(func() error { return probes.ServeGRPC(listening, server, security.GRPC(listener)) })
	group.Go(func() error {
		return endpoint.ServeHealth(listening, options.Health, func(context.Context) error {
			if working.Err() != nil {
				return errors.New("stopping")
			}
			return nil
		}, options.Metrics.Handler())
	})
	for loop.Sleep(working, cleanupInterval) {
		s.clients.closeIdle()
		s.operations.expireOld()
	}
	probes.StopServing()
	s.operations.drain()
	stopListening()
	return group.Wait()
}

func newService(p *Provider, options ServeOptions) *service {
	if options.Log == nil {
		options.Log = slog.New(slog.DiscardHandler)
	}
	if options.TracerProvider == nil {
		options.TracerProvider = noop.NewTracerProvider()
	}
	return &service{
		provider:    p,
		description: withRevision(p.description),
		clients:     newClients(p.connect, options.Log),
		operations:  newOperations(),
		log:         options.Log,
		metrics:     options.Metrics,
		tracer:      options.TracerProvider.Tracer(telemetry.Scope),
	}
}

// interceptors check the token of each call, and count it.
func interceptors(token bearer.Token, metrics Metrics) []grpc.ServerOption {
	run := func(ctx context.Context, method string, call func() error) (err error) {
		if bearer.Exempt(method) {
			return call()
		}
		defer func(began time.Time) { metrics.CallEnded(ctx, method, began, err) }(time.Now())
		if !token.Matches(bearer.Presented(ctx)) {
			return status.Error(codes.Unauthenticated,
				"the provider token is missing or wrong; give the worker and the provider the same SETPOINT_PROVIDER_TOKEN")
		}
		return call()
	}
	return []grpc.ServerOption{
		grpc.UnaryInterceptor(func(
			ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler,
		) (response any, err error) {
			err = run(ctx, info.FullMethod, func() (err error) {
				response, err = next(ctx, request)
				return err
			})
			return response, err
		}),
		grpc.StreamInterceptor(
			func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler) error {
				return run(stream.Context(), info.FullMethod, func() error { return next(server, stream) })
			}),
	}
}
