package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/input"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

type rollbackCommand struct {
	to                     int64
	dryRun                 dryRun
	plan, wait, deleteData bool
	format                 dataFormat
	timeout                time.Duration
}

func newRollback() *cobra.Command {
	var r rollbackCommand
	cmd := withServer(&cobra.Command{
		Use:   "rollback KIND/NAME [--to GENERATION]",
		Short: "Restore an earlier spec of a resource",
		Example: `  setpoint rollback role/app --wait
  setpoint rollback role/app --to 3 --plan`,
		ValidArgsFunction: completeWith(oneResource(anyKind)),
	}, r.run)
	r.dryRun.register(cmd)
	cmd.Flags().Int64Var(&r.to, "to", 0, "the `GENERATION` to restore (default the latest whose spec differs)")
	registerDeleteData(cmd, &r.deleteData)
	cmd.Flags().BoolVar(&r.plan, "plan", false, "only show what would change in the external resources, as plan does")
	r.format.register(cmd)
	cmd.Flags().BoolVar(&r.wait, "wait", false, "wait until the resource is Ready with that spec")
	cmd.Flags().DurationVar(&r.timeout, "timeout", defaultTimeout, "how long --wait waits; 0 means no limit")
	return cmd
}

func (r *rollbackCommand) run(ctx context.Context, in *invocation, args []string) error {
	if in.given("to") && r.to < 1 {
		return fmt.Errorf(`--to is %d, but generations start at 1; "setpoint history" lists them`, r.to)
	}
	if in.given("output") && !r.plan {
		return errors.New("-o is the format of the plan; add --plan, or leave it out")
	}
	encode, err := r.format.encoder()
	if err != nil {
		return err
	}
	ref, err := openOne(in, args)
	if err != nil {
		return err
	}
	response, err := in.client.Rollback(ctx, &apiv1.RollbackRequest{
		Ref: ref, Generation: r.to, DeleteData: r.deleteData, ValidateOnly: bool(r.dryRun), Plan: r.plan,
	})
	if err != nil {
		return input.Attribute(err, []string{subjectOf(ref)})
	}
	if r.plan {
		plan, err := printPlan(in, encode, response.GetSteps())
		if err != nil {
			return err
		}
		return incomplete(plan, "")
	}
	result := response.GetResult()
	outcome := "rolled back to"
	if result.GetOutcome() == apiv1.Outcome_OUTCOME_UNCHANGED {
		outcome = "unchanged from"
	}
	in.report(result, fmt.Sprintf("%s generation %d%s", outcome, response.GetGeneration(), r.dryRun.suffix()))
	if r.wait && !bool(r.dryRun) {
		_, err = awaitApplied(ctx, in, []*apiv1.Result{result}, r.timeout)
	}
	return err
}
