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
		Use:   "resolve (KIND/NAME... | [KIND] --all | [KIND] -l SELECTOR | -f FILE) (--external-name ID | --create | --rebind)",
		Short: "Free resources that are parked for a person",
		Long: `Free resources that are parked for a person. "setpoint describe" says why one is parked.
A selection picks those that --create or --rebind can free, and first shows what would follow.
--rebind first lists the resources that are absent on the new target, and --dry-run frees nothing.`,
		Example: `  setpoint resolve database/orders --external-name orders
  setpoint resolve --all --create --dry-run
  setpoint resolve providerconfig.postgres.setpoint.dev/default --rebind --dry-run`,
	}, r.run)
	r.selection.register(cmd)
	cmd.Flags().StringVar(&r.externalName, "external-name", "", "the thing exists under this `ID`: adopt it")
	cmd.Flags().BoolVar(&r.create, "create", false, "the thing does not exist: create it")
	cmd.Flags().BoolVar(&r.rebind, "rebind", false, "the ProviderConfig now points at the right target; on a ProviderConfig, frees all of its users")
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
	if len(b.freed) == 0 && err == nil {
		in.note("No resources were parked in a way that this frees.")
	}
	for _, freed := range b.freed {
		in.say("%s%s resolved%s", manifest.FullName(freed), b.place(freed.GetMetadata().GetNamespace()), r.dryRun.suffix())
	}
	return err
}

// request returns one without its ref. One says that a single resource is named.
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

// parked returns those of the selected resources that the flags can free.
func (r *resolveCommand) parked(ctx context.Context, in *invocation, q query) (refs []*apiv1.ResourceRef, err error) {
	resources, err := q.fetchAll(ctx, in.client)
	for _, resource := range resources {
		reason := client.ConditionOf(resource, status.Synced).Reason
		if r.create && (reason == status.CreateOutcomeUnknown || reason == status.Missing) ||
			r.rebind && (reason == status.TargetChanged || resource.GetKind() == configKind) {
			refs = append(refs, pinned(resource))
		}
	}
	return refs, err
}

// preview says what would follow. A plan that cannot be made does not stop a rebind, which is safe
// without it: an absent resource that held data parks as Missing.
func (r *resolveCommand) preview(ctx context.Context, b *resolveBatch, many bool) error {
	err := b.send(ctx, true)
	unplanned := errors.Is(err, client.ErrLimitExceeded) || errors.Is(err, client.ErrUnavailable) || errors.Is(err, client.ErrOverloaded)
	switch {
	case unplanned && r.rebind && !bool(r.dryRun):
		b.in.note("warning: could not find out what is absent on the new target: %s", output.Clean(err.Error()))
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

// resolveBatch is one request, for each of some resources.
type resolveBatch struct {
	in      *invocation
	request *apiv1.ResolveRequest
	refs    []*apiv1.ResourceRef
	// selected says that a resource may have recovered or gone since a selector picked it.
	selected bool

	// What the latest send has returned.
	freed []*apiv1.Resource
	steps []*apiv1.PlanStep
}

// send makes the calls. One that fails does not stop the others.
func (b *resolveBatch) send(ctx context.Context, plan bool) error {
	const atOnce = 4
	responses, failures := make([]*apiv1.ResolveResponse, len(b.refs)), make([]error, len(b.refs))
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
	b.freed, b.steps = nil, nil
	for _, response := range responses {
		b.freed, b.steps = append(b.freed, response.GetResources()...), append(b.steps, response.GetSteps()...)
	}
	if len(failures) == 1 {
		return failures[0]
	}
	return errors.Join(failures...)
}

// place names a namespace, unless all that is freed is in the command's own. The users of a shared ProviderConfig may be in any.
func (b *resolveBatch) place(namespace string) string {
	elsewhere := func(r *apiv1.Resource) bool { return r.GetMetadata().GetNamespace() != b.in.namespaceOrDefault() }
	if !slices.ContainsFunc(b.freed, elsewhere) {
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
		b.in.note("warning: %s%s %s", subjectOf(step.GetResource()), b.place(step.GetResource().GetNamespace()), finding)
	}
}
