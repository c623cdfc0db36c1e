package control

import (
	"context"
	"slices"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/deletion"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Delete asks for resources to be removed, all or nothing.
func (s *Service) Delete(ctx context.Context, c Caller, request *apiv1.DeleteRequest) (*apiv1.DeleteResponse, error) {
	if err := checkCount("delete", len(request.GetResources())); err != nil {
		return nil, err
	}
	if request.GetAbandon() && request.GetDeleteData() {
		return nil, fault.New(fault.Invalid,
			"abandon keeps the external resource and delete_data destroys it; ask for only one of them")
	}
	kinds, err := s.kindsForNames(ctx)
	if err != nil {
		return nil, err
	}
	var refs []*apiv1.ResourceRef
	for _, one := range request.GetResources() {
		refs = append(refs, one.GetRef())
	}
	resources, needs, err := findAllAuthorized(c, kinds, identity.Write(request.GetValidateOnly()), refs)
	if err != nil {
		return refuse[*apiv1.DeleteResponse](ctx, s, c, request, err)
	}
	op := store.Op{Needs: needs, DryRun: request.GetValidateOnly()}
	run := func(tx *store.Tx) (*apiv1.DeleteResponse, error) {
		var violations fault.List
		records := make([]*store.Record, len(resources))
		for i, requested := range resources {
			if live := tx.Get(requested.key); requested.isVisible(live) {
				records[i] = live
				if violation := c.rules(tx).Modify(live); violation != nil {
					violations.Add(i, key.Short(requested.key), *violation)
				}
				version := request.GetResources()[i].GetResourceVersion()
				violations.Add(i, key.Short(requested.key), write.CheckVersion(live, version)...)
			} else if !request.GetAllowMissing() {
				notFound := fault.Violation{Reason: fault.NotFound, Problem: requested.notFoundMessage()}
				violations.Add(i, key.Short(requested.key), notFound)
			}
		}
		if err := violations.Err(); err != nil {
			return nil, err
		}
		useBulkLaneIfLarge(tx, len(records))
		del := deletion.Requested(c.cause(tx, consent.Delete, "delete", request.GetDeleteData()))
		del.Abandon, del.OrphanChildren = request.GetAbandon(), request.GetOrphanChildren()
		results, err := s.writer(c, tx).Delete(del, records)
		return &apiv1.DeleteResponse{Results: results}, err
	}
	response, err := mutate(ctx, s, c, request, op, run)
	if err == nil && op.DryRun && len(kinds.Policies()) > 0 {
		// To a plan, the deletes are a prune.
		s.warnOfLosses(ctx, c, needs, func(tx *store.Tx) ([]*apiv1.Result, error) {
			planned, err := run(tx)
			results := withExternalDeletes(kinds, request, planned)
			for _, result := range results {
				result.Outcome = apiv1.Outcome_OUTCOME_PRUNED
			}
			return results, err
		}, withExternalDeletes(kinds, request, response))
	}
	return response, err
}

// withExternalDeletes returns the results of a delete that may lead to the delete of an external resource.
func withExternalDeletes(
	kinds *catalog.Catalog, request *apiv1.DeleteRequest, response *apiv1.DeleteResponse,
) []*apiv1.Result {
	return slices.DeleteFunc(slices.Clone(response.GetResults()), func(result *apiv1.Result) bool {
		if result.GetOutcome() != apiv1.Outcome_OUTCOME_DELETING {
			return true
		}
		kind := kinds.Get(key.KindOf(result.GetResource()))
		return kind == nil || request.GetOrphanChildren() && !kind.Managed()
	})
}
