package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/present/passes"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

type traceCommand struct {
	format dataFormat
	last   int
}

func newTrace() *cobra.Command {
	var t traceCommand
	cmd := withServer(&cobra.Command{
		Use:   "trace KIND/NAME",
		Short: "Show a resource's recent passes step by step, newest first",
		Long: `Show a resource's recent passes step by step, newest first. It needs no tracing backend.
A poll that finds nothing to do leaves no record.`,
		Example:           "  setpoint trace database/orders",
		ValidArgsFunction: completeWith(oneResource(anyKind)),
	}, t.run)
	cmd.Flags().IntVar(&t.last, "last", 5, "show at most `N` passes; 0 for all that are kept")
	t.format.register(cmd)
	return cmd
}

func (t *traceCommand) run(ctx context.Context, in *invocation, args []string) error {
	encode, err := t.format.encoder()
	if err != nil {
		return err
	}
	if t.last < 0 {
		return errors.New("--last must not be negative")
	}
	ref, err := openOne(in, args)
	if err != nil {
		return err
	}
	// A resource's passes are kept after it is deleted. If it exists, leave out those of earlier resources with its name.
	got, absent := in.client.Get(ctx, &apiv1.GetRequest{Ref: ref})
	if absent != nil && !errors.Is(absent, client.ErrNotFound) {
		return absent
	}
	ref.Uid = got.GetResource().GetMetadata().GetUid()
	events, _, err := listEvents(ctx, in.client, ref, "")
	recent := passes.Recent(events)
	if t.last > 0 {
		recent = recent[:min(len(recent), t.last)]
	}
	switch {
	case err != nil:
		return err
	case len(recent) == 0 && absent != nil:
		return absent
	case encode != nil:
		return encode.Typed(in.stdout, output.List(output.PassesOf(recent)))
	case len(recent) == 0:
		in.printNote("No passes found. Only managed and composite resources have them, and they are kept as long as events.")
		return nil
	default:
		return output.Waterfalls(in.stdout, output.PassesOf(recent))
	}
}
