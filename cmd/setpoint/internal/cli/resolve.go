package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/manifest"
	"github.com/setpoint/setpoint/internal/status"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

type resolveCommand struct {
	externalName               string
	create, rebind, deleteData bool
	dryRun                     dryRun
}

func newResolve() *cobra.Command {
	var r resolveCommand
	cmd := withServer(&cobra.Command{
		Use:   "resolve KIND/NAME (--external-name ID | --create | --rebind)",
		Short: "Free a resource that is parked for a person",
		Long: `Free a resource that is parked for a person. "setpoint describe" says why it is parked.
--rebind first lists the resources that are absent on the new target, and --dry-run shows
all that would follow.`,
		Example: `  setpoint resolve database/orders --external-name orders
  setpoint resolve providerconfig.postgres.setpoint.dev/default --rebind --dry-run`,
	}, r.run)
	cmd.Flags().StringVar(&r.externalName, "external-name", "", "the thing exists under this `ID`: adopt it")
	cmd.Flags().BoolVar(&r.create, "create", false, "the thing does not exist: create it")
	cmd.Flags().BoolVar(&r.rebind, "rebind", false, "the ProviderConfig now points at the right target; on a ProviderConfig, frees all of its users")
	registerDeleteData(cmd, &r.deleteData)
	r.dryRun.register(cmd)
	return cmd
}

func (r *resolveCommand) run(ctx context.Context, in *invocation, args []string) error {
	request, err := r.request(in, args)
	if err != nil {
		return err
	}
	if err := in.connect(); err != nil {
		return err
	}
	if r.rebind && !bool(r.dryRun) {
		if err := previewRebind(ctx, in, request); err != nil {
			return err
		}
	}
	request.Plan = bool(r.dryRun)
	response, err := in.client.Resolve(ctx, request)
	if err != nil {
		return err
	}
	if len(response.GetSteps()) > 0 {
		if r.rebind {
			listAbsent(in, response.GetSteps())
		}
		if _, err := printPlan(in, nil, response.GetSteps()); err != nil {
			return err
		}
	}
	if len(response.GetResources()) == 0 {
		in.note("No resources were parked.")
	}
	for _, freed := range response.GetResources() {
		in.say("%s resolved%s", manifest.FullName(freed), r.dryRun.suffix())
	}
	return nil
}

func (r *resolveCommand) request(in *invocation, args []string) (*apiv1.ResolveRequest, error) {
	ref, err := parseRef(args, in.namespaceOrDefault())
	if err != nil {
		return nil, err
	}
	request := &apiv1.ResolveRequest{Ref: ref, DeleteData: r.deleteData}
	switch named := r.externalName != ""; {
	case named && !r.create && !r.rebind:
		request.Resolution = &apiv1.ResolveRequest_ExternalName{ExternalName: r.externalName}
	case r.create && !named && !r.rebind:
		request.Resolution = &apiv1.ResolveRequest_Create{Create: true}
	case r.rebind && !named && !r.create:
		request.Resolution = &apiv1.ResolveRequest_Rebind{Rebind: true}
	default:
		return nil, errors.New("give exactly one of --external-name ID, --create and --rebind")
	}
	return request, nil
}

// previewRebind lists what is absent. A plan that cannot be made does not stop the rebind, which is safe without it:
// an absent resource that held data parks as Missing.
func previewRebind(ctx context.Context, in *invocation, request *apiv1.ResolveRequest) error {
	request.Plan = true
	preview, err := in.client.Resolve(ctx, request)
	if errors.Is(err, client.ErrLimitExceeded) || errors.Is(err, client.ErrUnavailable) || errors.Is(err, client.ErrOverloaded) {
		in.note("warning: could not find out what is absent on the new target: %s", output.Clean(err.Error()))
		return nil
	}
	listAbsent(in, preview.GetSteps())
	return err
}

// listAbsent names the resources that the new target lacks, and those that could not be looked up there.
func listAbsent(in *invocation, steps []*apiv1.PlanStep) {
	for _, step := range steps {
		var finding string
		switch {
		case step.GetReason() == status.Missing:
			finding = "is absent on the new target, and parks as Missing"
		case step.GetEffect() == apiv1.Effect_EFFECT_RECREATE:
			finding = "is absent on the new target, and is created there"
		case step.GetAction() == apiv1.PlanAction_PLAN_ACTION_UNKNOWN:
			finding = "could not be observed on the new target: " + output.Clean(step.GetMessage())
		default:
			continue
		}
		in.note("warning: %s %s", subjectOf(step.GetResource()), finding)
	}
}
