package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/input"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

type planCommand struct {
	applyFlags
	format   dataFormat
	out      string
	detailed bool
	timeout  time.Duration
}

func newPlan() *cobra.Command {
	var p planCommand
	cmd := withServer(&cobra.Command{
		Use:   "plan -f FILE|DIR|-",
		Short: "Show what an apply would change",
		Long: `Show what an apply would change, field by field, based on live observations. Nothing is changed.
The command fails if an external resource could not be observed, or if the apply would get
stuck at a step, such as a reference to a resource that does not exist.`,
		Example: `  setpoint plan -f app.yaml
  setpoint plan -f manifests/ --set shop --prune --out shop.plan`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}, p.run)
	p.register(cmd)
	p.format.register(cmd)
	cmd.Flags().StringVar(&p.out, "out", "", "save the plan in `FILE`, for apply --plan")
	cmd.Flags().BoolVar(&p.detailed, "detailed-exitcode", false, "exit 2 if anything would change")
	cmd.Flags().DurationVar(&p.timeout, "timeout", defaultTimeout, "how long planning may take; 0 means no limit")
	// These flags let any command line of apply be planned unchanged.
	cmd.Flags().Bool("wait", false, "accepted for compatibility with apply; has no effect on the plan")
	new(dryRun).register(cmd)
	return cmd
}

func (p *planCommand) run(ctx context.Context, in *invocation, args []string) error {
	encode, err := p.format.encoder()
	if err != nil {
		return err
	}
	if in.given("out") {
		if !p.atomic {
			return errors.New("--out cannot be combined with --atomic=false, since a saved plan is applied all or nothing; " +
				"leave out one of them")
		}
		if err := checkPlanPath(p.out); err != nil {
			return err
		}
	}
	documents, err := p.open(in, args)
	if err != nil {
		return err
	}
	steps, saved, err := p.ask(ctx, in, documents)
	if err != nil {
		return err
	}
	plan, err := printPlan(in, encode, steps)
	if err != nil {
		return err
	}
	return p.conclude(in, plan, saved)
}

// printPlan prints steps with encode, or as text if encode is nil.
func printPlan(in *invocation, encode output.Encoder, steps []*apiv1.PlanStep) (output.Plan, error) {
	plan := output.NewPlan(steps)
	if encode != nil {
		return plan, encode.Typed(in.stdout, plan)
	}
	return plan, plan.Print(in.stdout)
}

// incomplete returns an error if a resource could not be observed. out is the file that the plan was meant for, if any.
func incomplete(plan output.Plan, out string) error {
	if plan.Summary.Unknown == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d resources could not be observed, so the plan is incomplete%s; their steps say why",
		plan.Summary.Unknown, len(plan.Steps), unsaved(out))
}

func unsaved(out string) string {
	if out == "" {
		return ""
	}
	return " and " + out + " was not written"
}

func (p *planCommand) ask(
	ctx context.Context, in *invocation, documents []input.Document,
) (steps []*apiv1.PlanStep, saved []byte, err error) {
	ctx, cancel := withTimeout(ctx, p.timeout)
	defer cancel()
	batches := p.batches(documents)
	if len(batches) > 1 {
		in.printNote("warning: each of the %d batches is planned alone, "+
			"so a reference to a resource that another would create shows as blocked", len(batches))
	}
	for _, batch := range batches {
		response, err := in.client.Plan(ctx, &apiv1.PlanRequest{Apply: p.request(in, batch), Save: p.out != ""})
		if errors.Is(err, context.DeadlineExceeded) {
			return nil, nil, fmt.Errorf("plan: timed out after %s; raise --timeout, or plan fewer resources", p.timeout)
		} else if err != nil {
			return nil, nil, input.Locate(err, batch)
		}
		for _, step := range response.GetSteps() {
			// Another batch may create the resource that this step is waiting for.
			step.Fails = step.GetFails() && (len(batches) == 1 || !status.Waiting(step.GetReason()))
		}
		steps = append(steps, response.GetSteps()...)
		saved = response.GetSavedPlan()
	}
	return steps, saved, nil
}

func (p *planCommand) conclude(in *invocation, plan output.Plan, saved []byte) error {
	if err := incomplete(plan, p.out); err != nil {
		return err
	}
	if plan.Summary.Failing > 0 {
		return fmt.Errorf("the apply could not get past %d of %d resources%s; their steps say why",
			plan.Summary.Failing, len(plan.Steps), unsaved(p.out))
	}
	if p.out != "" {
		plan.SavedPlan = saved
		if err := savePlan(p.out, plan); err != nil {
			return fmt.Errorf("save the plan in %s: %w", p.out, err)
		}
		in.printNote(`Saved. "setpoint apply --plan %s" applies it.`, p.out)
	}
	if p.detailed && plan.Changes {
		return errDifferences
	}
	return nil
}
