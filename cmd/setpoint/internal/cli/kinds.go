package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

type kindsCommand struct {
	format    string
	noHeaders bool
}

func newKinds() *cobra.Command {
	var k kindsCommand
	cmd := withServer(&cobra.Command{
		Use:     "kinds [KIND | managed]",
		Aliases: []string{"api-resources"},
		Short:   "List the kinds of resource that the server supports",
		Args:    cobra.MaximumNArgs(1),
	}, k.run)
	cmd.Flags().StringVarP(&k.format, "output", "o", "",
		"the `FORMAT`: wide, yaml, json, name, markdown (a reference of their fields) or jsonpath=TEMPLATE")
	cmd.Flags().BoolVar(&k.noHeaders, "no-headers", false, "omit the table's header")
	return cmd
}

func (k *kindsCommand) run(ctx context.Context, in *invocation, args []string) error {
	encode, err := output.NewEncoder(k.format)
	if err != nil {
		return err
	}
	if encode == nil && !slices.Contains([]string{"", "wide", "name", "markdown"}, k.format) {
		return fmt.Errorf("-o %s is not a format; use wide, yaml, json, name, markdown or jsonpath=TEMPLATE", k.format)
	}
	if err := in.connect(); err != nil {
		return err
	}
	response, err := in.client.ListKinds(ctx, &apiv1.ListKindsRequest{
		Kind: strings.Join(args, ""), IncludeSchemas: k.format == "markdown",
	})
	switch {
	case err != nil:
		return err
	case encode != nil:
		var items []any
		for _, kind := range response.GetKinds() {
			items = append(items, output.KindValue(kind))
		}
		return encode(in.stdout, output.List(items))
	case k.format == "markdown":
		return output.Reference(in.stdout, response.GetKinds())
	case k.format == "name":
		for _, kind := range response.GetKinds() {
			in.printResult("%s", manifest.KindName(kind.GetGroup(), kind.GetKind()))
		}
		return nil
	default:
		return output.Kinds(in.stdout, response.GetKinds(), k.format == "wide", k.noHeaders)
	}
}
