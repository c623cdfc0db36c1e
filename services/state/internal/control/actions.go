package control

import (
	"context"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/rules/pause"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// ListActions says which actions apply to a resource and are allowed for the caller. It uses the same rules as the
// actions themselves.
func (s *Service) ListActions(
	ctx context.Context, c Caller, request *apiv1.ListActionsRequest,
) (*apiv1.ListActionsResponse, error) {
	response := &apiv1.ListActionsResponse{}
	return response, s.view(ctx, c, request.GetRef(), func(tx *store.Tx, r *store.Record) error {
		allowed, kind := c.rulesForChange(tx), tx.KindOf(r)
		if !allowed.May(identity.Change, r.Key()) || allowed.Modify(r) != nil {
			return nil
		}
		response.Pause = kind.Pausable() && !pause.Direct(tx, r)
		response.Resume = kind.Pausable() && r.Meta().GetAnnotations()[manifest.Paused] == "true"
		response.Reconcile = kind.HasPasses() && !r.GetPaused()

		// A child cannot be rolled back, because its parent would restore the spec at once.
		response.Rollback = kind.Name != catalog.Secret && !r.Deleting() && !ownership.Composed(tx, r) &&
			allowed.EditSpec(r) == nil
		return nil
	})
}
