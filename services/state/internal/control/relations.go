package control

import (
	"cmp"
	"context"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/limits"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/rules/observation"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// ListRelations returns a resource together with those that it uses, those that it owns and those that use it.
func (s *Service) ListRelations(
	ctx context.Context, c Caller, request *apiv1.ListRelationsRequest,
) (*apiv1.ListRelationsResponse, error) {
	maxUsers, err := pageSize(cmp.Or(request.GetMaxUsers(), limits.PageSize))
	if err != nil {
		return nil, fault.New(fault.Invalid, "max_users must be from 0 to 1,000")
	}
	response := &apiv1.ListRelationsResponse{}
	return response, s.view(ctx, c, request.GetRef(), func(tx *store.Tx, r *store.Record) error {
		inputs.LoadRelated(tx, []*store.Record{r})
		kind, k := tx.KindOf(r), r.Key()
		response.Resource = r.GetResource()
		response.Owner = cmp.Or(ownership.Parent(tx, r), ownership.SecretOwner(tx, r)).GetResource()
		if kind.Managed() {
			response.ObserveTime = observation.LastObserved(tx, s.Pipeline.Schedule, r)
			response.Unobserved = r.GetPaused() || r.GetUnobserved() != nil
		}
		for _, used := range r.ReferenceKeys() {
			_, _, name := key.Split(used)
			// A selector that has yet to choose names nothing, and the resource's conditions say why.
			if name == "" || !c.May(identity.Read, used) {
				continue
			}
			optional := kind.Record.GetConfigOptional() && name == catalog.DefaultConfig && used == r.ConfigKey()
			if other := tx.Get(used); other != nil {
				response.Uses = append(response.Uses, other.GetResource())
			} else if !optional {
				response.Missing = append(response.Missing, key.Ref(used))
			}
		}
		if name := r.GetConnectionSecret(); name != "" {
			if secret := tx.Get(references.SecretKey(r, name)); ownership.OwnsSecret(r.UID(), secret) {
				response.Owned = append(response.Owned, secret.GetResource())
			}
		}
		for _, child := range ownership.Children(tx, r) {
			response.Owned = append(response.Owned, child.GetResource())
		}
		users := tx.Users([]string{k}, store.Filter{Limit: maxUsers + 1})[k]
		for _, defined := range tx.Kinds().Of(k) {
			if kind.Name == catalog.Definition {
				users = tx.OfKind(defined.Name, store.Filter{Limit: maxUsers + 1})
			}
		}
		response.MoreUsers = len(users) > maxUsers
		for _, user := range users[:min(len(users), maxUsers)] {
			response.UsedBy = append(response.UsedBy, user.GetResource())
		}
		hidden := func(r *apiv1.Resource) bool { return !c.Sees(r) }
		response.UsedBy = slices.DeleteFunc(response.GetUsedBy(), hidden)
		response.Owned = slices.DeleteFunc(response.GetOwned(), hidden)
		if hidden(response.GetOwner()) {
			response.Owner = nil
		}
		slices.SortFunc(response.GetUsedBy(), compareKeys)
		return nil
	})
}
