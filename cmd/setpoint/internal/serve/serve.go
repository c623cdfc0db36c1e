// Package serve holds the commands that run one service, and those that maintain the store.
//
// Every flag has an environment variable named after it, and the flag takes precedence. A service checks its flags
// before it listens, logs one "listening" record with its addresses, and exits 0 when it is asked to stop.
package serve

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// NewCommand returns `setpoint serve`.
func NewCommand() *cobra.Command {
	return group("serve", "Run one of Setpoint's services", newState(), newWorker(),
		group("provider", "Run a built-in provider", newPostgresProvider(), newNATSProvider(),
			newKubernetesProvider(), newComposeProvider(), newWorkloadsProvider(),
			newTerraformProvider(), newSimProvider()),
		newNode(), newConsole(), newNotifier())
}

// group returns a command that only has subcommands. Cobra's default would exit 0 on a mistyped subcommand, which
// a supervisor takes for a clean stop.
func group(name, short string, choices ...*cobra.Command) *cobra.Command {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = choice.Name()
	}
	cmd := &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.ArbitraryArgs,
		// Unknown flags belong to the subcommand that was meant.
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(cmd *cobra.Command, args []string) error {
			problem := "say what to run"
			if len(args) > 0 {
				problem = fmt.Sprintf("there is no %q", args[0])
			}
			return fmt.Errorf("%s: %s; choose one of %s", cmd.CommandPath(), problem, strings.Join(names, ", "))
		},
	}
	cmd.AddCommand(choices...)
	return cmd
}
