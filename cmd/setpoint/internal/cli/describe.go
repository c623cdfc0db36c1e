package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

type describeCommand struct{ selection selection }

func newDescribe() *cobra.Command {
	d := describeCommand{selection: selection{reads: true}}
	cmd := withServer(&cobra.Command{
		Use:     "describe (KIND [NAME...] | KIND/NAME... | -f FILE)",
		Short:   "Show a resource's spec, observed state, drift, conditions and events",
		Example: "  setpoint describe database/orders",
	}, d.run)
	d.selection.register(cmd)
	return cmd
}

func (d *describeCommand) run(ctx context.Context, in *invocation, args []string) error {
	q, err := d.selection.open(in, args)
	if err != nil {
		return err
	}
	f, err := q.fetch(ctx, in.client, false)
	if err != nil {
		return err
	}
	if len(f.resources) == 0 && f.missing == nil {
		in.printNote("%s", q.emptyMessage())
	}
	freezes, err := in.client.ListFreezes(ctx, &apiv1.ListFreezesRequest{})
	if err != nil {
		// The rest of the description is still useful, especially during an incident.
		in.printNote("warning: freezes are not shown: %s", output.Clean(err.Error()))
	}
	for i, r := range f.resources {
		events, _, err := listEvents(ctx, in.client, client.RefOf(r), "")
		if err != nil {
			return err
		}
		if i > 0 {
			in.printResult("")
		}
		covering := freezesCovering(ctx, in.client, r, freezes.GetFreezes())
		if err := output.Describe(in.stdout, r, covering, events); err != nil {
			return err
		}
	}
	return f.missing
}
