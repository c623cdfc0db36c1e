// Package setup holds the commands that docker-compose.yml and the Helm chart run, since
// the image has no shell: making secrets, registering providers, and probing health.
//
// Each may be repeated or interrupted, and none replaces a secret that exists.
package setup

import (
	"errors"

	"github.com/spf13/cobra"
)

// NewCommand returns `setpoint setup`.
func NewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Prepare an installation in containers",
		// Without these, cobra would exit 0 on a mistyped step.
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("setpoint setup: say what to do; choose one of secrets, register, probe")
		},
	}
	cmd.AddCommand(newSecrets(), newRegister(), newProbe())
	return cmd
}
