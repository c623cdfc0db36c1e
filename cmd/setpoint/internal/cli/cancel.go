package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// cancelDelete implements delete --cancel.
func (d *deleteCommand) cancelDelete(ctx context.Context, in *invocation, q query) error {
	ctx, cancel := withTimeout(ctx, d.timeout)
	defer cancel()
	f, err := q.fetch(ctx, in.client, false)
	if err != nil {
		return d.cancelError(err)
	}
	if len(f.resources) == 0 && f.missing == nil {
		in.printNote("%s", q.emptyMessage())
	}
	gone := f.missing
	var late []error
	for i, batch := range inBatches(f.resources) {
		results, missing, err := cancelDeletes(ctx, in.client, batch)
		if err != nil {
			noteStop(in, "handled", i*batchResources, len(batch), len(f.resources), err)
			return errors.Join(append(late, d.cancelError(err))...)
		}
		gone = errors.Join(gone, missing)
		late = append(late, reportCancelled(in, results)...)
	}
	if gone != nil && !d.ignoreNotFound {
		late = slices.Insert(late, 0, fmt.Errorf("too late to cancel, if it was being deleted: %w", gone))
	}
	return errors.Join(late...)
}

func (d *deleteCommand) cancelError(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf(`cancel the delete: timed out after %s without learning whether it was carried out; `+
			`"setpoint describe" shows how it ends`, d.timeout)
	}
	return err
}

// reportCancelled prints the results, and returns an error for each delete that has been carried out.
func reportCancelled(in *invocation, results []*apiv1.Result) (late []error) {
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
	return late
}

// cancelDeletes cancels as many deletes as it can. A resource that is already gone, or goes while this runs, does
// not prevent the others from being cancelled. The error gone names those resources.
func cancelDeletes(
	ctx context.Context, c *client.Client, resources []*apiv1.Resource,
) (results []*apiv1.Result, gone, err error) {
	f := fetched{resources: resources}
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
