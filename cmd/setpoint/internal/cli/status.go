package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func newStatus() *cobra.Command {
	var format dataFormat
	cmd := withServer(&cobra.Command{
		Use:   "status",
		Short: "Show workers, providers, backlog and lag at a glance",
		Args:  cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, in *invocation, _ []string) error {
		encode, err := format.encoder()
		if err != nil {
			return err
		}
		s, err := readStatus(ctx, in)
		if err != nil {
			return err
		} else if encode != nil {
			return encode.Typed(in.stdout, s)
		}
		return s.Print(in.stdout)
	})
	format.register(cmd)
	return cmd
}

func readStatus(ctx context.Context, in *invocation) (output.Status, error) {
	if err := in.connect(); err != nil {
		return output.Status{}, err
	}
	vitals, err := in.client.GetStatus(ctx, &apiv1.GetStatusRequest{})
	if err != nil {
		return output.Status{}, err
	}
	freezes, err := in.client.ListFreezes(ctx, &apiv1.ListFreezesRequest{})
	if err != nil {
		return output.Status{}, err
	}
	var providers []*apiv1.Resource
	for page, err := range in.client.Pages(ctx, &apiv1.Selector{Kind: "provider.setpoint.dev"}) {
		if errors.Is(err, client.ErrPermissionDenied) {
			in.note("This token cannot see Providers.")
		} else if err != nil {
			return output.Status{}, err
		}
		providers = append(providers, page.GetResources()...)
	}
	return output.StatusOf(vitals, providers, freezes.GetFreezes()), nil
}
