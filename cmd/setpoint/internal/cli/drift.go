package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

type driftCommand struct {
	selection           selection
	format              dataFormat
	detailed, noHeaders bool
}

func newDrift() *cobra.Command {
	d := driftCommand{selection: selection{reads: true}}
	cmd := withServer(&cobra.Command{
		Use:   "drift [KIND | KIND/NAME... | -f FILE]",
		Short: "Show the fields that differ from their spec",
		Long: `Show the fields that differed from their spec at the last observation, the fields that another
writer keeps changing back, and the fields that were set by a patch and are not in the applied file.`,
		Example: `  setpoint drift -A
  setpoint drift role/app -o json`,
	}, d.run)
	d.selection.register(cmd)
	d.format.register(cmd)
	cmd.Flags().BoolVar(&d.detailed, "detailed-exitcode", false, "exit 2 if anything has drifted")
	cmd.Flags().BoolVar(&d.noHeaders, "no-headers", false, "omit the table's header")
	return cmd
}

func (d *driftCommand) run(ctx context.Context, in *invocation, args []string) error {
	encode, err := d.format.encoder()
	if err != nil {
		return err
	}
	q, err := d.selection.open(in, orManaged(args, len(d.selection.files.paths) == 0))
	if err != nil {
		return err
	}
	f, err := q.fetch(ctx, in.client, false)
	if err != nil {
		return err
	}
	listed := f.resources
	if len(args) == 0 && len(d.selection.files.paths) == 0 {
		others, err := unmanaged(ctx, in, q)
		if err != nil {
			return err
		}
		listed = slices.Concat(listed, others)
	}
	patched, err := in.client.Patched(ctx, listed)
	if err != nil {
		return err
	}
	drifted, err := output.DriftOf(listed, patched)
	switch {
	case err != nil:
	case encode != nil:
		err = encode.Typed(in.stdout, output.List(drifted))
	case len(drifted) > 0:
		err = output.DriftTable(in.stdout, drifted, d.selection.allNamespaces || spansNamespaces(f.resources), d.noHeaders)
	case f.missing == nil:
		in.printNote("No drift found.")
	}
	warnOfUnobserved(in, f.resources)
	switch {
	case err != nil:
		return err
	case f.missing == nil && d.detailed && slices.ContainsFunc(drifted, output.Drifted.Differs):
		return errDifferences
	default:
		return f.missing
	}
}

// unmanaged runs a query for managed resources on the other namespaced kinds that users declare. Those resources
// cannot drift, so their statuses are cleared, but they can have patched fields.
func unmanaged(ctx context.Context, in *invocation, managed query) (all []*apiv1.Resource, err error) {
	response, err := in.client.ListKinds(ctx, &apiv1.ListKindsRequest{})
	if err != nil {
		return nil, err
	}
	for _, k := range response.GetKinds() {
		name := manifest.KindName(k.GetGroup(), k.GetKind())
		if k.GetClass() == apiv1.KindClass_KIND_CLASS_MANAGED || !k.GetNamespaced() || name == "pod" {
			continue
		}
		selector := proto.CloneOf(managed.selectors[0])
		selector.Kind = name
		resources, err := query{selectors: []*apiv1.Selector{selector}}.fetchAll(ctx, in.client)
		if err != nil && !errors.Is(err, client.ErrPermissionDenied) {
			return nil, err
		}
		for _, r := range resources {
			r.Status = ""
		}
		all = append(all, resources...)
	}
	return all, nil
}

// warnOfUnobserved warns about resources that are not being observed, so that the absence of drift is not mistaken
// for a clean result.
func warnOfUnobserved(in *invocation, resources []*apiv1.Resource) {
	count := 0
	for _, r := range resources {
		reason := client.ConditionOf(r, status.Synced).Reason
		// A Secret or a ProviderConfig is Ready without any pass.
		unchecked := reason == "" && !client.IsReady(r)
		blocked := status.Parked(reason) || status.Waiting(reason) || reason == status.ReconcileError
		if isPaused(r) || unchecked || blocked {
			count++
		}
	}
	if count > 0 {
		in.printNote(`warning: %d of %d resources are paused, parked, waiting or failing, `+
			`so their drift may be out of date; "setpoint get managed -o wide" shows which`,
			count, len(resources))
	}
}
