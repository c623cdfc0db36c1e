// Package state is the state service. It stores the declared resources in Postgres, serves them over gRPC and HTTP,
// and hands work to workers. This package only wires the layers under internal/ together.
//
// It exists for Setpoint's own commands and is not a public API.
package state

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/internal/platform/bearer"
	"github.com/setpoint/setpoint/internal/platform/bus"
	"github.com/setpoint/setpoint/internal/platform/endpoint"
	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/platform/metrics"
	"github.com/setpoint/setpoint/internal/platform/telemetry"
	"github.com/setpoint/setpoint/migrations"
	"github.com/setpoint/setpoint/services/state/internal/dispatch/sweeps"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/seal"
	"github.com/setpoint/setpoint/services/state/internal/model/sweep"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/store/logs"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

const (
	defaultChangeRetention = time.Hour
	defaultEventRetention  = 7 * 24 * time.Hour
	defaultAuditRetention  = 90 * 24 * time.Hour
	pruneInterval          = 5 * time.Second
	busTimeout             = 2 * time.Second
)

// Config is what a replica needs.
type Config struct {
	// Listener serves gRPC, and HTTP the same API as JSON. Health serves /healthz, /readyz and /metrics. The last two may
	// be nil.
	Listener net.Listener
	HTTP     net.Listener
	Health   net.Listener

	DatabaseURL string
	NATSURL     string
	NATS        bus.Security
	AdminToken  string
	WorkerToken string
	// NotifierToken may be empty.
	NotifierToken string
	// SealKey is random text that encrypts Secrets. The earlier keys are needed too, until RotateKey has encrypted
	// everything with this one.
	SealKey         string
	EarlierSealKeys []string

	// Poll is how often to check for drift. Zero means each kind's own interval.
	Poll time.Duration
	// A retention of zero means its default.
	ChangeRetention time.Duration
	EventRetention  time.Duration
	AuditRetention  time.Duration

	Log            *slog.Logger
	TracerProvider trace.TracerProvider
}

func (c Config) tokens() identity.Tokens {
	return identity.Tokens{
		Admin: bearer.Token(c.AdminToken), Worker: bearer.Token(c.WorkerToken), Notifier: bearer.Token(c.NotifierToken),
	}
}

func (c Config) validate() error {
	if c.Poll != 0 && c.Poll < sweep.ShortestPoll {
		return fmt.Errorf("the poll interval is %s and must be at least %s", c.Poll, sweep.ShortestPoll)
	}
	if c.ChangeRetention < 0 || c.EventRetention < 0 || c.AuditRetention < 0 {
		return errors.New("a retention must not be negative")
	}
	return c.tokens().Validate()
}

// Run migrates the store and serves until ctx ends. It closes the listeners.
func Run(ctx context.Context, config Config) error {
	defer func() {
		for _, listener := range []net.Listener{config.Listener, config.HTTP, config.Health} {
			if listener != nil {
				_ = listener.Close()
			}
		}
	}()
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	if config.TracerProvider == nil {
		config.TracerProvider = noop.NewTracerProvider()
	}
	if err := config.validate(); err != nil {
		return err
	}
	keys, err := seal.NewRing(config.SealKey, config.EarlierSealKeys...)
	if err != nil {
		return err
	}
	r := &replica{
		Config:   config,
		pipeline: newPipeline(keys, config.Poll),
		tracer:   config.TracerProvider.Tracer(telemetry.Scope),
		metrics:  metrics.New(),
		opened:   make(chan struct{}),
	}
	if r.bus, err = bus.Connect(config.NATSURL, config.NATS, "setpoint-state", config.Log); err != nil {
		return err
	}
	defer r.bus.Close()
	r.metrics.Flag("bus_connected", "Whether this process can reach NATS.", r.bus.Ready)
	r.metrics.MustRegister(newStatusCollector(r.openStore, r.bus))

	services, ctx := errgroup.WithContext(ctx)
	services.Go(func() error { return endpoint.ServeHealth(ctx, config.Health, r.ready, r.metrics.Handler()) })
	services.Go(func() error {
		if err := r.open(ctx); err != nil || r.store == nil {
			return err
		}
		defer r.store.Close()
		return r.serve(ctx)
	})
	return services.Wait()
}

