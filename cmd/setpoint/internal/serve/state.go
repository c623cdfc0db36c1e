package serve

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/internal/platform/endpoint"
	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/internal/platform/setting"
	"github.com/setpoint/setpoint/services/state"
)

// MinPoll is the shortest poll interval that the state service takes.
const MinPoll = 10 * time.Millisecond

func newState() *cobra.Command {
	var (
		p      process
		config state.Config
		keys   keyFlags
	)
	cmd := &cobra.Command{
		Use:   "state",
		Short: "Run the state service, which manages the store and serves the API",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if config.SealKey, config.EarlierSealKeys, err = keys.read(cmd); err != nil {
				return err
			}
			config.NATS.Insecure = p.security.Insecure
			if err := checkState(config, p.security.Insecure); err != nil {
				return err
			}
			return p.run(cmd, "state", func(ctx context.Context, e dependencies) error {
				config.Listener = e.listener
				config.HTTP = e.http
				config.Health = e.health
				config.Log = e.log
				config.TracerProvider = e.tracing
				return state.Run(ctx, config)
			})
		},
	}
	flags := cmd.Flags()
	p.register(flags, secure.Listens)
	p.listen = flags.String("listen", DefaultAddress, "the `HOST:PORT` of the API, for clients and workers")
	p.httpListen = flags.String("http-listen", "",
		"the `HOST:PORT` of the HTTP API, or off (default: "+DefaultHTTPAddress+", or a free port if that is taken)")
	flags.StringVar(&config.DatabaseURL, "database-url", "", "the `URL` of the store's Postgres database")
	flags.StringVar(&config.NATSURL, "nats-url", "", "the `URL` of NATS, with JetStream")
	config.NATS.Register(flags)
	flags.StringVar(&config.AdminToken, "admin-token", "", "the first admin's `TOKEN`, which can create other tokens")
	flags.StringVar(&config.WorkerToken, "worker-token", "", "the `TOKEN` that workers present")
	flags.StringVar(&config.NotifierToken, "notifier-token", "", "the `TOKEN` that the notifier service presents")
	keys.register(flags)
	flags.DurationVar(&config.Poll, "poll", 0,
		"how often to look for drift (default: each kind's own interval, usually 1m)")
	flags.DurationVar(&config.ChangeRetention, "change-retention", time.Hour, "how far back a watch can resume")
	flags.DurationVar(&config.EventRetention, "event-retention", 7*24*time.Hour, "how long events are kept")
	flags.DurationVar(&config.AuditRetention, "audit-retention", 90*24*time.Hour, "how long the audit log is kept")
	return withVariables(cmd, "database-url", "nats-url", "admin-token", "worker-token")
}

// listenForHTTP opens the HTTP API's listener. Without an address it stays on loopback, and takes a free port if the
// gRPC API does or the usual port is taken, so that several replicas can share a machine.
func listenForHTTP(ctx context.Context, address, grpcAddress string, policy secure.Policy) (net.Listener, error) {
	if address != "" {
		return endpoint.ListenHTTP(ctx, address, policy)
	}
	if _, port, _ := net.SplitHostPort(grpcAddress); port != "0" {
		if listener, err := endpoint.ListenHTTP(ctx, DefaultHTTPAddress, policy); err == nil {
			return listener, nil
		}
	}
	return endpoint.ListenHTTP(ctx, AnyPort, policy)
}

// checkState repeats the service's own checks here, where an error can name the flag.
func checkState(c state.Config, insecure bool) error {
	problems := []error{
		checkDatabaseURL(c.DatabaseURL, insecure), c.NATS.Check(c.NATSURL),
		checkToken("admin-token", c.AdminToken), checkToken("worker-token", c.WorkerToken),
		notNegative("change-retention", c.ChangeRetention), notNegative("event-retention", c.EventRetention),
		notNegative("audit-retention", c.AuditRetention),
	}
	if c.AdminToken == c.WorkerToken {
		problems = append(problems,
			setting.Invalid("worker-token", errors.New("it is also the admin token; the two must differ")))
	}
	if c.NotifierToken != "" {
		problems = append(problems, checkToken("notifier-token", c.NotifierToken))
	}
	if c.Poll != 0 && c.Poll < MinPoll {
		problems = append(problems, setting.Invalid("poll", fmt.Errorf("it is %s and must be at least %s", c.Poll, MinPoll)))
	}
	return errors.Join(problems...)
}

func checkToken(flag, token string) error {
	const least = 8
	if len(token) < least {
		return setting.Invalid(flag,
			fmt.Errorf("a token needs at least %d characters; make one with: openssl rand -hex 24", least))
	}
	return nil
}

func notNegative[T int | time.Duration](flag string, value T) error {
	if value < 0 {
		return setting.Invalid(flag, fmt.Errorf("it is %v and must not be negative", value))
	}
	return nil
}
