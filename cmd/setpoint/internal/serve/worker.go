package serve

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/internal/platform/replicas"
	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/internal/platform/setting"
	"github.com/setpoint/setpoint/services/worker"
)

func newWorker() *cobra.Command {
	var (
		p      process
		config worker.Config
	)
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run a worker, which calls providers to reconcile resources",
		RunE: func(cmd *cobra.Command, _ []string) error {
			config.NATS.Insecure = p.security.Insecure
			if err := checkWorker(config); err != nil {
				return err
			}
			return p.run(cmd, "worker", func(ctx context.Context, e dependencies) error {
				config.Health = e.health
				config.Log = e.log
				config.TracerProvider = e.tracing
				config.Security = e.security
				return worker.Run(ctx, config)
			})
		},
	}
	flags := cmd.Flags()
	p.register(flags, secure.DialsState|secure.DialsProviders)
	flags.StringVar(&config.Server, "server", "", "the state service's `HOST:PORT`, or several with commas between them")
	flags.StringVar(&config.Token, "worker-token", "", "the `TOKEN` to present to the state service")
	flags.StringVar(&config.ProviderToken, "provider-token", "", "the `TOKEN` to present to providers")
	flags.StringVar(&config.NATSURL, "nats-url", "", "the `URL` of the state service's NATS")
	config.NATS.Register(flags)
	flags.IntVar(&config.Slots, "slots", 512, "how many resources to work on at once")
	flags.IntVar(&config.TargetSlots, "target-slots", 0, "how many of the slots one target may use (default: half)")
	flags.DurationVar(&config.Lease, "lease", 5*time.Second,
		"how long after this worker dies its work passes to other workers")
	return withVariables(cmd, "server", "worker-token", "provider-token", "nats-url")
}

// checkWorker refuses settings with which a worker would retry forever, and repeats the worker's own checks here,
// where an error can name the flag.
func checkWorker(c worker.Config) error {
	const minLease = 500 * time.Millisecond
	problems := []error{
		checkServer(c.Server), c.NATS.Check(c.NATSURL), notNegative("slots", c.Slots),
		notNegative("target-slots", c.TargetSlots),
	}
	if c.Lease != 0 && c.Lease < minLease {
		problems = append(problems,
			setting.Invalid("lease", fmt.Errorf("it is %s and must be at least %s", c.Lease, minLease)))
	}
	return errors.Join(problems...)
}

func checkServer(address string) error {
	if _, err := replicas.Split(address); err != nil {
		return setting.Invalid("server", err)
	}
	return nil
}
