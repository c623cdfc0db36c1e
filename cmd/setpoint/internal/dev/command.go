// Package dev implements `setpoint dev`, which runs all of Setpoint on one machine, with a playground Postgres and
// NATS to manage.
//
// All its data is in one folder and survives any stop, including kill -9. It never replaces a key that a store
// depends on, or a resource that the user may have edited. The env file exists only while everything is ready.
package dev

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/serve"
	"github.com/setpoint/setpoint/services/console"
	"github.com/setpoint/setpoint/services/notifier"
	"github.com/setpoint/setpoint/services/providers/terraform"
)

type options struct {
	dataDir, listen, httpListen, logLevel, traceURL string
	poll                                            time.Duration
	workers                                         int
	files, notifierHosts                            []string
	insecure, restore                               bool
	terraform                                       terraform.Options
}

// NewCommand returns `setpoint dev`.
func NewCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run all of Setpoint on this machine, with a playground Postgres and NATS",
		Long: `Run the store, the bus, the state service, workers, the built-in providers and the console on
this machine. A second Postgres and a second NATS are the playground that examples act on.

Data survives restarts. Other setpoint commands find a running dev automatically, and
the file "env" in the data folder has its addresses and tokens.`,
		Example: `  setpoint dev
  setpoint dev --data-dir ./.setpoint --poll 5s -f app.yaml
  setpoint dev --terraform-plugin hashicorp/random@3.9.0`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.validate(); err != nil {
				return err
			}
			serve.TuneGC()
			return run(cmd.Context(), o, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.dataDir, "data-dir", "",
		"the `DIR` that keeps all data (default: setpoint/dev in $XDG_DATA_HOME or ~/.local/share)")
	flags.StringVar(&o.listen, "listen", serve.DefaultAddress, "the `HOST:PORT` of the API; port 0 picks a free one")
	flags.StringVar(&o.httpListen, "http-listen", "",
		"the `HOST:PORT` of the HTTP API (default: port 7470 of the --listen host, or a free port)")
	flags.DurationVar(&o.poll, "poll", 0, "how often to look for drift (default: each kind's own interval, usually 1m)")
	flags.IntVar(&o.workers, "workers", 2,
		"how many workers to run; with 0, start your own with \"setpoint serve worker\"")
	flags.StringArrayVarP(&o.files, "filename", "f", nil,
		"a manifest or a folder of them at `PATH`, to apply and wait for; may be repeated")
	flags.BoolVar(&o.insecure, "insecure", false, "allow a --listen address other than loopback, without encryption")
	flags.StringVar(&o.traceURL, "trace-url", "", "Jaeger's base `URL`, for the console's links to traces")
	flags.StringSliceVar(&o.notifierHosts, "notifier-allowed-hosts", nil,
		"the `HOSTS` other than loopback that Notifiers may call, such as hooks.slack.com")
	flags.BoolVar(&o.restore, "restore", false, "run \"setpoint restore\" on the store before serving it")
	flags.StringVar(&o.logLevel, "log-level", "info", "the lowest `LEVEL` to write to dev.log: debug, info, warn or error")
	serve.TerraformFlags(flags, "terraform-", &o.terraform)
	return cmd
}

func (o options) validate() error {
	if o.workers < 0 {
		return fmt.Errorf("--workers is %d; use 0 or more", o.workers)
	}
	if o.poll != 0 && o.poll < serve.MinPoll {
		return fmt.Errorf("--poll is %s; use %s or more", o.poll, serve.MinPoll)
	}
	if len(o.terraform.Plugins) == 0 && len(o.terraform.Mappings)+len(o.terraform.Environment) > 0 {
		return errors.New("--terraform-mapping and --terraform-plugin-env need a --terraform-plugin")
	}
	if len(o.terraform.Plugins) == 0 && o.terraform.Cache+o.terraform.Mirror+o.terraform.LockFile != "" {
		return errors.New("a plugin cache, mirror or lock file needs a --terraform-plugin")
	}
	if err := console.CheckTraceURL(o.traceURL); err != nil {
		return fmt.Errorf("--trace-url: %w", err)
	}
	if err := notifier.CheckHosts(o.notifierHosts); err != nil {
		return fmt.Errorf("--notifier-allowed-hosts: %w", err)
	}
	_, err := parseLevel(o.logLevel)
	return err
}
