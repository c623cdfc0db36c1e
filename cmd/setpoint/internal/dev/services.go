package dev

import (
	"context"
	"fmt"
	"log/slog"

	"go.opentelemetry.io/otel/trace"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/bootstrap"
	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/libs/client"
	"github.com/setpoint/setpoint/libs/provider"
	"github.com/setpoint/setpoint/services/notifier"
	"github.com/setpoint/setpoint/services/providers/compose"
	"github.com/setpoint/setpoint/services/providers/kubernetes"
	"github.com/setpoint/setpoint/services/providers/nats"
	"github.com/setpoint/setpoint/services/providers/postgres"
	"github.com/setpoint/setpoint/services/providers/sim"
	"github.com/setpoint/setpoint/services/providers/workloads"
	"github.com/setpoint/setpoint/services/worker"
)

// builtIn is a provider that dev runs and registers.
type builtIn struct {
	name  string
	port  *int
	tier  *tier
	build func() (*provider.Provider, error)
}

func (d *instance) builtIns() []builtIn {
	return append([]builtIn{
		{"postgres", &d.ports.PostgresProvider, d.providerTier, postgres.New},
		{"nats", &d.ports.NATSProvider, d.providerTier, nats.New},
		{"kubernetes", &d.ports.KubernetesProvider, d.providerTier, kubernetes.New},
		{"compose", &d.ports.ComposeProvider, d.providerTier, compose.New},
		{"workloads", &d.ports.WorkloadsProvider, d.providerTier, workloads.New},
		{"sim", &d.ports.SimProvider, d.providerTier, func() (*provider.Provider, error) {
			return sim.New(sim.Options{Journal: d.folder.path(journalFile)})
		}},
	}, d.bridged()...)
}

func (d *instance) startServices(ctx context.Context) (err error) {
	d.stateTier = newTier(d.fail)
	d.providerTier = newTier(d.fail)
	d.bridgeTier = newTier(d.fail)
	d.workerTier = newTier(d.fail)
	d.stateTier.start("state", d.log.of("state"), d.runState)
	for _, p := range d.builtIns() {
		if err := d.startProvider(ctx, p); err != nil {
			return fmt.Errorf("start the provider %s: %w", p.name, err)
		}
	}
	if err := d.startConsole(ctx); err != nil {
		return err
	}
	// Save the ports before any resource refers to one.
	if err := d.ports.save(d.folder); err != nil {
		return err
	}
	security := client.WithSecurity(client.Security(d.security().Client))
	if d.client, err = client.New(d.address(), d.credentials.adminToken, security); err != nil {
		return err
	}
	// Start the workers after the migrations. Before that, they would only log that they are waiting.
	if err := bootstrap.AwaitState(ctx, d.client); err != nil {
		return err
	}
	// Registering a provider needs a worker, so one is started even with --workers 0.
	for number := range max(d.workers, 1) {
		d.workerTier.start("worker", d.log.of("worker").With("number", number+1), d.runWorker)
	}
	d.notifierTier = newTier(d.fail)
	d.notifierTier.start("notifier", d.log.of("notifier"), d.runNotifier)
	return nil
}

// security applies --insecure to the connections that dev makes: to its own API, and to providers that a user
// registers.
func (d *instance) security() (policy secure.Policy) {
	policy.Insecure = d.insecure
	return policy
}

func (d *instance) runWorker(ctx context.Context, log *slog.Logger, tracing trace.TracerProvider) error {
	return worker.Run(ctx, worker.Config{
		Server: d.address(), NATSURL: d.servers.bus.URL(),
		Token: d.credentials.workerToken, ProviderToken: d.credentials.providerToken,
		Security: d.security(), Log: log, TracerProvider: tracing,
	})
}

func (d *instance) runNotifier(ctx context.Context, log *slog.Logger, _ trace.TracerProvider) error {
	return notifier.Run(ctx, notifier.Config{
		Server: d.address(), Token: d.credentials.notifierToken, Security: d.security(),
		AllowedHosts: append(notifier.Loopback(), d.notifierHosts...), ConsoleURL: d.consoleURL(), Log: log,
	})
}

func (d *instance) startProvider(ctx context.Context, p builtIn) error {
	built, err := p.build()
	if err != nil {
		return err
	}
	listener, err := listenOnSomePort(ctx, loopback, p.port, false)
	if err != nil {
		return err
	}
	name := "provider-" + p.name
	p.tier.start(name, d.log.of(name), func(ctx context.Context, log *slog.Logger, tracing trace.TracerProvider) error {
		return provider.Serve(ctx, listener, built, provider.ServeOptions{
			Token: d.credentials.providerToken, Log: log, TracerProvider: tracing,
		})
	})
	return nil
}
