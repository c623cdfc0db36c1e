// Package notifier is the notifier service, which sends the messages of Notifiers to their webhooks.
//
// It keeps nothing of its own. One replica at a time holds a Notifier's lease, follows the change log for it, and saves
// its progress through the state service. A message is saved before it is sent, so it is delivered at least once, and
// always with the same id.
package notifier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/endpoint"
	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/platform/metrics"
	"github.com/setpoint/setpoint/internal/platform/rpc"
	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/services/notifier/internal/webhook"
)

// The defaults of a Config's durations.
const (
	DefaultSettleTime = 5 * time.Second
	DefaultInterval   = 10 * time.Second
	DefaultLease      = 10 * time.Second
)

const (
	callTimeout = 30 * time.Second
	// stopTimeout is how long each of the last calls may delay a stop.
	stopTimeout = 2 * time.Second
)

// Config is what a replica needs.
type Config struct {
	// Health, which may be nil, serves /healthz, /readyz and /metrics.
	Health net.Listener

	// Server is the state service. Token must have the role notifier.
	Server, Token string
	Security      secure.Policy

	// AllowedHosts are the only hosts that are called.
	AllowedHosts []string
	// ConsoleURL is the base of the links in messages, or "".
	ConsoleURL string
	// SettleTime is how long a failure or a recovery must last to be reported, and Interval is the shortest time between
	// two batches of one Notifier's messages. A duration of zero means its default.
	SettleTime, Interval, Lease time.Duration

	Log *slog.Logger
}

// Loopback returns the AllowedHosts that stand for this machine.
func Loopback() []string { return []string{"localhost", "127.0.0.0/8", "::1"} }

// CheckHosts returns an error if entries are not valid AllowedHosts.
func CheckHosts(entries []string) error {
	_, err := webhook.ParseHosts(entries)
	return err
}

// replica runs a sender for each Notifier whose lease it holds.
type replica struct {
	Config
	id         string
	state      workerv1.NotifierServiceClient
	webhooks   *webhook.Client
	deliveries *prometheus.CounterVec
	// leasing says that the latest renewal of the leases has succeeded.
	leasing atomic.Bool

	running sync.WaitGroup
	mu      sync.Mutex
	senders map[leaseID]*sender
}

type leaseID struct{ uid, token string }

// Run sends messages until ctx ends. It closes the listener.
func Run(ctx context.Context, config Config) error {
	if config.Health != nil {
		defer func() { _ = config.Health.Close() }()
	}
	hosts, err := webhook.ParseHosts(config.AllowedHosts)
	if err != nil {
		return fmt.Errorf("the allowed hosts: %w", err)
	}
	conn, err := rpc.Peer{Address: config.Server, Token: config.Token, Security: config.Security}.Dial()
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()

	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	config.SettleTime = cmp.Or(config.SettleTime, DefaultSettleTime)
	config.Interval = cmp.Or(config.Interval, DefaultInterval)
	config.Lease = cmp.Or(config.Lease, DefaultLease)
	r := &replica{
		Config: config, id: uuid.NewString(), state: workerv1.NewNotifierServiceClient(conn),
		webhooks: webhook.NewClient(hosts, config.Security.Insecure), senders: map[leaseID]*sender{},
	}
	registry := r.registerMetrics()
	group, ctx := errgroup.WithContext(ctx)
	ready := func(context.Context) error { return r.ready() }
	group.Go(func() error { return endpoint.ServeHealth(ctx, config.Health, ready, registry.Handler()) })
	group.Go(func() error {
		loop.Repeat(ctx, r.Log, "lease Notifiers", min(r.Lease/3, time.Second), r.renew)
		r.running.Wait()
		// Releasing the leases lets another replica take over without waiting for them to expire.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
		defer cancel()
		_, _ = r.state.LeaseNotifiers(ctx, &workerv1.LeaseNotifiersRequest{Holder: r.id})
		return nil
	})
	return group.Wait()
}

func (r *replica) ready() error {
	if !r.leasing.Load() {
		return errors.New("the state service cannot be reached, or refuses the token; see the log")
	}
	return nil
}

// renew renews the leases, and starts and stops senders to match them.
func (r *replica) renew(ctx context.Context) error {
	call, cancel := context.WithTimeout(ctx, r.Lease)
	defer cancel()
	response, err := r.state.LeaseNotifiers(call, &workerv1.LeaseNotifiersRequest{
		Holder: r.id, Lease: durationpb.New(r.Lease),
	})
	r.leasing.Store(err == nil)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	held := map[leaseID]*sender{}
	for _, lease := range response.GetLeases() {
		id := leaseID{lease.GetUid(), lease.GetToken()}
		if held[id] = r.senders[id]; held[id] == nil {
			ctx, stop := context.WithCancel(ctx)
			s := &sender{replica: r, lease: lease, stop: stop}
			held[id] = s
			r.running.Go(func() { s.run(ctx) })
		}
	}
	for id, s := range r.senders {
		if held[id] == nil {
			s.stop()
		}
	}
	r.senders = held
	return nil
}

// The outcomes of an attempt to deliver a message.
const (
	delivered = "delivered"
	failed    = "failed"
)

func (r *replica) registerMetrics() metrics.Registry {
	registry := metrics.New()
	r.deliveries = registry.Counter("notifier_deliveries_total", "Attempts to deliver a message to a webhook.", "outcome")
	r.deliveries.WithLabelValues(delivered)
	r.deliveries.WithLabelValues(failed)
	registry.Flag("notifier_ready", "Whether this replica can renew its leases.", r.ready)
	registry.Gauge("notifier_leases", "The Notifiers that this replica acts for.", func() float64 {
		r.mu.Lock()
		defer r.mu.Unlock()
		return float64(len(r.senders))
	})
	registry.Gauge("notifier_oldest_undelivered_seconds", "The age of the oldest message that awaits delivery.",
		func() float64 {
			r.mu.Lock()
			defer r.mu.Unlock()
			var oldest time.Duration
			for _, s := range r.senders {
				oldest = max(oldest, time.Duration(s.undeliveredFor.Load()))
			}
			return oldest.Seconds()
		})
	return registry
}
