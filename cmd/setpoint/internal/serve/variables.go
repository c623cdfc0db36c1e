package serve

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func variable(flag string) string {
	return "SETPOINT_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// setting names both spellings, since a message cannot know which the reader prefers.
func setting(flag string) string {
	return "--" + flag + " or " + variable(flag)
}

// badValue leaves the value out, as it may be a secret.
func badValue(flag string, cause error) error {
	return fmt.Errorf("use %s: %w", setting(flag), cause)
}

// withVariables gives each flag that cmd has by now a variable, and refuses to run
// without the required ones. An empty variable counts as unset.
//
// Variables are read after parsing and never become defaults, so --help cannot
// show a secret, and Changed still means "given as a flag".
func withVariables(cmd *cobra.Command, required ...string) *cobra.Command {
	var flags []*pflag.Flag
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		f.Usage += " [$" + variable(f.Name) + "]"
		flags = append(flags, f)
	})
	for _, name := range required {
		f := cmd.Flags().Lookup(name)
		f.Usage = "required: " + f.Usage
	}
	cmd.Args = cobra.NoArgs
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		var problems []error
		for _, f := range flags {
			problems = append(problems, readVariable(f))
		}
		for _, name := range required {
			if cmd.Flags().Lookup(name).Value.String() == "" {
				problems = append(problems, fmt.Errorf("%s needs %s", cmd.CommandPath(), setting(name)))
			}
		}
		return errors.Join(problems...)
	}
	return cmd
}

func readVariable(f *pflag.Flag) error {
	value := os.Getenv(variable(f.Name))
	if list, ok := f.Value.(pflag.SliceValue); ok && !f.Changed && value != "" {
		return list.Replace(strings.Split(value, ","))
	}
	if f.Changed || value == "" || f.Value.Set(value) == nil {
		return nil
	}
	// Secrets are strings, and no string fails to parse.
	expected := map[string]string{"bool": "true or false", "int": "a whole number", "duration": "a duration, such as 30s or 5m"}
	return fmt.Errorf("%s is %q; like --%s, it takes %s", variable(f.Name), value, f.Name, expected[f.Value.Type()])
}
