package serve

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/setpoint/setpoint/libs/provider"
	"github.com/setpoint/setpoint/services/providers/terraform"
)

// TerraformFlags adds the flags of the Terraform bridge, whose names get a prefix.
func TerraformFlags(flags *pflag.FlagSet, prefix string, o *terraform.Options) {
	flags.StringArrayVar(&o.Plugins, prefix+"plugin", nil,
		"a Terraform or OpenTofu `PLUGIN`: [HOST/]NAMESPACE/NAME@VERSION, its file, "+
			"or a folder in which terraform init has run; may be repeated")
	flags.StringVar(&o.Cache, prefix+"plugin-cache", "",
		"the `DIR` that keeps downloaded plugins (default: setpoint/plugins in the user's cache folder)")
	flags.StringVar(&o.Mirror, prefix+"plugin-mirror", "",
		"the `URL` of a network mirror to download plugins from, in place of their registries")
	flags.StringVar(&o.LockFile, prefix+"plugin-lock-file", "",
		"a lock `FILE` with the versions and hashes of downloaded plugins (default: .terraform.lock.hcl, if it exists)")
	flags.StringArrayVar(&o.Mappings, prefix+"mapping", nil,
		"a mapping `FILE` with the facts that a plugin's schema lacks; may be repeated")
	flags.StringArrayVar(&o.Environment, prefix+"plugin-env", nil,
		"a `VARIABLE` that plugins get, as NAME, PREFIX* or NAME=VALUE; may be repeated")
	flags.DurationVar(&o.Idle, prefix+"plugin-idle", terraform.DefaultIdle,
		"how long an idle plugin process keeps running")
	flags.DurationVar(&o.MaxAge, prefix+"plugin-max-age", terraform.DefaultMaxAge,
		"how long a plugin's process is given new work, since its login may expire")
	flags.IntVar(&o.Processes, prefix+"plugin-processes", terraform.DefaultProcesses,
		"how many plugin processes may run at once")
}

func newTerraformProvider() *cobra.Command {
	var options terraform.Options
	cmd := &cobra.Command{
		Use:   "terraform",
		Short: "Run the provider that serves the resource types of Terraform or OpenTofu plugins",
		Example: `  setpoint serve provider terraform --plugin hashicorp/random@3.9.0 --listen 127.0.0.1:7410
  setpoint serve provider terraform --plugin ./infrastructure --plugin-env 'AWS_*'`,
	}
	TerraformFlags(cmd.Flags(), "", &options)
	return asOpenedProvider(cmd, func(ctx context.Context, log *slog.Logger, serve func(*provider.Provider) error) error {
		options.Log = log
		bridge, err := terraform.Open(ctx, options)
		if err != nil {
			return err
		}
		defer bridge.Close()
		built, err := bridge.Provider(bridge.Names()...)
		if err != nil {
			return err
		}
		return serve(built)
	})
}
