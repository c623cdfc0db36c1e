package setup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/bootstrap"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/variables"
	"github.com/setpoint/setpoint/internal/platform/endpoint"
	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/internal/platform/setting"
	"github.com/setpoint/setpoint/libs/client"
)

type registration struct {
	server, tokenFile string
	security          secure.Settings
	providers         map[string]string
	playground        string
	timeout           time.Duration
	message, health   string
}

func newRegister() *cobra.Command {
	var r registration
	cmd := &cobra.Command{
		Use:   "register",
		Short: "Wait for the state service, and register providers with it",
		Example: `  setpoint setup register --server state:7400 --token-file admin-token --tls-ca ca.crt \
    --provider postgres=provider-postgres:7410`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			if err := r.run(ctx, slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))); err != nil {
				return err
			}
			if _, err := fmt.Fprintln(cmd.OutOrStdout(), r.message); err != nil || r.health == "" {
				return err
			}
			listener, err := endpoint.Listen(ctx, r.health, false)
			if err != nil {
				return err
			}
			return endpoint.ServeHealth(ctx, listener, func(context.Context) error { return nil }, nil)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&r.server, "server", "", "the state service's `HOST:PORT`")
	flags.StringVar(&r.tokenFile, "token-file", "", "a `FILE` that holds an admin's token")
	r.security.Register(flags, secure.DialsState)
	flags.StringToStringVar(&r.providers, "provider", nil, "a provider, as `NAME=HOST:PORT`; may be repeated")
	flags.StringVar(&r.playground, "playground", "",
		"a `DIR` that describes a playground, at which the default ProviderConfigs are then pointed")
	flags.DurationVar(&r.timeout, "timeout", 5*time.Minute, "how long to wait for each step")
	flags.StringVar(&r.message, "message", "The providers are registered.", "the `TEXT` to print when all is done")
	flags.StringVar(&r.health, "health-listen", "",
		"keep running when all is done, and answer /readyz at this loopback `HOST:PORT`")
	withVariables := variables.For(flags)
	cmd.PreRunE = func(*cobra.Command, []string) error { return withVariables.Read() }
	return cmd
}

func (r registration) run(ctx context.Context, log *slog.Logger) (err error) {
	if r.server == "" || r.tokenFile == "" {
		return errors.New("setpoint setup register needs --server and --token-file")
	}
	token, err := setting.Secret(func(string) bool { return false }, "token", "", r.tokenFile)
	if err != nil {
		return err
	}
	var p playground
	if r.playground != "" {
		if p, err = readPlayground(r.playground); err != nil {
			return setting.Invalid("playground", err)
		}
	}
	c, err := client.New(r.server, token, client.WithSecurity(client.Security(r.security.Client)))
	if err != nil {
		return err
	}
	defer func() { _ = c.Close() }()

	if err := r.inTime(ctx, func(ctx context.Context) error { return bootstrap.AwaitState(ctx, c) }); err != nil {
		return fmt.Errorf("wait for the state service at %s: %w; see its log", r.server, err)
	}
	registrar := bootstrap.Registrar{
		Client: c, Log: log, Timeout: r.timeout, LogLocation: "the logs of that provider and of the workers",
	}
	if err := registrar.Providers(ctx, r.providers); err != nil || r.playground == "" {
		return err
	}
	if err := r.inTime(ctx, p.createLogin); err != nil {
		return err
	}
	return registrar.Playground(ctx, p.Playground)
}

func (r registration) inTime(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	return step(ctx)
}
