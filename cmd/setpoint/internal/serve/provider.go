package serve

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/libs/monitoring"
	"github.com/setpoint/setpoint/libs/provider"
	"github.com/setpoint/setpoint/services/providers/compose"
	"github.com/setpoint/setpoint/services/providers/kubernetes"
	"github.com/setpoint/setpoint/services/providers/nats"
	"github.com/setpoint/setpoint/services/providers/postgres"
	"github.com/setpoint/setpoint/services/providers/sim"
	"github.com/setpoint/setpoint/services/providers/workloads"
)

func newPostgresProvider() *cobra.Command {
	return asProvider(&cobra.Command{
		Use: "postgres", Short: "Run the provider of Postgres roles, databases, schemas, extensions and privileges",
	}, postgres.New)
}

func newNATSProvider() *cobra.Command {
	return asProvider(&cobra.Command{
		Use: "nats", Short: "Run the provider of NATS streams, consumers and buckets",
	}, nats.New)
}

func newKubernetesProvider() *cobra.Command {
	return asProvider(&cobra.Command{
		Use: "kubernetes", Short: "Run the provider of Secrets and ConfigMaps in Kubernetes clusters",
	}, kubernetes.New)
}

func newComposeProvider() *cobra.Command {
	return asProvider(&cobra.Command{
		Use: "compose", Short: "Run the provider that renders the templates of KindDefinitions",
	}, compose.New)
}

func newWorkloadsProvider() *cobra.Command {
	return asProvider(&cobra.Command{
		Use: "workloads", Short: "Run the provider of Deployments, ReplicaSets, DaemonSets, StatefulSets and Jobs",
	}, workloads.New)
}

func newSimProvider() *cobra.Command {
	var options sim.Options
	cmd := &cobra.Command{Use: "sim", Short: "Run the simulated provider, for tests and benchmarks"}
	cmd.Flags().StringVar(&options.Journal, "journal", "",
		"a `FILE` that records each write, so that the external resources survive a restart")
	cmd.Flags().StringVar(&options.World, "world", "",
		"the `HOST:PORT` of the fault harness's simulated target, which replicas share")
	cmd.Flags().DurationVar(&options.Timeout, "write-timeout", 0, "how long a write may take (default 30s)")
	cmd.Flags().DurationVar(&options.Grace, "grace", 0,
		"how long a new external resource may seem absent (default 6s, and none for a Widget)")
	return asProvider(cmd, func() (*provider.Provider, error) { return sim.New(options) })
}

// asProvider makes cmd serve the provider that build returns.
func asProvider(cmd *cobra.Command, build func() (*provider.Provider, error)) *cobra.Command {
	return asOpenedProvider(cmd, func(_ context.Context, _ *slog.Logger, serve func(*provider.Provider) error) error {
		built, err := build()
		if err != nil {
			return err
		}
		return serve(built)
	})
}

// asOpenedProvider is like asProvider, for a provider that must be closed after it has been served.
func asOpenedProvider(
	cmd *cobra.Command, open func(ctx context.Context, log *slog.Logger, serve func(*provider.Provider) error) error,
) *cobra.Command {
	var p process
	p.register(cmd.Flags(), secure.Listens)
	p.listen = cmd.Flags().String("listen", AnyPort, "the `HOST:PORT` that workers call")
	token := cmd.Flags().String("provider-token", "", "the `TOKEN` that workers present")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		log, err := p.logger(cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		return open(cmd.Context(), log, func(built *provider.Provider) error {
			return p.run(cmd, "provider-"+cmd.Name(), func(ctx context.Context, e dependencies) error {
				return provider.Serve(ctx, e.listener, built, provider.ServeOptions{
					Token: *token, Log: e.log, TracerProvider: e.tracing, Metrics: monitoring.NewMetrics(), Health: e.health,
				})
			})
		})
	}
	return withVariables(cmd, "provider-token")
}
