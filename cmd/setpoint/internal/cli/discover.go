package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

type discoverCommand struct {
	config string
	format dataFormat
}

func newDiscover() *cobra.Command {
	var d discoverCommand
	cmd := withServer(&cobra.Command{
		Use:   "discover KIND [--provider-config NAME]",
		Short: "Print observe-only manifests for external resources that are not managed",
		Example: `  setpoint discover role > roles.yaml
  setpoint discover database --provider-config prod | setpoint apply -f -`,
		ValidArgsFunction: completeWith(oneKind(isManaged)),
	}, d.run)
	d.format.register(cmd)
	cmd.Flags().StringVar(&d.config, "provider-config", "",
		"the `NAME` of the ProviderConfig whose target to search (default \"default\")")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("provider-config", completeWith(configsOfKind)))
	return cmd
}

func (d *discoverCommand) run(ctx context.Context, in *invocation, args []string) error {
	switch {
	case len(args) != 1 || args[0] == "" || strings.ContainsAny(args[0], "/,"):
		return errors.New(`name one kind to discover; "setpoint kinds managed" lists them`)
	case in.given("provider-config") && d.config == "":
		return errors.New("--provider-config is empty; name a ProviderConfig, or leave it out")
	}
	format := cmp.Or(d.format, "yaml")
	encode, err := format.encoder()
	if err != nil {
		return err
	}
	if err := in.connect(); err != nil {
		return err
	}
	response, err := in.client.Discover(ctx, &apiv1.DiscoverRequest{
		Kind: args[0], Namespace: in.chosenNamespace(), ProviderConfig: d.config,
	})
	if err != nil {
		return err
	}
	for _, skipped := range response.GetSkipped() {
		in.printNote("warning: left out %s", output.Clean(skipped))
	}
	if len(response.GetResources())+len(response.GetSkipped()) == 0 {
		in.printNote("Nothing found that is not managed already.")
	}
	p := printer{in: in, encode: encode}
	if format == "yaml" {
		return p.each(response.GetResources()) // Separate documents are easier to edit than a List.
	}
	return p.list(response.GetResources())
}
