package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// pauseCommand implements pause and resume, which differ only in their call and their output.
type pauseCommand struct {
	changed, unchanged string
	call               func(context.Context, *client.Client, []*apiv1.ResourceRef) ([]*apiv1.Result, error)

	selection selection
}

func newPause() *cobra.Command {
	p := &pauseCommand{changed: "paused", unchanged: "already paused"}
	p.call = func(ctx context.Context, c *client.Client, refs []*apiv1.ResourceRef) ([]*apiv1.Result, error) {
		response, err := c.Pause(ctx, &apiv1.PauseRequest{Resources: refs})
		return response.GetResults(), err
	}
	return p.command("pause", "Stop reconciling resources and the resources that they own")
}

func newResume() *cobra.Command {
	p := &pauseCommand{changed: "resumed", unchanged: "not paused"}
	p.call = func(ctx context.Context, c *client.Client, refs []*apiv1.ResourceRef) ([]*apiv1.Result, error) {
		response, err := c.Resume(ctx, &apiv1.ResumeRequest{Resources: refs})
		return response.GetResults(), err
	}
	return p.command("resume", "Resume reconciling paused resources")
}

func (p *pauseCommand) command(name, short string) *cobra.Command {
	cmd := withServer(&cobra.Command{
		Use:     name + " (KIND/NAME... | KIND --all | KIND -l SELECTOR | -f FILE)",
		Short:   short,
		Example: "  setpoint " + name + " database/orders\n  setpoint " + name + " managed -l team=payments",
	}, p.run)
	p.selection.register(cmd)
	return cmd
}

func (p *pauseCommand) run(ctx context.Context, in *invocation, args []string) error {
	q, err := p.selection.open(in, orManaged(args, p.selection.narrowed()))
	if err != nil {
		return err
	}
	targets, err := q.targets(ctx, in.client)
	if err == nil && q.documents != nil {
		targets, err = onlyPausable(ctx, in.client, targets)
	}
	if err != nil {
		return err
	}
	if len(targets) == 0 {
		in.printNote("%s", q.emptyMessage())
	}
	for i, batch := range inBatches(targets) {
		results, err := p.call(ctx, in.client, refsOf(batch))
		if err != nil {
			noteStop(in, p.changed, i*batchResources, len(batch), len(targets), err)
			return attributeError(err, batch)
		}
		for _, result := range results {
			if result.GetOutcome() == apiv1.Outcome_OUTCOME_UNCHANGED {
				in.report(result, p.unchanged)
			} else {
				in.report(result, p.changed)
			}
		}
	}
	return nil
}

// onlyPausable removes the kinds that are not reconciled, such as Secrets and ProviderConfigs, so that any file
// that can be applied can also be paused.
func onlyPausable(ctx context.Context, c *client.Client, targets []target) ([]target, error) {
	response, err := c.ListKinds(ctx, &apiv1.ListKindsRequest{})
	kinds := manifest.IndexKinds(response.GetKinds())
	return slices.DeleteFunc(targets, func(t target) bool {
		k := kinds.Of(t.document.Resource)
		return k != nil && !isManaged(k) && !hasController(k)
	}), err
}

func isManaged(k *apiv1.Kind) bool { return k.GetClass() == apiv1.KindClass_KIND_CLASS_MANAGED }

// hasController reports whether a provider's Sync or a client of the API acts on a kind.
func hasController(k *apiv1.Kind) bool {
	return k.GetClass() == apiv1.KindClass_KIND_CLASS_COMPOSITE ||
		k.GetClass() == apiv1.KindClass_KIND_CLASS_EXTERNAL && k.GetNamespaced()
}
