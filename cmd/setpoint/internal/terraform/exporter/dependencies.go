package exporter

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// findDependencies gives each resource the others that it refers to or depends on, or whose connection secrets it
// uses. The export has the values of references, so these keep their order.
func findDependencies(ctx context.Context, c *client.Client, resources []*resource) error {
	const callsAtOnce = 8
	byUID := map[string]*resource{}
	for _, r := range resources {
		byUID[r.stored.GetMetadata().GetUid()] = r
	}
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(callsAtOnce)
	for _, r := range resources {
		calls.Go(func() error {
			relations, err := c.ListRelations(ctx, &apiv1.ListRelationsRequest{Ref: client.RefOf(r.stored), MaxUsers: 1})
			if err != nil {
				return fmt.Errorf("find what %s refers to: %w", manifest.ShortName(r.stored), err)
			}
			for _, used := range relations.GetUses() {
				other := byUID[used.GetMetadata().GetUid()]
				if owners := used.GetMetadata().GetOwnerReferences(); other == nil && len(owners) > 0 {
					other = byUID[owners[0].GetUid()]
				}
				if other != nil && other != r {
					r.dependencies = append(r.dependencies, other)
				}
			}
			return nil
		})
	}
	return calls.Wait()
}

// dependsOn returns the addresses of the resource's dependencies, which must have their names.
func (r *resource) dependsOn() (addresses []string) {
	for _, other := range r.dependencies {
		addresses = append(addresses, other.address())
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}
