package control

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// slicedRequest is a request that changes many resources independently of each other, so it can take several commits.
type slicedRequest[R proto.Message] struct {
	mutation
	// verb says what it does, such as "pause".
	verb   string
	keys   []string
	dryRun bool
	// run changes the resources whose keys have the indexes from first up to end.
	run func(tx *store.Tx, first, end int) (R, error)
}

// mutateInSlices stores a request a slice at a time, and merges the responses. It first tries the whole request without
// the lock, so that a refusal usually comes before anything has changed. A slice can still be refused later, and the
// slices before it then stay committed.
func mutateInSlices[R proto.Message](
	ctx context.Context, s *Service, c Caller, request slicedRequest[R],
) (all R, err error) {
	run := func(part string, first, end int, dryRun bool) (R, error) {
		op := store.Op{Needs: store.Needs{Keys: request.keys[first:end]}, DryRun: dryRun}
		return mutatePart(ctx, s, c, request.mutation, part, op, func(tx *store.Tx) (R, error) {
			useBulkLaneIfLarge(tx, len(request.keys))
			return request.run(tx, first, end)
		})
	}
	if len(request.keys) <= write.Slice || request.dryRun {
		return run("", 0, len(request.keys), request.dryRun)
	}
	// A retry skips the dry run, which could fail on the resources that an earlier attempt has already changed.
	if !c.Retry {
		_, err := run("", 0, len(request.keys), true)
		if refusal := asRefusal(err); refusal != nil && request.GetRequestId() != "" {
			// The refusal does not count if an earlier attempt with the same id has stored the first slice.
			_, err = mutatePart(ctx, s, c, request.mutation, "/"+request.keys[0], store.Op{},
				func(*store.Tx) (R, error) { return all, refusal })
		}
		if err != nil {
			return all, err
		}
	}
	all, _ = all.ProtoReflect().New().Interface().(R)
	for first := 0; first < len(request.keys); first += write.Slice {
		response, err := run("/"+request.keys[first], first, min(first+write.Slice, len(request.keys)), false)
		if refusal := asRefusal(err); refusal != nil && first > 0 {
			return all, fault.New(refusal.Reason, "the %s has stopped after the first %d resources: %v",
				request.verb, first, err)
		}
		if err != nil {
			return all, err
		}
		proto.Merge(all, response)
	}
	return all, nil
}
