package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/deleteorder"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// checkedBatches splits a delete that is too large for one request. It changes nothing, and fails if one request for
// all the targets would be refused.
func (d *deleteCommand) checkedBatches(ctx context.Context, in *invocation, targets []target) ([][]target, error) {
	order, err := d.order(ctx, in, targets)
	if err != nil {
		return nil, fmt.Errorf("%w\nNone of the %d resources was %s", err, len(targets), d.verb())
	}
	batches := make([][]target, len(order))
	for i, indexes := range order {
		batches[i] = pick(targets, indexes)
	}
	return batches, nil
}

func pick[T any](all []T, indexes []int) []T {
	picked := make([]T, len(indexes))
	for i, index := range indexes {
		picked[i] = all[index]
	}
	return picked
}

// order returns the batches as indexes of targets, with users before what they use.
func (d *deleteCommand) order(ctx context.Context, in *invocation, targets []target) (order [][]int, err error) {
	kinds, err := in.client.ListKinds(ctx, &apiv1.ListKindsRequest{})
	if err != nil {
		return nil, err
	}
	resources := make([]*apiv1.Resource, len(targets))
	indexes := make([]int, len(targets))
	for i, t := range targets {
		resources[i] = t.resource
		indexes[i] = i
	}
	owners, err := ownersIn(ctx, in.client, selectorFor(resources).GetNamespace())
	if err != nil {
		return nil, err
	}
	graph := deleteorder.New(resources, deleteorder.Options{
		Kinds: kinds.GetKinds(), Abandon: d.abandon, OrphanChildren: d.cascade == "orphan", Owners: owners,
	})
	var related []*apiv1.Resource
	for _, batch := range inBatches(indexes) {
		switch inUse, err := d.dryRunBatch(ctx, in, pick(targets, batch)); {
		case err != nil:
			return nil, err
		case !inUse && graph.SetAside(batch):
			order = append(order, batch)
		default:
			related = append(related, pick(resources, batch)...)
		}
	}
	if err := readRelations(ctx, in, graph, related); err != nil {
		return nil, err
	}
	// A dry run refuses a batch while its users in earlier batches exist, so the graph makes the checks that this hides.
	if err := graph.CheckUsers(); err != nil {
		return nil, err
	}
	ordered := graph.Batches(batchResources)
	for i, batch := range ordered {
		inUse, err := d.dryRunBatch(ctx, in, pick(targets, batch))
		if inUse {
			err = graph.CheckKept(ordered[:i], batch)
		}
		if err != nil {
			return nil, err
		}
	}
	return append(order, ordered...), nil
}

// ownersIn returns the UIDs of the resources that own any, in a namespace or in all. Only a child shows that.
func ownersIn(ctx context.Context, c *client.Client, namespace string) (map[string]bool, error) {
	owners := map[string]bool{}
	for page, err := range c.Pages(ctx, &apiv1.Selector{Namespace: namespace}) {
		if err != nil {
			return nil, err
		}
		for _, r := range page.GetResources() {
			for _, owner := range r.GetMetadata().GetOwnerReferences() {
				owners[owner.GetUid()] = true
			}
		}
	}
	return owners, nil
}

// dryRunBatch returns any refusal as an error, except that some of the resources are in use.
func (d *deleteCommand) dryRunBatch(ctx context.Context, in *invocation, batch []target) (inUse bool, err error) {
	// An error has the reason of its first violation, and the server lists the resources that are in use last.
	if _, err = d.send(ctx, in, batch, true); errors.Is(err, client.ErrInUse) {
		return true, nil
	}
	return false, err
}

// readRelations adds to graph the relations of some resources, and of all that they own.
func readRelations(ctx context.Context, in *invocation, graph *deleteorder.Graph, unread []*apiv1.Resource) error {
	read := func(ctx context.Context, r *apiv1.Resource) (*apiv1.ListRelationsResponse, error) {
		related, err := in.client.ListRelations(ctx, &apiv1.ListRelationsRequest{Ref: client.RefOf(r)})
		if errors.Is(err, client.ErrNotFound) {
			return nil, nil
		}
		return related, err
	}
	for len(unread) > 0 {
		var children []*apiv1.Resource
		for part := range slices.Chunk(unread, callsAtOnce) {
			responses, failures := callEach(ctx, part, read)
			if err := cmp.Or(failures...); err != nil {
				return err
			}
			for _, related := range responses {
				children = append(children, graph.Add(related)...)
			}
		}
		unread = children
	}
	return nil
}
