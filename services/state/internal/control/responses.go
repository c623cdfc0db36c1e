package control

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// withResults is a response that has a result for each of many resources.
type withResults interface{ GetResults() []*apiv1.Result }

func resultsOf(response proto.Message) []*apiv1.Result {
	if r, ok := response.(withResults); ok {
		return r.GetResults()
	}
	return nil
}

// encodeResponse encodes a response that is kept for retries. Of each resource that the same commit adds to the change
// log, it keeps only the name and the version.
func encodeResponse(tx *store.Tx, response proto.Message) ([]byte, error) {
	results := resultsOf(response)
	whole := make([]*apiv1.Resource, len(results))
	for i, result := range results {
		whole[i] = result.GetResource()
		if r, meta := whole[i], whole[i].GetMetadata(); tx.Logged(r) {
			result.Resource = &apiv1.Resource{ApiVersion: r.GetApiVersion(), Kind: r.GetKind(), Metadata: &apiv1.Metadata{
				Namespace: meta.GetNamespace(), Name: meta.GetName(), Uid: meta.GetUid(),
				Generation: meta.GetGeneration(), ResourceVersion: meta.GetResourceVersion(),
			}}
		}
	}
	encoded, err := proto.Marshal(response)
	for i, result := range results {
		result.Resource = whole[i]
	}
	return encoded, err
}

// restoreLogged reads from the change log the resources that encodeResponse has left out of a response, and puts them
// back. If a replica with a shorter retention has pruned them from the log, they keep only their names and versions.
func (s *Service) restoreLogged(ctx context.Context, response proto.Message) error {
	missing := map[int64][]*apiv1.Result{}
	for _, result := range resultsOf(response) {
		if meta := result.GetResource().GetMetadata(); meta != nil && meta.GetCreationTimestamp() == nil {
			revision, err := s.Store.ParseVersion(meta.GetResourceVersion())
			if err != nil {
				return err
			}
			missing[revision] = append(missing[revision], result)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	revisions := slices.Collect(maps.Keys(missing))
	err := s.Store.EachChange(ctx, slices.Min(revisions)-1, slices.Max(revisions), func(c store.Change) {
		for _, result := range missing[c.Revision] {
			result.Resource = c.GetResource()
		}
	})
	if fault.Is(err, fault.CursorExpired) {
		return nil
	}
	return err
}
