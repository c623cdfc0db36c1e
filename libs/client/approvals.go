package client

import (
	"context"

	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// ListApprovals returns one page of the steps that are held for approval. HeldSteps returns them all.
func (c *Client) ListApprovals(
	ctx context.Context, request *apiv1.ListApprovalsRequest,
) (*apiv1.ListApprovalsResponse, error) {
	return call(ctx, c, c.api.ListApprovals, request)
}

// HeldSteps returns the held steps of the resources that selector matches, and of all that those own.
func (c *Client) HeldSteps(ctx context.Context, selector *apiv1.Selector) ([]*apiv1.HeldStep, error) {
	var steps []*apiv1.HeldStep
	request := &apiv1.ListApprovalsRequest{Selector: selector, PageSize: limits.PageSize}
	for {
		page, err := c.ListApprovals(ctx, request)
		if err != nil {
			return nil, err
		}
		steps = append(steps, page.GetSteps()...)
		request.PageToken = page.GetNextPageToken()
		if request.GetPageToken() == "" {
			return steps, nil
		}
	}
}

// Approve consents to held steps, all or nothing. It fails with ErrConflict if a step has changed
// since it was listed, and with ErrNotParked if it is no longer held.
func (c *Client) Approve(ctx context.Context, request *apiv1.ApproveRequest) (*apiv1.ApproveResponse, error) {
	return call(ctx, c, c.api.Approve, withRequestID(request))
}

// AwaitsApproval reports whether r, or a resource that it owns, is held for approval at r's current generation.
func AwaitsApproval(r *apiv1.Resource) bool {
	synced := ConditionOf(r, status.Synced)
	return synced.Reason == status.AwaitingApproval && synced.ObservedGeneration >= r.GetMetadata().GetGeneration()
}
