package serve

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/internal/platform/setting"
	"github.com/setpoint/setpoint/services/console"
	"github.com/setpoint/setpoint/services/notifier"
)

func newNotifier() *cobra.Command {
	var (
		p      process
		config notifier.Config
	)
	cmd := &cobra.Command{
		Use:   "notifier",
		Short: "Run the notifier service, which sends the messages of Notifiers to their webhooks",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkNotifier(config); err != nil {
				return err
			}
			return p.run(cmd, "notifier", func(ctx context.Context, e dependencies) error {
				config.Health = e.health
				config.Log = e.log
				config.Security = e.security
				return notifier.Run(ctx, config)
			})
		},
	}
	flags := cmd.Flags()
	p.register(flags, secure.DialsState)
	flags.StringVar(&config.Server, "server", "", "the state service's `HOST:PORT`, or several with commas between them")
	flags.StringVar(&config.Token, "notifier-token", "", "the `TOKEN` to present to the state service")
	flags.StringSliceVar(&config.AllowedHosts, "allowed-hosts", nil,
		"the only `HOSTS` that webhooks may be on, such as hooks.slack.com (default: none)")
	flags.StringVar(&config.ConsoleURL, "console-url", "", "the console's base `URL`, for the links in messages")
	flags.DurationVar(&config.SettleTime, "settle-time", notifier.DefaultSettleTime,
		"how long a failure or a recovery must last to be reported")
	flags.DurationVar(&config.Interval, "message-interval", notifier.DefaultInterval,
		"the shortest time between two batches of a Notifier's messages")
	flags.DurationVar(&config.Lease, "lease", notifier.DefaultLease,
		"how long after this replica dies its Notifiers pass to other replicas")
	return withVariables(cmd, "server", "notifier-token")
}

func checkNotifier(c notifier.Config) error {
	problems := []error{
		checkServer(c.Server), within("settle-time", c.SettleTime, time.Millisecond),
		within("message-interval", c.Interval, time.Millisecond), within("lease", c.Lease, time.Second),
	}
	if err := notifier.CheckHosts(c.AllowedHosts); err != nil {
		problems = append(problems, setting.Invalid("allowed-hosts", err))
	}
	// The same rules apply to the base of any link.
	if console.CheckTraceURL(c.ConsoleURL) != nil {
		problems = append(problems, setting.Invalid("console-url",
			errors.New("it must be like https://setpoint.example.com, with no login and no query")))
	}
	return errors.Join(problems...)
}

// within refuses a duration that is shorter than least, or longer than an hour.
func within(flag string, value, least time.Duration) error {
	if value < least || value > time.Hour {
		return setting.Invalid(flag, fmt.Errorf("it is %s and must be from %s to 1h", value, least))
	}
	return nil
}