type replica struct {
	Config
	pipeline *write.Pipeline
	tracer   trace.Tracer
	bus      *bus.Bus
	metrics  metrics.Registry
	// store is set once opened is closed.
	store  *store.Store
	opened chan struct{}
}

// ready does not check the bus, since writes succeed without it.
func (r *replica) ready(ctx context.Context) error {
	if s := r.openStore(); s != nil {
		return s.Ping(ctx)
	}
	return errors.New("the store is not open yet")
}

// openStore returns nil until the store is open.
func (r *replica) openStore() *store.Store {
	select {
	case <-r.opened:
		return r.store
	default:
		return nil
	}
}

// open waits for a database that is not up yet. It leaves store nil if ctx ends first.
func (r *replica) open(ctx context.Context) error {
	for attempt := 0; ; attempt++ {
		var opened *store.Store
		_, err := migrations.Up(ctx, r.DatabaseURL)
		if err == nil {
			opened, err = store.Open(ctx, r.storeOptions(ctx))
		}
		switch {
		case err == nil:
			r.store = opened
			close(r.opened)
			return nil
		case ctx.Err() == nil && !notUpYet(err):
			return err
		case ctx.Err() == nil && attempt%20 == 0:
			r.Log.WarnContext(ctx, "waiting for the database", "error", err)
		}
		if !loop.Sleep(ctx, 500*time.Millisecond) {
			return nil
		}
	}
}

// storeOptions includes the latest version that was published on the bus. Comparing with it is the only way to notice a
// database that was recovered to an earlier point in time.
func (r *replica) storeOptions(ctx context.Context) store.Options {
	ctx, cancel := context.WithTimeout(ctx, busTimeout)
	defer cancel()
	host, _ := os.Hostname() // Without a host name, the address still identifies the replica.
	return store.Options{
		URL: r.DatabaseURL, Keys: r.pipeline.Keys, Builtins: write.Builtins(r.pipeline.Strategies),
		Replica: r.Listener.Addr().String() + " on " + host, Published: r.bus.LatestVersion(ctx),
		Log: r.Log, Tracer: r.tracer, Metrics: r.metrics,
		ChangeRetention: cmp.Or(r.ChangeRetention, defaultChangeRetention),
	}
}

// notUpYet reports whether err means that Postgres is unreachable, starting or stopping, rather than refusing us.
func notUpYet(err error) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		const adminShutdown, crashShutdown, cannotConnectNow = "57P01", "57P02", "57P03"
		return refusal.Code == adminShutdown || refusal.Code == crashShutdown || refusal.Code == cannotConnectNow
	}
	_, unreachable := errors.AsType[*net.OpError](err)
	disconnected := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, driver.ErrBadConn)
	return unreachable || disconnected || pgconn.Timeout(err) || fault.Is(err, fault.Unavailable)
}

// maintain adapts the sweeps to this replica's poll interval, and then prunes the logs until ctx ends.
func (r *replica) maintain(ctx context.Context, drift sweeps.Handler) {
	retention := logs.Retention{
		Changes: cmp.Or(r.ChangeRetention, defaultChangeRetention),
		Events:  cmp.Or(r.EventRetention, defaultEventRetention),
		Audit:   cmp.Or(r.AuditRetention, defaultAuditRetention),
	}
	rescheduled := false
	loop.Repeat(ctx, r.Log, "maintain the store", min(pruneInterval, retention.Changes), func(ctx context.Context) error {
		if !rescheduled {
			if err := drift.Reschedule(ctx); err != nil {
				return err
			}
			rescheduled = true
		}
		return r.store.Logs.Prune(ctx, retention)
	})
}
