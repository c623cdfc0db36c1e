// Package serve holds the commands that run one service, and migrate.
//
// Every flag has a variable named after it, and the flag wins. A service checks
// its flags before it listens, logs one "listening" record with its addresses, and
// exits 0 when it is asked to stop.
package serve

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// NewCommand returns `setpoint serve`.
func NewCommand() *cobra.Command {
	return group("serve", "Run one service", newState(), newWorker(),
		group("provider", "Run a built-in provider", newPostgresProvider(), newNATSProvider(), newComposeProvider(), newWorkloadsProvider(),
			newTerraformProvider(), newSimProvider()),
		newNode(), newConsole())
}

// group returns a command that only chooses among others. Cobra's own would exit
// 0 on a mistyped choice, which a supervisor takes for a clean stop.
func group(name, short string, choices ...*cobra.Command) *cobra.Command {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = choice.Name()
	}
	cmd := &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.ArbitraryArgs,
		// The flags are those of the choice that was meant.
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
