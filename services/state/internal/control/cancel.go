package control

import (
	"cmp"
	"context"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/admission/access"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

const tooLate = "its delete had been carried out already"

// CancelDelete cancels the deletes of some resources, and of everything that they depend on.
func (s *Service) CancelDelete(
	ctx context.Context, c Caller, request *apiv1.CancelDeleteRequest,
) (*apiv1.CancelDeleteResponse, error) {
	resources, err := s.findAllToChange(ctx, c, "cancel", request.GetResources())
	if err != nil {
		return refuse[*apiv1.CancelDeleteResponse](ctx, s, c, request, err)
	}
	op := store.Op{Needs: store.Needs{Keys: keysOf(resources)}}
	response, err := mutate(ctx, s, c, request, op, func(tx *store.Tx) (*apiv1.CancelDeleteResponse, error) {
		w := s.writer(c, tx)
		results, err := changeEach(w, c, 0, resources, cancelDelete)
		if err == nil {
			results, err = cancelNeeded(w, c.rules(tx), results)
		}
		return &apiv1.CancelDeleteResponse{Results: results}, err
	})
	if err != nil {
		return nil, err
	}
	for _, result := range response.GetResults() {
		if result.GetOutcome() == apiv1.Outcome_OUTCOME_DELETING {
			if err := s.awaitCancel(ctx, result); err != nil {
				return nil, err
			}
		}
	}
	return response, nil
}

func cancelDelete(w *write.Writer, r *store.Record) (*apiv1.Result, *fault.Violation, error) {
	result, err := w.CancelDelete(r)
	return result, nil, err
}

// cancelNeeded also cancels the deletes that were waiting for the resources in results, since those would now wait for
// ever. It returns results with theirs added.
func cancelNeeded(w *write.Writer, permitted access.Rules, results []*apiv1.Result) ([]*apiv1.Result, error) {
	tx := w.Tx
	for i := 0; i < len(results); i++ {
		r := tx.ByUID(results[i].GetResource().GetMetadata().GetUid())
		if r.Deleting() && !r.GetCancelling() {
			continue
		}
		keys := append(r.ReferenceKeys(), tx.KindOf(r).Source())
		// The deletes of a parent and its children are cancelled together.
		cancelled := results[i].GetOutcome() == apiv1.Outcome_OUTCOME_CONFIGURED
		for _, relative := range append(ownership.Children(tx, r), ownership.Parent(tx, r)) {
			if relative.Deleting() && (cancelled || relative.UID() == r.GetParent()) {
				keys = append(keys, relative.Key())
			}
		}
		for _, k := range keys {
			for _, needed := range references.DeletesBlockedBy(tx, k) {
				if needed.GetCancelling() || needed.GetLedger().GetDeleted() {
					continue
				}
				k := needed.Key()
				err := cmp.Or(permitted.Check(identity.Change, k), admission.Error(k, permitted.Modify(needed)))
				if err != nil {
					return nil, fault.New(fault.PermissionDenied,
						"%s needs the delete of %s cancelled too: %v", key.Short(r.Key()), key.Short(k), err)
				}
				result, err := w.CancelDelete(needed)
				if err != nil {
					return nil, err
				}
				results = append(results, result)
			}
		}
	}
	return results, nil
}

// awaitCancel waits until it is known whether a delete that was in progress has taken effect, and updates its result.
func (s *Service) awaitCancel(ctx context.Context, result *apiv1.Result) error {
	k, uid := key.Of(result.GetResource()), result.GetResource().GetMetadata().GetUid()
	return s.poll(ctx, func() (bool, error) {
		r, err := s.Store.Get(ctx, k)
		switch {
		case err != nil:
			return false, err
		case r.UID() != uid:
			result.Outcome, result.Warning = apiv1.Outcome_OUTCOME_DELETED, tooLate
			return true, nil
		case !r.Deleting():
			result.Outcome = apiv1.Outcome_OUTCOME_CONFIGURED
		case !r.GetCancelling():
			result.Warning = tooLate
		case r.GetPaused():
			result.Warning = "a delete was sent before the pause; no other will be sent, " +
				"and whether it took effect will be known after a resume"
		default:
			return false, nil
		}
		result.Resource = r.GetResource()
		return true, nil
	})
}
