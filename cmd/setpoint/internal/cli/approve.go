package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/input"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

type approveCommand struct {
	selection selection
	dryRun    dryRun
	override  string
	wait      bool
	timeout   time.Duration
}

func newApprove() *cobra.Command {
	a := approveCommand{selection: selection{takesAllKinds: true}}
	cmd := withServer(&cobra.Command{
		Use:   "approve (KIND/NAME... | [KIND] --all | [KIND] -l SELECTOR | -f FILE)",
		Short: "Approve steps that are held",
		Long: `Approve held steps as "setpoint approvals" shows them now. Naming a composite resource includes
all the resources that it owns. Each approval covers one step, and is used once.
If a policy requires the approval, an author of the change cannot give it.`,
		Example: `  setpoint approve stream/orders --wait
  setpoint approve database --all --dry-run`,
	}, a.run)
	a.selection.register(cmd)
	a.dryRun.register(cmd)
	cmd.Flags().StringVar(&a.override, "override", "",
		"as an admin, let steps pass a closed change window or a spent budget, and audit this `REASON`")
	cmd.Flags().BoolVar(&a.wait, "wait", false, "wait until the steps have been carried out")
	cmd.Flags().DurationVar(&a.timeout, "timeout", defaultTimeout, "how long --wait waits; 0 means no limit")
	return cmd
}

func (a *approveCommand) run(ctx context.Context, in *invocation, args []string) error {
	if len(args) == 0 && a.selection.narrowed() {
		args = []string{allKinds}
	}
	q, err := a.selection.open(in, args)
	if err != nil {
		return err
	}
	steps, err := q.heldSteps(ctx, in.client)
	switch {
	case err != nil:
		return err
	case len(steps) == 0 && len(q.refs) == 1:
		return fmt.Errorf(`%s: nothing is held for approval; "setpoint approvals -A" lists the held steps`,
			subjectOf(q.refs[0]))
	case len(steps) == 0 && len(q.refs) > 1:
		return errors.New(`nothing is held for approval on these resources; "setpoint approvals -A" lists the held steps`)
	case len(steps) == 0:
		in.printNote("%s", q.noHeldStepsMessage())
		return nil
	}
	namespaces := heldAcrossNamespaces(steps)
	for i, batch := range inBatches(steps) {
		if err := a.send(ctx, in, batch, namespaces); err != nil {
			noteStop(in, "approved"+a.dryRun.suffix(), i*batchResources, len(batch), len(steps), err)
			return err
		}
	}
	if !a.wait || bool(a.dryRun) {
		return nil
	}
	return a.await(ctx, in, steps)
}

// send approves steps by their ids, so that a step that has changed since it was listed is refused.
func (a *approveCommand) send(ctx context.Context, in *invocation, steps []*apiv1.HeldStep, namespaces bool) error {
	request := &apiv1.ApproveRequest{ValidateOnly: bool(a.dryRun), OverrideReason: a.override}
	names := make([]string, len(steps))
	for i, step := range steps {
		request.Resources = append(request.Resources, &apiv1.Approval{Ref: step.GetResource(), Id: step.GetId()})
		names[i] = output.HeldStepName(step)
		if namespaces {
			names[i] += " in " + step.GetResource().GetNamespace()
		}
	}
	response, err := in.client.Approve(ctx, request)
	if err != nil {
		return input.Attribute(err, names)
	}
	for i, step := range response.GetSteps() {
		in.printResult("%s approved%s: %s", names[i], a.dryRun.suffix(), output.Consequence(step))
	}
	return nil
}

// await waits until the resources whose deletes were approved are gone, and the others are Ready.
func (a *approveCommand) await(ctx context.Context, in *invocation, steps []*apiv1.HeldStep) error {
	var results []*apiv1.Result
	checked := map[string]bool{}
	for _, step := range steps {
		deleted := step.GetEffect() == apiv1.Effect_EFFECT_DELETE
		response, err := in.client.Get(ctx, &apiv1.GetRequest{Ref: step.GetResource()})
		if deleted && errors.Is(err, client.ErrNotFound) {
			continue
		} else if err != nil {
			return err
		}
		result := &apiv1.Result{Resource: response.GetResource()}
		if deleted {
			result.Outcome = apiv1.Outcome_OUTCOME_PRUNED
		}
		owner := step.GetOwner()
		live := result.GetResource().GetMetadata().GetDeletionTimestamp() == nil
		if deleted && live && owner != nil && !checked[owner.String()] {
			checked[owner.String()] = true
			if err := checkSiblings(ctx, in.client, owner); err != nil {
				return err
			}
		}
		results = append(results, result)
	}
	_, err := awaitApplied(ctx, in, results, a.timeout)
	return err
}

// checkSiblings returns an error if the delete of another child of owner is still held, because owner deletes none
// of its children until then.
func checkSiblings(ctx context.Context, c *client.Client, owner *apiv1.ResourceRef) error {
	steps, err := query{refs: []*apiv1.ResourceRef{owner}}.heldSteps(ctx, c)
	if err != nil {
		return err
	}
	for _, step := range steps {
		if step.GetEffect() != apiv1.Effect_EFFECT_DELETE || !proto.Equal(step.GetOwner(), owner) {
			continue
		}
		sibling, err := c.Get(ctx, &apiv1.GetRequest{Ref: step.GetResource()})
		if err != nil {
			return err
		}
		if sibling.GetResource().GetMetadata().GetDeletionTimestamp() == nil {
			return fmt.Errorf("%s deletes no child while the delete of %s is held too; to approve all of them, run %s",
				subjectOf(owner), subjectOf(step.GetResource()),
				manifest.Command("approve", owner.GetKind(), owner.GetNamespace(), owner.GetName()))
		}
	}
	return nil
}
