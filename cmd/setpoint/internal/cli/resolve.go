package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

type resolveCommand struct {
	selection                  selection
	externalName               string
	create, rebind, deleteData bool
	dryRun                     dryRun
}

func newResolve() *cobra.Command {
	var r resolveCommand
	cmd := withServer(&cobra.Command{
		Use: "resolve (KIND/NAME... | [KIND] --all | [KIND] -l SELECTOR | -f FILE) " +
			"(--external-name ID | --create | --rebind)",
		Short: "Tell Setpoint how to continue with parked resources",
		Long: `Tell Setpoint how to continue with parked resources. "setpoint describe" says why one is parked.
With --all or a selector, the command resolves the resources that --create or --rebind applies to,
and first shows what would follow. --rebind first lists the resources that are absent on the new
target. --dry-run changes nothing.`,
		Example: `  setpoint resolve database/orders --external-name orders
  setpoint resolve --all --create --dry-run
  setpoint resolve providerconfig.postgres.setpoint.dev/default --rebind --dry-run`,
	}, r.run)
	r.selection.register(cmd)
	cmd.Flags().StringVar(&r.externalName, "external-name", "", "the external resource exists under this `ID`: adopt it")
	cmd.Flags().BoolVar(&r.create, "create", false, "the external resource does not exist: create it")
	cmd.Flags().BoolVar(&r.rebind, "rebind", false,
		"the ProviderConfig now points at the right target; on a ProviderConfig, resolves all the resources that use it")
	registerDeleteData(cmd, &r.deleteData)
	r.dryRun.register(cmd)
	return cmd
}

func (r *resolveCommand) run(ctx context.Context, in *invocation, args []string) error {
	q, err := r.selection.parse(in, orManaged(args, r.selection.narrowed()))
	if err != nil {
		return err
	}
	request, err := r.request(len(q.refs) == 1)
	if err != nil {
		return err
	}
	if err := in.connect(); err != nil {
		return err
	}
	b := &resolveBatch{in: in, request: request, refs: q.refs, selected: q.selectors != nil}
	if b.selected {
		if b.refs, err = r.parked(ctx, in, q); err != nil {
			return err
		}
	}
	if many := b.selected || len(b.refs) > 1; many || r.rebind || bool(r.dryRun) {
		if err := r.preview(ctx, b, many); err != nil {
			return err
		}
	}
	if !r.dryRun {
		err = b.send(ctx, false)
	}
	if len(b.resolved) == 0 && err == nil {
		in.printNote("No resources were parked in a way that this frees.")
	}
	for _, resolved := range b.resolved {
		in.printResult("%s%s resolved%s", manifest.FullName(resolved),
			b.namespaceSuffix(resolved.GetMetadata().GetNamespace()), r.dryRun.suffix())
	}
	return err
}

// request returns the request without its ref. one says that exactly one resource is named.
func (r *resolveCommand) request(one bool) (*apiv1.ResolveRequest, error) {
	request := &apiv1.ResolveRequest{DeleteData: r.deleteData}
	switch named := r.externalName != ""; {
	case named && !one:
		return nil, errors.New("--external-name is for one resource, as KIND/NAME; to adopt many, apply them with --adopt")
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

// parked returns the selected resources that the flags can resolve.
func (r *resolveCommand) parked(ctx context.Context, in *invocation, q query) (refs []*apiv1.ResourceRef, err error) {
	resources, err := q.fetchAll(ctx, in.client)
	for _, resource := range resources {
		reason := client.ConditionOf(resource, status.Synced).Reason
		if r.create && (reason == status.CreateOutcomeUnknown || reason == status.Missing) ||
			r.rebind && (reason == status.TargetChanged || resource.GetKind() == configKind) {
			refs = append(refs, client.RefOf(resource))
		}
	}
	return refs, err
}

// preview prints what would follow. A rebind continues even if the plan fails, because it is safe without one: an
// absent resource that held data parks as Missing.
func (r *resolveCommand) preview(ctx context.Context, b *resolveBatch, many bool) error {
	err := b.send(ctx, true)
	unplanned := errors.Is(err, client.ErrLimitExceeded) || errors.Is(err, client.ErrUnavailable) ||
		errors.Is(err, client.ErrOverloaded)
	switch {
	case unplanned && r.rebind && !bool(r.dryRun):
		b.in.printNote("warning: could not find out what is absent on the new target: %s", output.Clean(err.Error()))
		return nil
	case err != nil:
		return err
	case r.rebind:
		b.listAbsent()
	}
	if len(b.steps) > 0 && (many || bool(r.dryRun)) {
		_, err = printPlan(b.in, nil, b.steps)
	}
	return err
}

// resolveBatch sends the same request for each of several resources.
type resolveBatch struct {
	in      *invocation
	request *apiv1.ResolveRequest
	refs    []*apiv1.ResourceRef
	// selected says that a selector chose the resources, so one may have recovered or been deleted since.
	selected bool

	// The results of the latest send.
	resolved []*apiv1.Resource
	steps    []*apiv1.PlanStep
}

// send makes the calls. One that fails does not stop the others.
func (b *resolveBatch) send(ctx context.Context, plan bool) error {
	const atOnce = 4
	responses := make([]*apiv1.ResolveResponse, len(b.refs))
	failures := make([]error, len(b.refs))
	var calls errgroup.Group
	calls.SetLimit(atOnce)
	for i, ref := range b.refs {
		calls.Go(func() error {
			request := proto.CloneOf(b.request)
			request.Ref, request.Plan = ref, plan
			responses[i], failures[i] = b.in.client.Resolve(ctx, request)
			if b.selected && (errors.Is(failures[i], client.ErrNotParked) || errors.Is(failures[i], client.ErrNotFound)) {
				failures[i] = nil
			}
			return nil
		})
	}
	_ = calls.Wait() // Their errors are in failures.
	b.resolved, b.steps = nil, nil
	for _, response := range responses {
		b.resolved = append(b.resolved, response.GetResources()...)
		b.steps = append(b.steps, response.GetSteps()...)
	}
	if len(failures) == 1 {
		return failures[0]
	}
	return errors.Join(failures...)
}

// namespaceSuffix returns " in NAMESPACE", or "" if all the resolved resources are in the command's namespace. The
// users of a shared ProviderConfig may be in any namespace.
func (b *resolveBatch) namespaceSuffix(namespace string) string {
	elsewhere := func(r *apiv1.Resource) bool { return r.GetMetadata().GetNamespace() != b.in.namespaceOrDefault() }
	if !slices.ContainsFunc(b.resolved, elsewhere) {
		return ""
	}
	return " in " + namespace
}

// listAbsent names the resources that the new target lacks, and those that could not be looked up there.
func (b *resolveBatch) listAbsent() {
	for _, step := range b.steps {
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
		b.in.printNote("warning: %s%s %s", subjectOf(step.GetResource()),
			b.namespaceSuffix(step.GetResource().GetNamespace()), finding)
	}
}
