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
	batches := inBatches(targets)
	var err error
	for i := 0; i < len(batches) && err == nil; i++ {
		_, err = d.send(ctx, in, batches[i], true)
	}
	// If no batch is refused, none has a resource that another uses, and so any order will do.
	if errors.Is(err, client.ErrInUse) {
		batches, err = d.orderedBatches(ctx, in, targets)
	}
	if err != nil {
		return nil, fmt.Errorf("%w\nNone of the %d resources was %s", err, len(targets), d.verb())
	}
	return batches, nil
}

// orderedBatches puts users before what they use. A dry run refuses a batch while its users in earlier batches exist,
// so the checks that this refusal hides are made here.
func (d *deleteCommand) orderedBatches(ctx context.Context, in *invocation, targets []target) ([][]target, error) {
	graph, err := d.readGraph(ctx, in, targets)
	if err != nil {
		return nil, err
	}
	if err := graph.CheckUsers(); err != nil {
		return nil, err
	}
	order := graph.Batches(batchResources)
	batches := make([][]target, len(order))
	for i, indexes := range order {
		for _, index := range indexes {
			batches[i] = append(batches[i], targets[index])
		}
		// An error has the reason of its first violation, and a resource that is in use is the last to be listed.
		_, err := d.send(ctx, in, batches[i], true)
		if errors.Is(err, client.ErrInUse) {
			err = graph.CheckKept(order[:i], indexes)
		}
		if err != nil {
			return nil, err
		}
	}
	return batches, nil
}

// readGraph reads the relations of the targets and of all that they own.
func (d *deleteCommand) readGraph(ctx context.Context, in *invocation, targets []target) (*deleteorder.Graph, error) {
	kinds, err := in.client.ListKinds(ctx, &apiv1.ListKindsRequest{})
	if err != nil {
		return nil, err
	}
	unread := make([]*apiv1.Resource, len(targets))
	for i, t := range targets {
		unread[i] = t.resource
	}
	graph := deleteorder.New(unread, deleteorder.Options{
		Kinds: kinds.GetKinds(), Abandon: d.abandon, OrphanChildren: d.cascade == "orphan",
	})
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
				return nil, err
			}
			for _, related := range responses {
				children = append(children, graph.Add(related)...)
			}
		}
		unread = children
	}
	return graph, nil
}
