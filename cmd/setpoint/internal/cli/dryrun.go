package cli

import (
	"errors"
	"strconv"

	"github.com/spf13/cobra"
)

// dryRun is the flag --dry-run. It also accepts kubectl's values, but the check always runs on the server.
type dryRun bool

func (d *dryRun) register(cmd *cobra.Command) {
	cmd.Flags().VarPF(d, "dry-run", "",
		"validate the request on the server without changing anything").NoOptDefVal = "true"
}

func (d *dryRun) Set(value string) error {
	switch value {
	case "true", "server", "client":
		*d = true
	case "false", "none":
		*d = false
	default:
		return errors.New("write --dry-run alone")
	}
	return nil
}

func (d *dryRun) String() string { return strconv.FormatBool(bool(*d)) }

func (*dryRun) Type() string { return "bool" }

// IsBoolFlag keeps the default out of the help text.
func (*dryRun) IsBoolFlag() bool { return true }

// suffix returns the text that marks a result as a dry run.
func (d *dryRun) suffix() string {
	if *d {
		return " (dry run)"
	}
	return ""
}
