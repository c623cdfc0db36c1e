// Package worker is the worker service. It claims work under a lease, moves each resource toward its spec through
// its provider, and reports the result. Any number of workers may run, and there is no leader.
//
// It exists for Setpoint's own commands and is not a public API.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/bus"
	"github.com/setpoint/setpoint/internal/platform/endpoint"
	"github.com/setpoint/setpoint/internal/platform/metrics"
	"github.com/setpoint/setpoint/internal/platform/rpc"
	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/internal/platform/telemetry"
	"github.com/setpoint/setpoint/services/worker/internal/claims"
	"github.com/setpoint/setpoint/services/worker/internal/meter"
	"github.com/setpoint/setpoint/services/worker/internal/pass"
	"github.com/setpoint/setpoint/services/worker/internal/providers"
	"github.com/setpoint/setpoint/services/worker/internal/ratelimit"
	"github.com/setpoint/setpoint/services/worker/internal/slots"
	"github.com/setpoint/setpoint/services/worker/internal/sweep"
)

const (
	defaultSlots = 512
	defaultLease = 5 * time.Second
	minLease     = 500 * time.Millisecond
	// drainTimeout is how long running passes have to finish after a stop.
	drainTimeout = 10 * time.Second
)

// Config configures a worker.
type Config struct {
	// Health, which may be nil, serves /healthz, /readyz and /metrics.
	Health net.Listener

	// Server is the address of the state service, and Token is the worker token for it.
	Server string
	Token  string
	// ProviderToken is presented to every provider.
	ProviderToken string
	// Security protects the calls to the state service and to providers.
	Security secure.Policy
	NATSURL  string
	NATS     bus.Security

	// Slots limits the passes that run at once, and TargetSlots limits those for one ProviderConfig. For these two
	// and for Lease, zero selects the default.
	Slots       int
	TargetSlots int
	Lease       time.Duration

	Log            *slog.Logger
	TracerProvider trace.TracerProvider
}

func (c *Config) complete() error {
	c.Slots = cmp.Or(c.Slots, defaultSlots)
	c.Lease = cmp.Or(c.Lease, defaultLease)
	c.TargetSlots = cmp.Or(c.TargetSlots, max(1, c.Slots/2))
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	if c.TracerProvider == nil {
		c.TracerProvider = noop.NewTracerProvider()
	}
	switch {
	case c.Server == "" || c.Token == "" || c.ProviderToken == "":
		return errors.New("a worker needs the server's address, the worker token and the provider token")
	case c.Slots < 0 || c.TargetSlots < 0:
		return errors.New("a number of slots must not be negative")
	case c.Lease < minLease:
		return fmt.Errorf("the lease is %s and must be at least %s", c.Lease, minLease)
	default:
		return nil
	}
}

// Run works until ctx ends, and then lets the running passes finish. It closes the listener.
func Run(ctx context.Context, config Config) error {
	if config.Health != nil {
		defer func() { _ = config.Health.Close() }()
	}
	if err := config.complete(); err != nil {
		return err
	}
	conn, err := rpc.Peer{Address: config.Server, Token: config.Token, Security: config.Security}.DialGroup()
	if err != nil {
		return err
	}
	defer conn.Close()
	queues, err := bus.Connect(config.NATSURL, config.NATS, "setpoint-worker", config.Log)
	if err != nil {
		return err
	}
	defer queues.Close()

	// Passes and the lease continue after ctx has ended, until the drain is over.
	draining, drained := context.WithCancel(context.WithoutCancel(ctx))
	defer drained()
	state := workerv1.NewWorkServiceClient(conn)
	lease := claims.NewLease(state, config.Lease, config.Log)
	pool := providers.NewPool(draining, config.ProviderToken, config.Security)
	tracer := config.TracerProvider.Tracer(telemetry.Scope)
	calls := &ratelimit.Limiter{State: state}
	registry := metrics.New()
	measured := meter.New(registry)
	w := &worker{
		meter: measured, state: state, log: config.Log, tracer: tracer, lease: lease,
		client: claims.NewClient(draining, lease), providers: pool,
		lanes: slots.NewLanes(config.Slots), targets: slots.NewTargets(config.TargetSlots),
		runner: &pass.Runner{Providers: pool, RateLimits: calls, Log: config.Log, Tracer: tracer, Meter: measured},
		sweeper: &sweep.Sweeper{
			State: state, Providers: pool, RateLimits: calls, Log: config.Log, Meter: measured,
			Window: sweep.NewWindow(runtime.GOMAXPROCS(0)),
		},
	}
	w.registerMetrics(registry, config.Slots, queues)

	var renewing, pulling sync.WaitGroup
	renewing.Go(func() { lease.Run(draining) })
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for _, lane := range bus.Lanes() {
		pulling.Go(func() { w.pull(ctx, draining, lane, queues.Queue(lane)) })
	}
	pulling.Go(func() { conn.ServeQueries(ctx, config.Log, w.serveQueries) })
	ready := func(context.Context) error { return cmp.Or(lease.Ready(), queues.Ready()) }
	err = endpoint.ServeHealth(ctx, config.Health, ready, registry.Handler())

	stop()
	defer time.AfterFunc(drainTimeout, drained).Stop()
	pulling.Wait()
	w.working.Wait()
	w.sweeper.Wait()
	drained()
	renewing.Wait()
	w.client.Wait()
	pool.Close()
	return err
}

type worker struct {
	state     workerv1.WorkServiceClient
	log       *slog.Logger
	tracer    trace.Tracer
	lease     *claims.Lease
	client    *claims.Client
	providers *providers.Pool
	lanes     *slots.Lanes
	targets   *slots.Targets
	runner    *pass.Runner
	sweeper   *sweep.Sweeper
	meter     *meter.Meter

	working sync.WaitGroup
}

// registerMetrics registers the metrics that are read from the worker's parts at each scrape.
func (w *worker) registerMetrics(r metrics.Registry, slots int, queues *bus.Bus) {
	r.Gauge("worker_slots", "How many resources this worker may work on at once.",
		func() float64 { return float64(slots) })
	r.Gauge("worker_slots_used", "How many resources this worker is working on.",
		func() float64 { return float64(w.lanes.Used()) })
	r.Gauge("oldest_check_seconds", "How long this worker's oldest drift check has been running.",
		func() float64 { return w.sweeper.Oldest().Seconds() })
	r.Flag("bus_connected", "Whether this process can reach NATS.", queues.Ready)
	r.CounterFunc("worker_leases_lost_total", "How often this worker's lease has expired.",
		func() float64 { return float64(w.lease.Lapses()) })
}
