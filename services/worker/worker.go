// Package worker is the worker service: it claims work under a lease, moves each
// resource toward its spec through its provider, and reports. Any number may run,
// and none leads.
//
// It serves Setpoint's own commands and is not a public API.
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
	"github.com/setpoint/setpoint/services/worker/internal/budget"
	"github.com/setpoint/setpoint/services/worker/internal/claims"
	"github.com/setpoint/setpoint/services/worker/internal/meter"
	"github.com/setpoint/setpoint/services/worker/internal/pass"
	"github.com/setpoint/setpoint/services/worker/internal/providers"
	"github.com/setpoint/setpoint/services/worker/internal/slots"
	"github.com/setpoint/setpoint/services/worker/internal/sweep"
)

const (
	defaultSlots = 512
	defaultLease = 5 * time.Second
	minLease     = 500 * time.Millisecond
	// drainTimeout is how long passes under way get to finish after a stop.
	drainTimeout = 10 * time.Second
)

// Config is what a worker needs.
type Config struct {
	// Health, which may be nil, serves /healthz, /readyz and /metrics.
	Health net.Listener

	// Server is the state service, and Token its worker token.
	Server string
	Token  string
	// ProviderToken is presented to every provider.
	ProviderToken string
	// Security protects the calls to the state service and to providers.
	Security secure.Policy
	NATSURL  string
	NATS     bus.Security

	// Slots bounds the passes that run at once, and TargetSlots those against one
	// ProviderConfig. They and Lease have defaults, for which zero stands.
	Slots       int
	TargetSlots int
	Lease       time.Duration

	Log            *slog.Logger
	TracerProvider trace.TracerProvider
}

func (c *Config) complete() error {
	c.Slots, c.Lease = cmp.Or(c.Slots, defaultSlots), cmp.Or(c.Lease, defaultLease)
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

// Run works until ctx ends, and then lets the passes under way finish. It closes
// the listener.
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

	// Passes and the lease outlive ctx, until the drain ends.
	draining, drained := context.WithCancel(context.WithoutCancel(ctx))
	defer drained()
	state := workerv1.NewWorkServiceClient(conn)
	lease, pool := claims.NewLease(state, config.Lease, config.Log), providers.NewPool(draining, config.ProviderToken, config.Security)
	tracer := config.TracerProvider.Tracer(telemetry.Scope)
	calls := &budget.Budget{State: state}
	registry := metrics.New()
	measured := meter.New(registry)
	w := &worker{
		meter: measured, state: state, log: config.Log, tracer: tracer, lease: lease, desk: claims.NewDesk(draining, lease), providers: pool,
		lanes: slots.NewLanes(config.Slots), targets: slots.NewTargets(config.TargetSlots),
		runner:  &pass.Runner{Providers: pool, Budget: calls, Log: config.Log, Tracer: tracer, Meter: measured},
		sweeper: &sweep.Sweeper{State: state, Providers: pool, Budget: calls, Log: config.Log, Meter: measured, Window: sweep.NewWindow(runtime.GOMAXPROCS(0))},
	}
	w.expose(registry, config.Slots, queues)

	var renewing, pulling sync.WaitGroup
	renewing.Go(func() { lease.Run(draining) })
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for _, lane := range bus.Lanes() {
		pulling.Go(func() { w.pull(ctx, draining, lane, queues.Queue(lane)) })
	}
	pulling.Go(func() { conn.ServeQueries(ctx, config.Log, w.attend) })
	err = endpoint.ServeHealth(ctx, config.Health, func(context.Context) error { return cmp.Or(lease.Ready(), queues.Ready()) }, registry.Handler())

	stop()
	defer time.AfterFunc(drainTimeout, drained).Stop()
	pulling.Wait()
	w.working.Wait()
	w.sweeper.Wait()
	drained()
	renewing.Wait()
	w.desk.Wait()
	pool.Close()
	return err
}

type worker struct {
	state     workerv1.WorkServiceClient
	log       *slog.Logger
	tracer    trace.Tracer
	lease     *claims.Lease
	desk      *claims.Desk
	providers *providers.Pool
	lanes     *slots.Lanes
	targets   *slots.Targets
	runner    *pass.Runner
	sweeper   *sweep.Sweeper
	meter     *meter.Meter

	working sync.WaitGroup
}

// expose registers what is read from the worker's parts at each scrape.
func (w *worker) expose(r metrics.Registry, slots int, queues *bus.Bus) {
	r.Gauge("worker_slots", "How many resources this worker may work on at once.", func() float64 { return float64(slots) })
	r.Gauge("worker_slots_used", "How many it works on.", func() float64 { return float64(w.lanes.Used()) })
	r.Gauge("oldest_check_seconds", "How long its oldest check for drift has been under way.", func() float64 { return w.sweeper.Oldest().Seconds() })
	r.Flag("bus_connected", "Whether this process can reach NATS.", queues.Ready)
	r.CounterFunc("worker_leases_lost_total", "How often this worker's lease has run out.", func() float64 { return float64(w.lease.Lapses()) })
}
