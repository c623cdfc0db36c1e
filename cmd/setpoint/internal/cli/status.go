package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/present/systemstatus"
)

func newStatus() *cobra.Command {
	var format dataFormat
	cmd := withServer(&cobra.Command{
		Use:   "status",
		Short: "Show the status of workers, providers, queues and held steps",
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
		return output.Status(in.stdout, s)
	})
	format.register(cmd)
	return cmd
}

func readStatus(ctx context.Context, in *invocation) (systemstatus.Status, error) {
	if err := in.connect(); err != nil {
		return systemstatus.Status{}, err
	}
	s, err := systemstatus.Read(ctx, in.client)
	if s.ProvidersHidden {
		in.printNote("This token cannot see Providers.")
	}
	if s.BacklogHidden {
		in.printNote("This token cannot see the installation's backlog.")
	}
	return s, err
}
