// Package cli holds the commands that talk to a Setpoint server.
//
// Results go to standard output, errors and progress to standard error, and any
// failure exits 1. The package keeps no state, so commands can run in-process.
package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/input"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/platform/version"
)

// NewRoot returns the setpoint command with every client command. It has no
// persistent flags, so a command that is added to it inherits none.
func NewRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "setpoint",
		Short: "Keep external resources in the state that you declare",
		Long: `Setpoint keeps external resources, such as databases and roles, in the state that you declare.

Start everything on this machine with "setpoint dev". Then, in another terminal:

  setpoint apply -f app.yaml --wait
  setpoint get managed`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("setpoint {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	// Without these, cobra would take the command's name for the value of such a flag that comes before it.
	for _, name := range []string{"tls", "insecure"} {
		root.Flags().Bool(name, false, "")
		root.Flags().Lookup(name).Hidden = true
	}
	addCommands(root)
	return root
}

// errDifferences is not a failure. It makes the command exit 2, for --detailed-exitcode.
var errDifferences = errors.New("there are differences")

// Execute runs root, prints its error to standard error, and returns the exit code.
func Execute(ctx context.Context, root *cobra.Command) int {
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	} else if errors.Is(err, errDifferences) {
		return 2
	}
	text := "error: " + err.Error()
	if faults, ok := errors.AsType[input.Faults](err); ok && len(faults) > 0 && faults[0].File != "" {
		text = err.Error() // Editors and CI look for file:line at the start of a line.
	}
	root.PrintErrln(output.CleanLines(text))
	return 1
}

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version of this binary",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "setpoint", version.String())
			return err
		},
	}
}
