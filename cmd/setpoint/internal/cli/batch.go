package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const (
	// batchResources is well below the limit of one request, so that a batch does not delay other users' edits.
	batchResources = limits.RequestResources / 10
	callsAtOnce    = 32
)

// inBatches returns one batch if a request can take all the items, so that it is atomic, and otherwise small ones.
func inBatches[T any](items []T) [][]T {
	size := batchResources
	if len(items) <= limits.RequestResources {
		size = limits.RequestResources
	}
	return slices.Collect(slices.Chunk(items, size))
}

// callEach makes a call for each item, several at a time, and returns the results and the errors in order. After a
// failure it starts no more, so both slices may be shorter than items.
func callEach[T, R any](
	ctx context.Context, items []T, call func(context.Context, T) (R, error),
) (results []R, failures []error) {
	for part := range slices.Chunk(items, callsAtOnce) {
		partResults := make([]R, len(part))
		partFailures := make([]error, len(part))
		var calls sync.WaitGroup
		for i, item := range part {
			calls.Go(func() { partResults[i], partFailures[i] = call(ctx, item) })
		}
		calls.Wait()
		results = append(results, partResults...)
		failures = append(failures, partFailures...)
		if cmp.Or(partFailures...) != nil {
			break
		}
	}
	return results, failures
}

// patchEach patches resources, and prints the outcome of each patch that succeeds.
func patchEach(
	ctx context.Context, in *invocation, resources []*apiv1.Resource,
	patch func(context.Context, *apiv1.Resource) (*apiv1.Result, error), outcome func(*apiv1.Result) string,
) error {
	for part := range slices.Chunk(resources, callsAtOnce) {
		results, failures := callEach(ctx, part, patch)
		for i, result := range results {
			if failures[i] == nil {
				in.report(result, outcome(result))
			}
		}
		if err := cmp.Or(failures...); err != nil {
			return err
		}
	}
	return nil
}

// noteStop says how far a command got before one of its batches failed with err. The verb is a past participle.
func noteStop(in *invocation, verb string, done, batch, total int, err error) {
	refusal, ok := errors.AsType[*client.Error](err)
	refused := ok && refusal.Reason != apiv1.ErrorReason_ERROR_REASON_UNSPECIFIED && !errors.Is(err, client.ErrUnavailable)
	switch {
	case batch == total:
	case refused:
		in.printNote("%s the %d resources above, and not the other %d, because of this:", verb, done, total-done)
	default:
		in.printNote("%s the %d resources above, perhaps %d more, and not the other %d, because of this:",
			verb, done, batch, total-done-batch)
	}
}
