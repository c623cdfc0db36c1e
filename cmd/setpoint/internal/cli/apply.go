package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/input"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const defaultTimeout = 5 * time.Minute

type applyCommand struct {
	applyFlags
	plan    string
	dryRun  dryRun
	wait    bool
	timeout time.Duration
}

func newApply() *cobra.Command {
	var a applyCommand
	cmd := withServer(&cobra.Command{
		Use:   "apply (-f FILE|DIR|- | --plan FILE)",
		Short: "Create or update resources from manifests, atomically",
		Example: `  setpoint apply -f app.yaml --wait
  setpoint apply -R -f manifests/ --set shop --prune
  setpoint apply --plan app.plan`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}, a.run)
	a.register(cmd)
	a.dryRun.register(cmd)
	cmd.Flags().StringVar(&a.plan, "plan", "", "apply the `FILE` that plan --out wrote; fails if the plan is out of date")
	cmd.Flags().BoolVar(&a.wait, "wait", false,
		"wait until the applied resources are Ready and the pruned ones are deleted")
	cmd.Flags().DurationVar(&a.timeout, "timeout", defaultTimeout, "how long --wait waits; 0 means no limit")
	return cmd
}

func (a *applyCommand) run(ctx context.Context, in *invocation, args []string) error {
	apply := a.applyFiles
	if in.given("plan") {
		apply = a.applyPlan
	}
	results, err := apply(ctx, in, args)
	if err != nil || !a.wait || bool(a.dryRun) {
		return err
	}
	_, err = awaitApplied(ctx, in, results, a.timeout)
	return err
}

func (a *applyCommand) applyFiles(ctx context.Context, in *invocation, args []string) ([]*apiv1.Result, error) {
	documents, err := a.open(in, args)
	if err != nil {
		return nil, err
	}
	return a.send(ctx, in, documents)
}

func (a *applyCommand) applyPlan(ctx context.Context, in *invocation, args []string) ([]*apiv1.Result, error) {
	planned := []string{
		"filename", "recursive", "namespace", "adopt", "atomic", "set", "prune", "max-deletes", "delete-data",
	}
	if flag := in.firstGiven(planned...); flag != "" {
		return nil, fmt.Errorf(`--plan cannot be combined with %s, which is part of the saved plan; `+
			`omit it, or pass it to "setpoint plan"`, flag)
	}
	if a.plan == "" || len(args) > 0 {
		return nil, errors.New("name one plan: --plan FILE")
	}
	saved, err := input.ReadPlan(a.plan, in.stdin)
	if err != nil {
		return nil, err
	}
	if err := in.connect(); err != nil {
		return nil, err
	}
	response, err := in.client.Apply(ctx, &apiv1.ApplyRequest{SavedPlan: saved, ValidateOnly: bool(a.dryRun)})
	if err != nil {
		return nil, fmt.Errorf("apply %s: %w", a.plan, err)
	}
	a.report(in, response.GetResults())
	return response.GetResults(), nil
}

// ApplyAndWait applies the manifests at paths, waits until they are Ready, and
// prints their table. A timeout of zero means no limit.
func ApplyAndWait(
	ctx context.Context, c *client.Client, paths []string, timeout time.Duration, stdout, stderr io.Writer,
) error {
	in := &invocation{client: c, stdin: interruptible(ctx, os.Stdin), stdout: stdout, stderr: stderr}
	a := applyCommand{applyFlags: applyFlags{files: fileFlags{paths: paths}, atomic: true}}
	documents, err := a.files.read(in, a.atomic)
	if err != nil {
		return err
	}
	results, err := a.send(ctx, in, documents)
	if err != nil {
		return err
	}
	ready, err := awaitApplied(ctx, in, results, timeout)
	if err != nil {
		return err
	}
	kinds, err := c.ListKinds(ctx, &apiv1.ListKindsRequest{})
	if err != nil {
		return err
	}
	in.printResult("")
	table := output.Table{Kinds: kinds.GetKinds(), Qualified: true, Namespaces: spansNamespaces(ready)}
	return table.Print(stdout, ready)
}

// send applies the documents in batches, and stops at the first batch that is refused.
func (a *applyCommand) send(ctx context.Context, in *invocation, documents []input.Document) ([]*apiv1.Result, error) {
	var results []*apiv1.Result
	for _, batch := range a.batches(documents) {
		request := a.request(in, batch)
		request.ValidateOnly = bool(a.dryRun)
		response, err := in.client.Apply(ctx, request)
		if err != nil {
			if len(results) > 0 && !a.dryRun {
				in.printNote("applied the first %d of %d resources, and stopped at this:", len(results), len(documents))
			}
			return nil, input.Locate(err, batch)
		}
		a.report(in, response.GetResults())
		results = append(results, response.GetResults()...)
	}
	return results, nil
}

func (a *applyCommand) report(in *invocation, results []*apiv1.Result) {
	for _, result := range results {
		in.report(result, output.Outcome(result.GetOutcome())+a.dryRun.suffix())
	}
}
