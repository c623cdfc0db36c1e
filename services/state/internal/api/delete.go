package api

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/fault"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/inputs"
	"github.com/setpoint/setpoint/services/state/internal/key"
	"github.com/setpoint/setpoint/services/state/internal/kinds"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Delete asks for resources to be removed, all or nothing.
func (s *Service) Delete(ctx context.Context, request *apiv1.DeleteRequest) (*apiv1.DeleteResponse, error) {
	if err := checkCount("delete", len(request.GetResources())); err != nil {
		return nil, err
	}
	if request.GetAbandon() && request.GetDeleteData() {
		return nil, fault.New(fault.Invalid, "abandoning leaves a thing and delete_data destroys it; ask for one of them")
	}
	catalog, err := s.Store.FreshKinds(ctx)
	if err != nil {
		return nil, err
	}
	d := deletion{deleteData: request.GetDeleteData(), allowMissing: request.GetAllowMissing(), abandon: request.GetAbandon()}
	var refs []*apiv1.ResourceRef
	for _, one := range request.GetResources() {
		refs, d.versions = append(refs, one.GetRef()), append(d.versions, one.GetResourceVersion())
	}
	op := store.Op{DryRun: request.GetValidateOnly()}
	if d.targets, op.Needs, err = locateAll(catalog, refs); err != nil {
		return refuse[*apiv1.DeleteResponse](ctx, s, request, err)
	}
	return mutate(ctx, s, request, op, func(tx *store.Tx) (*apiv1.DeleteResponse, error) {
		tx.Because("delete")
		results, err := d.run(tx)
		return &apiv1.DeleteResponse{Results: results}, err
	})
}

// deletion is a delete of many resources, or the pruning of them.
type deletion struct {
	targets []target
	// versions are those that the targets must have. A pruning has none.
	versions                                   []string
	deleteData, allowMissing, abandon, pruning bool
}

func (d deletion) run(tx *store.Tx) ([]*apiv1.Result, error) {
	records, err := d.markAll(tx)
	if err != nil {
		return nil, err
	}
	var uids []string
	inputs.LoadRelated(tx, found(records))
	results := make([]*apiv1.Result, len(records))
	for i, r := range records {
		if results[i] = (&apiv1.Result{Outcome: apiv1.Outcome_OUTCOME_MISSING}); r == nil {
			continue
		}
		results[i].Outcome, results[i].Resource, uids = apiv1.Outcome_OUTCOME_DELETED, r.GetResource(), append(uids, store.UID(r))
		if d.abandon && graph.Kind(tx, r).Managed() && tx.ByUID(store.UID(r)) != nil {
			results[i].Warning = abandon(tx, r)
		}
	}
	needPass, err := graph.Settle(tx, uids)
	for i, r := range records {
		if still := tx.ByUID(store.UID(r)); r != nil && still != nil {
			results[i].Outcome, results[i].Resource = apiv1.Outcome_OUTCOME_DELETING, still.GetResource()
		}
		if needPass[store.UID(r)] {
			tx.Wake(store.UID(r), laneFor(len(records)))
		}
	}
	return results, err
}

// markAll marks the targets as being deleted, and returns their records, with nil
// for one that is allowed to be missing.
func (d deletion) markAll(tx *store.Tx) ([]*store.Record, error) {
	var violations fault.List
	refuse := func(i int, problems ...fault.Violation) {
		name := key.Short(d.targets[i].key)
		if d.pruning {
			i, name = fault.Unlisted, "prune "+name
		}
		violations.Add(i, name, problems...)
	}
	records := make([]*store.Record, len(d.targets))
	for i, t := range d.targets {
		live := tx.Get(t.key)
		if !t.is(live) {
			if !d.allowMissing {
				refuse(i, fault.Violation{Reason: fault.NotFound, Problem: t.absence()})
			}
			continue
		}
		if graph.HasThing(live) && !live.GetDeleteData() && !d.deleteData && !d.abandon {
			envelope, err := kinds.ParseEnvelope(store.Declared(live))
			if err != nil {
				return nil, err
			}
			if why := protection(graph.Kind(tx, live), live, envelope); why != "" {
				refuse(i, fault.Violation{
					Reason:  fault.Protected,
					Problem: "is protected, because it " + why + "; pass --delete-data to destroy it, or set spec.deletionPolicy to Orphan to keep it",
				})
			}
		}
		if !d.pruning {
			refuse(i, stale(live, d.versions[i])...)
		}
		var err error
		if records[i], err = mark(tx, live, d.deleteData); err != nil {
			return nil, err
		}
	}
	// All are marked by now, so a user that is still live is not in the request.
	users := graph.Users(tx, found(records), store.Filter{Live: true, Limit: graph.UsersToName})
	for i, r := range records {
		if live := users[store.UID(r)]; len(live) > 0 {
			refuse(i, fault.Violation{Reason: fault.InUse, Problem: "is in use by " + graph.Name(r, live) + "; delete those first, or in the same command"})
		}
	}
	if len(violations) == 0 && !d.abandon {
		if err := checkContents(tx, records, refuse); err != nil {
			return nil, err
		}
	}
	return records, violations.Err()
}

func found(records []*store.Record) []*store.Record {
	return slices.DeleteFunc(slices.Clone(records), func(r *store.Record) bool { return r == nil })
}

// mark starts a new generation, so that a pass under way may begin no write.
func mark(tx *store.Tx, live *store.Record, deleteData bool) (*store.Record, error) {
	if store.Deleting(live) && !live.GetCancelling() && (live.GetDeleteData() || !deleteData) {
		return live, nil
	}
	next := store.Clone(live)
	next.DeleteData, next.Cancelling = deleteData, false
	next.Resource.Metadata.Generation++
	if !store.Deleting(live) {
		next.Resource.Metadata.DeletionTimestamp = timestamppb.New(tx.Now)
	}
	if err := graph.ShowDeleting(tx, next, ""); err != nil {
		return nil, err
	}
	tx.Put(next)
	return next, nil
}

// abandon drops a managed resource's record, and says what its user should know.
func abandon(tx *store.Tx, r *store.Record) (warning string) {
	switch l := r.GetLedger(); {
	case l.GetDeleted():
		warning = "its thing had been deleted already"
	case l.GetDeleteUnresolved():
		warning = "a delete had been sent, and may yet be carried out"
	case l.GetCreateUnresolved():
		warning = "a create had been sent; if it makes a thing, no resource manages that"
	}
	event := store.Event{
		Key: key.Of(r.GetResource()), UID: store.UID(r), Type: apiv1.EventType_EVENT_TYPE_NORMAL, Reason: "Abandoned",
		Message: fmt.Sprintf("%s dropped the resource and left %q as it is", tx.Actor(), graph.ExternalName(graph.Kind(tx, r), r)),
	}
	if warning != "" {
		event.Type, event.Message = apiv1.EventType_EVENT_TYPE_WARNING, event.Message+"; "+warning
	}
	tx.Record(event)
	graph.Remove(tx, r, true)
	return warning
}
