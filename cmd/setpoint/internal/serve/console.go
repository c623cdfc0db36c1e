package serve

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/internal/platform/setting"
	"github.com/setpoint/setpoint/libs/client"
	"github.com/setpoint/setpoint/services/console"
)

// DefaultConsoleAddress is where the console listens.
const DefaultConsoleAddress = "127.0.0.1:7480"

func newConsole() *cobra.Command {
	var (
		p              = process{servesHTTP: true}
		config         console.Config
		sessionKeyFile string
	)
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Run the web console, which calls the API with each user's own token",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkServer(config.Server); err != nil {
				return err
			}
			if err := console.CheckTraceURL(config.TraceURL); err != nil {
				return setting.Invalid("trace-url", err)
			}
			return p.run(cmd, "console", func(ctx context.Context, e dependencies) (err error) {
				if config.SessionKey, err = sessionKey(sessionKeyFile, p.security.KeyFile, config.Server, e.log); err != nil {
					return errors.Join(err, e.listener.Close(), e.health.Close())
				}
				config.Listener = e.listener
				config.Health = e.health
				config.Log = e.log
				config.Security = client.Security(e.security.Client)
				return console.Run(ctx, config)
			})
		},
	}
	flags := cmd.Flags()
	p.register(flags, secure.Listens|secure.DialsState)
	p.listen = flags.String("listen", DefaultConsoleAddress, "the `HOST:PORT` of the pages")
	flags.StringVar(&config.Server, "server", "", "the state service's `HOST:PORT`, or several with commas between them")
	flags.StringVar(&config.TraceURL, "trace-url", "",
		"Jaeger's base `URL`, for links from passes and events to their traces")
	flags.StringVar(&sessionKeyFile, "session-key-file", "",
		"a `FILE` with the key that encrypts session cookies (default: --tls-key, else a generated file)")
	return withVariables(cmd, "server")
}
