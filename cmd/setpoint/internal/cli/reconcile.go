package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

type reconcileCommand struct {
	selection selection
	timeout   time.Duration
}

func newReconcile() *cobra.Command {
	var r reconcileCommand
	cmd := withServer(&cobra.Command{
		Use:     "reconcile (KIND/NAME... | KIND --all | -f FILE)",
		Short:   "Reconcile resources now, and wait for the result",
		Example: "  setpoint reconcile role/app",
	}, r.run)
	r.selection.register(cmd)
	cmd.Flags().DurationVar(&r.timeout, "timeout", defaultTimeout, "how long to wait; 0 means no limit")
	return cmd
}

func (c *reconcileCommand) run(ctx context.Context, in *invocation, args []string) error {
	q, err := c.selection.open(in, args)
	if err != nil {
		return err
	}
	resources, err := q.fetchAll(ctx, in.client)
	if err != nil {
		return err
	}
	if len(resources) == 0 {
		in.printNote("%s", q.emptyMessage())
	}
	ctx, cancel := withTimeout(ctx, c.timeout)
	defer cancel()

	const atOnce = 32
	names := displayNames(resources)
	failures := make([]error, len(resources))
	progress := output.StartProgress(in.stderr, "reconciled", names)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, r := range resources {
		progress.Waiting(i, "the pass has not ended")
		group.Go(func() error {
			response, err := in.client.Reconcile(ctx, &apiv1.ReconcileRequest{Ref: client.RefOf(r)})
			switch after := response.GetResource(); {
			case err != nil:
				return err
			case after == nil:
				progress.Done(i, in.stdout, manifest.FullName(r)+" deleted")
			case client.ConditionOf(after, status.Synced).Status == status.False:
				failures[i] = fmt.Errorf("reconcile %s: %s", names[i], output.Explain(after))
				progress.Done(i, in.stdout, "")
			default:
				progress.Done(i, in.stdout, manifest.FullName(r)+" reconciled")
			}
			return nil
		})
	}
	err = group.Wait()
	return errors.Join(errors.Join(failures...), waitError(err, c.timeout, "reconciled", len(resources), progress.Stop()))
}
