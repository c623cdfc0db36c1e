package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// cancelDelete implements delete --cancel.
func (d *deleteCommand) cancelDelete(ctx context.Context, in *invocation, q query) error {
	ctx, cancel := withTimeout(ctx, d.timeout)
	defer cancel()
	results, gone, err := cancelDeletes(ctx, in.client, q)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf(`cancel the delete: timed out after %s without learning whether it was carried out; `+
			`"setpoint describe" shows how it ends`, d.timeout)
	} else if err != nil {
		return err
	}
	var late []error
	if gone != nil && !d.ignoreNotFound {
		late = append(late, fmt.Errorf("too late to cancel, if it was being deleted: %w", gone))
	}
	if len(results) == 0 && gone == nil {
		in.printNote("%s", q.emptyMessage())
	}
	for _, result := range results {
		switch result.GetOutcome() {
		case apiv1.Outcome_OUTCOME_CONFIGURED:
			in.report(result, "delete cancelled")
		case apiv1.Outcome_OUTCOME_UNCHANGED:
			in.report(result, "not being deleted")
		default:
			in.warn(result)
			late = append(late, fmt.Errorf("too late to cancel the delete of %s: it has been carried out",
				manifest.ShortName(result.GetResource())))
		}
	}
	return errors.Join(late...)
}

// cancelDeletes cancels as many deletes as it can. A resource that is already gone, or goes while this runs, does
// not prevent the others from being cancelled. The error gone names those resources.
func cancelDeletes(ctx context.Context, c *client.Client, q query) (results []*apiv1.Result, gone, err error) {
	f, err := q.fetch(ctx, c, false)
	gone = f.missing
	for err == nil && len(f.resources) > 0 {
		targets := pinnedTargets(f.resources)
		response, refusal := c.CancelDelete(ctx, &apiv1.CancelDeleteRequest{Resources: refsOf(targets)})
		if !errors.Is(refusal, client.ErrNotFound) {
			return response.GetResults(), gone, attributeError(refusal, targets)
		}
		f, err = query{refs: refsOf(targets)}.fetch(ctx, c, false)
		if err == nil && f.missing == nil {
			return nil, gone, attributeError(refusal, targets)
		}
		gone = errors.Join(gone, f.missing)
	}
	return nil, gone, err
}
