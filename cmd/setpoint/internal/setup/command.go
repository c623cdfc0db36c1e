// Package setup holds the commands that docker-compose.yml and the Helm chart run, because the image has no shell.
// They generate secrets, register providers and probe health.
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
		Short: "Set up an installation that runs in containers",
		// Without these, cobra would exit 0 on a mistyped step.
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("setpoint setup: say what to do; choose one of secrets, register, probe")
		},
	}
	cmd.AddCommand(newSecrets(), newRegister(), newProbe())
	return cmd
}
