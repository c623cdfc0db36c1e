package composite

import (
	"slices"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// ShowDefinition stores the verdict on a KindDefinition: what is wrong with it, or "".
func ShowDefinition(tx *store.Tx, r *store.Record, problem string) error {
	next := r.Clone()
	s, err := status.Parse(r.Status())
	if err != nil {
		return err
	}
	s.Kinds = []string{tx.Kinds().Of(r.Key())[0].Name}
	if problem != "" {
		setUnready(tx, &s, "")
		next.Resource.Status = s.String()
		return showProblem(tx, next, problem, "InvalidDefinition")
	}
	WakeInstances(tx, r)
	showInstances(tx, next, s)
	return nil
}

// AwaitsInstances reports whether r is a KindDefinition that has passed its check, and whose
// instances have yet to take up its edit.
func AwaitsInstances(r *store.Record) bool {
	if r.KindName() != catalog.Definition {
		return false
	}
	s, _ := status.Parse(r.Status()) // What cannot be read is checked again.
	return s.Get(status.Ready).Reason == status.UpdatingInstances && s.Get(status.Synced).ObservedGeneration == r.Generation()
}

// ShowInstances stores how far the instances of such a KindDefinition have come.
func ShowInstances(tx *store.Tx, r *store.Record) error {
	s, err := status.Parse(r.Status())
	if err == nil {
		showInstances(tx, r.Clone(), s)
	}
	return err
}

// showInstances names no instance, since every namespace can read a definition.
func showInstances(tx *store.Tx, next *store.Record, s status.Status) {
	generation := next.Generation()
	ready := status.Condition{Type: status.Ready, Status: status.True, Reason: status.Available, ObservedGeneration: generation}
	synced := status.Condition{Type: status.Synced, Status: status.True, Reason: status.ReconcileSuccess, ObservedGeneration: generation}
	if pending := tx.PendingHealths(next.UID()); len(pending) > 0 {
		list := "`setpoint get " + s.Kinds[0] + " -A -o wide`"
		ready.Status, ready.Reason = status.False, status.UpdatingInstances
		ready.Message = "some instances have yet to take up this edit; " + list + " shows which"
		ready.ObservedGeneration = min(s.Get(status.Ready).ObservedGeneration, generation-1)
		if slices.Contains(pending, health.Failing) {
			synced.Status, synced.Reason = status.False, status.InstancesFailing
			synced.Message = "an instance that was Ready before this edit is failing or held for approval; " + list + " shows why"
		}
	}
	s.Set(ready, tx.Now())
	s.Set(synced, tx.Now())
	put(tx, next, s)
}
