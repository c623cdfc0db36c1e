package control

import (
	"context"

	"github.com/setpoint/setpoint/internal/resource/limits"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/fields"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// ListPatched returns, for each resource, the spec fields that a patch has set and the last apply did not.
func (s *Service) ListPatched(
	ctx context.Context, c Caller, request *apiv1.ListPatchedRequest,
) (*apiv1.ListPatchedResponse, error) {
	if err := checkUIDs(request.GetUids(), limits.PageSize); err != nil {
		return nil, err
	}
	response := &apiv1.ListPatchedResponse{}
	return response, s.Store.View(ctx, store.Needs{UIDs: request.GetUids()}, func(tx *store.Tx) error {
		for _, uid := range request.GetUids() {
			r := tx.ByUID(uid)
			if r == nil || !c.Sees(r.GetResource()) {
				continue
			}
			patched, err := fields.Patched(tx, r)
			if err != nil {
				return err
			}
			if len(patched) > 0 {
				ref := key.Ref(r.Key())
				ref.Uid = uid
				response.Resources = append(response.Resources, &apiv1.PatchedResource{Resource: ref, Fields: patched})
			}
		}
		return nil
	})
}
