package client

import (
	"context"
	"slices"
	"time"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/resource/limits"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const (
	firstDependantPoll = 10 * time.Millisecond
	lastDependantPoll  = time.Second
)

// ListDependants returns the resources that changes to the given resources affect, and that are not Ready again yet.
func (c *Client) ListDependants(
	ctx context.Context, request *apiv1.ListDependantsRequest,
) (*apiv1.ListDependantsResponse, error) {
	return call(ctx, c, c.api.ListDependants, request)
}

// WaitForDependants waits until every resource that is affected by changes to the given resources is Ready again.
// Call it once the given resources are Ready themselves. After each poll, check is called with the remaining
// dependants, and an error from it ends the wait.
func (c *Client) WaitForDependants(
	ctx context.Context, resources []*apiv1.Resource, check func(*apiv1.ListDependantsResponse) error,
) error {
	for part := range slices.Chunk(resources, limits.RequestResources) {
		request := &apiv1.ListDependantsRequest{Uids: uidsOf(part)}
		for pause := firstDependantPoll; ; pause = min(pause*3/2, lastDependantPoll) {
			left, err := c.ListDependants(ctx, request)
			if err == nil && left.GetUnfinished() == 0 {
				break
			}
			if err == nil {
				request.Cursor = left.GetCursor()
				if err := check(left); err != nil {
					return err
				}
			} else if !transient(err) {
				return err
			}
			if !loop.Sleep(ctx, pause) {
				return interrupted(ctx, err)
			}
		}
	}
	return nil
}

// Patched returns the fields that a patch has set and the last apply did not, for each resource that has any.
func (c *Client) Patched(
	ctx context.Context, resources []*apiv1.Resource,
) (patched []*apiv1.PatchedResource, err error) {
	for part := range slices.Chunk(resources, limits.PageSize) {
		response, err := call(ctx, c, c.api.ListPatched, &apiv1.ListPatchedRequest{Uids: uidsOf(part)})
		if err != nil {
			return nil, err
		}
		patched = append(patched, response.GetResources()...)
	}
	return patched, nil
}

func uidsOf(resources []*apiv1.Resource) []string {
	uids := make([]string, len(resources))
	for i, r := range resources {
		uids[i] = r.GetMetadata().GetUid()
	}
	return uids
}
