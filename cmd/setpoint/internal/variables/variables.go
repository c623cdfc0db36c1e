// Package variables reads flags from their SETPOINT_ environment variables.
//
// Variables are read after parsing and never become defaults, so --help cannot show
// a secret, and Changed still means "given as a flag". An empty one counts as unset.
package variables

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/setpoint/setpoint/internal/platform/setting"
)

// Flags are the flags that have a variable.
type Flags []*pflag.Flag

// For gives a variable to each existing flag of a set, and adds its name to the flag's help.
func For(set *pflag.FlagSet) (flags Flags) {
	set.VisitAll(func(f *pflag.Flag) {
		f.Usage += " [$" + setting.Variable(f.Name) + "]"
		flags = append(flags, f)
	})
	return flags
}

// Read fills in the flags that were not given.
func (flags Flags) Read() error {
	var problems []error
	for _, f := range flags {
		problems = append(problems, read(f))
	}
	return errors.Join(problems...)
}

func read(f *pflag.Flag) error {
	value := os.Getenv(setting.Variable(f.Name))
	if list, ok := f.Value.(pflag.SliceValue); ok && !f.Changed && value != "" {
		return list.Replace(strings.Split(value, ","))
	}
	if f.Changed || value == "" || f.Value.Set(value) == nil {
		return nil
	}
	// Secrets are strings, and no string fails to parse.
	expected := map[string]string{
		"bool": "true or false", "int": "a whole number", "duration": "a duration, such as 30s or 5m",
	}
	return fmt.Errorf("%s is %q; like --%s, it takes %s", setting.Variable(f.Name),
		value, f.Name, expected[f.Value.Type()])
}
