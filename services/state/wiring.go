package state

import (
	"context"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/admission/access"
	"github.com/setpoint/setpoint/services/state/internal/control"
	"github.com/setpoint/setpoint/services/state/internal/control/watchers"
	"github.com/setpoint/setpoint/services/state/internal/dispatch"
	"github.com/setpoint/setpoint/services/state/internal/dispatch/deletes"
	"github.com/setpoint/setpoint/services/state/internal/dispatch/fanouts"
	"github.com/setpoint/setpoint/services/state/internal/dispatch/hints"
	"github.com/setpoint/setpoint/services/state/internal/dispatch/local"
	"github.com/setpoint/setpoint/services/state/internal/dispatch/providers"
	"github.com/setpoint/setpoint/services/state/internal/dispatch/relay"
	"github.com/setpoint/setpoint/services/state/internal/dispatch/resources"
	"github.com/setpoint/setpoint/services/state/internal/dispatch/sweeps"
	"github.com/setpoint/setpoint/services/state/internal/dispatch/syncs"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/kinds"
	"github.com/setpoint/setpoint/services/state/internal/kinds/node"
	"github.com/setpoint/setpoint/services/state/internal/kinds/notifier"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/queries"
	"github.com/setpoint/setpoint/services/state/internal/model/seal"
	"github.com/setpoint/setpoint/services/state/internal/model/sweep"
	"github.com/setpoint/setpoint/services/state/internal/rules/secrets"
	"github.com/setpoint/setpoint/services/state/internal/transport/grpcserver"
	"github.com/setpoint/setpoint/services/state/internal/transport/guard"
	"github.com/setpoint/setpoint/services/state/internal/transport/httpserver"
	"github.com/setpoint/setpoint/services/state/internal/transport/inflight"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// newPipeline returns the write pipeline, with the strategy of every kind and every admission controller.
func newPipeline(keys *seal.Ring, poll time.Duration) *write.Pipeline {
	return &write.Pipeline{
		Keys: keys, Schedule: sweep.Schedule{Poll: poll},
		Strategies: kinds.All(),
		Admission:  []admission.Controller{access.Controller{}, notifier.Access{}},
	}
}

// newWorkers returns the worker protocol's implementation, with the handler of every type of work.
func (r *replica) newWorkers() grpcserver.Workers {
	w := grpcserver.Workers{
		Resources: resources.Handler{Store: r.store, Pipeline: r.pipeline, Tracer: r.tracer},
		Sweeps:    sweeps.New(r.store, r.pipeline),
		Hints:     hints.Handler{Store: r.store, Keys: r.pipeline.Keys},
		Queries: queries.NewHub(fault.New(fault.Unavailable,
			"no worker is connected, and only a worker can observe external resources; start one with setpoint serve worker")),
	}
	handlers := []dispatch.Handler{
		fanouts.Handler{},
		deletes.Handler{},
		w.Resources,
		local.Handler{},
		syncs.Handler{Store: r.store, Pipeline: r.pipeline},
		providers.Handler{},
		w.Sweeps,
		w.Hints,
	}
	w.Dispatcher = &dispatch.Dispatcher{Store: r.store, Pipeline: r.pipeline, Tracer: r.tracer, Handlers: handlers}
	return w
}

func (r *replica) newAuthenticator() *identity.Authenticator {
	authenticator := identity.New(r.tokens(), r.store)
	authenticator.ReadSecret = func(ctx context.Context, k string) (map[string][]byte, error) {
		secret, err := r.store.Get(ctx, k)
		if err != nil {
			return nil, err
		}
		return secrets.Values(r.pipeline.Keys, secret)
	}
	return authenticator
}

// serve runs all parts of a replica. When ctx ends, the calls in progress finish first. The store's writer and the
// relay stop after them, because those calls need both.
func (r *replica) serve(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	workers := r.newWorkers()
	agents := &node.Agents{Store: r.store, Pipeline: r.pipeline}
	watches := watchers.NewHub(r.store)
	authenticator := r.newAuthenticator()
	useCases := control.New(control.Config{
		Store: r.store, Pipeline: r.pipeline, Bus: r.bus, Authenticator: authenticator,
		Workers: workers.Queries, Agents: agents, Watchers: watches, Stopping: ctx.Done(),
	})
	calls := &guard.Guard{
		Authenticator: authenticator, Limiter: inflight.New(),
		Explain: r.store.Monitor.Explain, Log: r.Log, Calls: r.metrics.Calls(),
	}

	draining, drained := context.WithCancel(context.WithoutCancel(ctx))
	var parts errgroup.Group
	parts.Go(func() error { return r.store.Run(draining) })
	parts.Go(func() error {
		defer stop()
		return r.store.Guard(draining)
	})
	parts.Go(func() error {
		return (&relay.Relay{ID: uuid.NewString(), Store: r.store, Bus: r.bus, Log: r.Log, Tracer: r.tracer}).Run(draining)
	})
	parts.Go(func() error {
		watches.Run(draining)
		return nil
	})
	parts.Go(func() error {
		r.maintain(draining, workers.Sweeps)
		return nil
	})
	parts.Go(func() error {
		defer drained()
		return r.serveAPI(ctx, grpcserver.Config{
			Operations: useCases.Operations(), Workers: workers, Agents: agents,
			Notifiers: notifier.Service{Store: r.store, Pipeline: r.pipeline},
			Guard:     calls, Stopping: ctx.Done(), Tracing: r.TracerProvider,
		})
	})
	return parts.Wait()
}

// serveAPI serves gRPC, and HTTP if that has a listener, until ctx ends or one of them fails.
func (r *replica) serveAPI(ctx context.Context, config grpcserver.Config) error {
	transports, ctx := errgroup.WithContext(ctx)
	if r.HTTP != nil {
		config.HTTPAddress = r.HTTP.Addr()
		overHTTP := httpserver.Config{Operations: config.Operations, Guard: config.Guard, Tracer: r.tracer}
		transports.Go(func() error { return httpserver.Serve(ctx, r.HTTP, overHTTP) })
	}
	transports.Go(func() error { return grpcserver.Serve(ctx, r.Listener, config) })
	return transports.Wait()
}
