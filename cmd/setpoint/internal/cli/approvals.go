package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

type approvalsCommand struct {
	selection selection
	format    string
	noHeaders bool
}

func newApprovals() *cobra.Command {
	a := approvalsCommand{selection: selection{reads: true}}
	cmd := withServer(&cobra.Command{
		Use:   "approvals [KIND | KIND/NAME... | -f FILE]",
		Short: "List the steps that are held for approval",
		Long: `List the steps that are held for approval, with the data that each would remove, its cause and
the policies that hold it. Naming a composite resource includes all the resources that it owns.`,
		Example: `  setpoint approvals -A
  setpoint approvals appdatabase/shop -o json`,
	}, a.run)
	a.selection.register(cmd)
	cmd.Flags().StringVarP(&a.format, "output", "o", "", "the `FORMAT`: name, yaml, json or jsonpath=TEMPLATE")
	cmd.Flags().BoolVar(&a.noHeaders, "no-headers", false, "omit the table's header")
	return cmd
}

func (a *approvalsCommand) run(ctx context.Context, in *invocation, args []string) error {
	encode, err := output.NewEncoder(a.format)
	if err != nil {
		return err
	}
	if encode == nil && a.format != "" && a.format != "name" {
		return fmt.Errorf("-o %s is not a format for this command; use name, yaml, json or jsonpath=TEMPLATE", a.format)
	}
	if len(args) == 0 && len(a.selection.files.paths) == 0 {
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
	case encode != nil:
		return encode.Typed(in.stdout, output.List(output.HeldStepsOf(steps)))
	case a.format == "name":
		for _, step := range steps {
			in.printResult("%s", output.HeldStepName(step))
		}
		return nil
	case len(steps) == 0:
		in.printNote("%s", q.noHeldStepsMessage())
		return nil
	default:
		return output.ApprovalTable(in.stdout, steps, a.selection.allNamespaces || heldAcrossNamespaces(steps), a.noHeaders)
	}
}

// heldSteps returns the held steps of the resources that q selects and of all that they own, without duplicates.
func (q query) heldSteps(ctx context.Context, c *client.Client) ([]*apiv1.HeldStep, error) {
	// Names are looked up first, so that a misspelled one is an error and not "nothing is held".
	named, err := query{refs: q.refs, documents: q.documents}.fetchAll(ctx, c)
	if err != nil {
		return nil, err
	}
	selectors := slices.Clone(q.selectors)
	for _, r := range named {
		selectors = append(selectors, manifest.Selector(r))
	}
	var all []*apiv1.HeldStep
	seen := map[string]bool{}
	for _, selector := range selectors {
		steps, err := c.HeldSteps(ctx, selector)
		if err != nil {
			return nil, err
		}
		for _, step := range steps {
			if uid := step.GetResource().GetUid(); !seen[uid] {
				seen[uid] = true
				all = append(all, step)
			}
		}
	}
	return all, nil
}

// noHeldStepsMessage returns the message for a query that has no held steps.
func (q query) noHeldStepsMessage() string {
	if len(q.selectors) == 0 || q.selectors[0].GetNamespace() == "" {
		return "Nothing is held for approval."
	}
	return "Nothing is held for approval in " + q.selectors[0].GetNamespace() + " namespace."
}

func heldAcrossNamespaces(steps []*apiv1.HeldStep) bool {
	return slices.ContainsFunc(steps, func(step *apiv1.HeldStep) bool {
		return step.GetResource().GetNamespace() != steps[0].GetResource().GetNamespace()
	})
}
