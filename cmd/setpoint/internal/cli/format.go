package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
)

// dataFormat is the flag -o of a command that has only the data formats besides its default output.
type dataFormat string

func (f *dataFormat) register(cmd *cobra.Command) {
	cmd.Flags().StringVarP((*string)(f), "output", "o", "", "the `FORMAT`: yaml, json or jsonpath=TEMPLATE")
}

// encoder returns the encoder of the format, or nil for the default output.
func (f dataFormat) encoder() (output.Encoder, error) {
	encode, err := output.NewEncoder(string(f))
	if err == nil && encode == nil && f != "" {
		return nil, fmt.Errorf("-o %s is not a format for this command; use yaml, json or jsonpath=TEMPLATE", f)
	}
	return encode, err
}
