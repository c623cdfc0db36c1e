package serve

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/variables"
	"github.com/setpoint/setpoint/internal/platform/setting"
)

// secrets returns the flags that also have a variant with "-file".
func secrets() []string {
	return []string{"admin-token", "worker-token", "provider-token", "notifier-token", "token", "database-url", "nats-url"}
}

// withVariables gives each of cmd's existing flags an environment variable, and each secret flag its "-file"
// variant. The command then refuses to run without the required flags.
func withVariables(cmd *cobra.Command, required ...string) *cobra.Command {
	files := map[string]*string{}
	for _, name := range secrets() {
		if cmd.Flags().Lookup(name) != nil {
			files[name] = cmd.Flags().String(name+"-file", "", "a `FILE` that holds the value of --"+name)
		}
	}
	flags := variables.For(cmd.Flags())
	for _, name := range required {
		f := cmd.Flags().Lookup(name)
		f.Usage = "required: " + f.Usage
	}
	cmd.Args = cobra.NoArgs
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		problems := []error{flags.Read()}
		for _, name := range secrets() {
			if files[name] != nil {
				problems = append(problems, readSecret(cmd.Flags(), name, *files[name]))
			}
		}
		for _, name := range required {
			switch {
			case cmd.Flags().Lookup(name).Value.String() != "":
			case files[name] == nil:
				problems = append(problems, fmt.Errorf("%s needs %s", cmd.CommandPath(), setting.Name(name)))
			case *files[name] == "":
				problems = append(problems,
					fmt.Errorf("%s needs %s, or else %s", cmd.CommandPath(), setting.Name(name), setting.Name(name+"-file")))
			}
		}
		return errors.Join(problems...)
	}
	return cmd
}

func readSecret(flags *pflag.FlagSet, name, file string) error {
	value := flags.Lookup(name).Value
	secret, err := setting.Secret(flags.Changed, name, value.String(), file)
	if err != nil {
		return err
	}
	return value.Set(secret)
}
