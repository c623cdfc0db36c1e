package definition

import (
	"slices"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/state/internal/kinds/composite"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Gather asks the provider of a composite kind to check its definition. It returns nil if the kind has no controller.
func (strategy) Gather(w *write.Writer, r *store.Record) (*workerv1.Composite, error) {
	if kind := definedBy(w.Kinds(), r.Key()); kind.Composite() {
		return composite.Address(w, r, kind)
	}
	return nil, nil
}

// Record stores the provider's verdict on a definition.
func (strategy) Record(w *write.Writer, r *store.Record, a *composite.Answer) (composite.Outcome, error) {
	outcome, current := a.Begin(r)
	if !current {
		return outcome, nil
	}
	return outcome, showVerdict(w, r, outcome.Problem)
}

// Reconcile runs the passes that need no provider: those for a kind without a controller, and those that only track
// the progress of the instances.
func (strategy) Reconcile(w *write.Writer, r *store.Record) (write.Requeue, error) {
	s, err := status.Parse(r.Status())
	checked := s.Get(status.Synced).ObservedGeneration == r.Generation()
	switch {
	case err == nil && checked && s.Get(status.Ready).Reason == status.UpdatingInstances:
		showInstances(w, r.Clone(), s)
		return write.Requeue{}, nil
	case !definedBy(w.Kinds(), r.Key()).Composite():
		return write.Requeue{}, showVerdict(w, r, "")
	default:
		return write.Requeue{NeedsWorker: true}, nil
	}
}

// showVerdict stores the problem with a definition. An empty problem means that it is valid.
func showVerdict(w *write.Writer, r *store.Record, problem string) error {
	s, err := status.Parse(r.Status())
	if err != nil {
		return err
	}
	next := r.Clone()
	s.Kinds = []string{definedBy(w.Kinds(), r.Key()).Name}
	if problem != "" {
		composite.SetUnready(w, &s, "")
		next.Resource.Status = s.String()
		return composite.ShowProblem(w, next, problem, "InvalidDefinition")
	}
	composite.WakeInstances(w, r)
	showInstances(w, next, s)
	return nil
}

// showInstances stores whether all instances have been rendered with the latest edit. It names none of them, since
// every namespace can read a definition.
func showInstances(w *write.Writer, next *store.Record, s status.Status) {
	generation := next.Generation()
	ready := status.Condition{
		Type: status.Ready, Status: status.True, Reason: status.Available, ObservedGeneration: generation,
	}
	synced := status.Condition{
		Type: status.Synced, Status: status.True, Reason: status.ReconcileSuccess, ObservedGeneration: generation,
	}
	if pending := w.Tx.PendingHealths(next.UID()); len(pending)+len(next.GetFanOuts()) > 0 {
		list := "`setpoint get " + s.Kinds[0] + " -A -o wide`"
		ready.Status, ready.Reason = status.False, status.UpdatingInstances
		ready.Message = "some instances have not been updated for this edit yet; " + list + " shows which"
		ready.ObservedGeneration = min(s.Get(status.Ready).ObservedGeneration, generation-1)
		if slices.Contains(pending, health.Failing) {
			synced.Status, synced.Reason = status.False, status.InstancesFailing
			synced.Message = "an instance that was Ready before this edit is failing or held for approval; " +
				list + " shows why"
		}
	}
	s.Set(ready, w.Now())
	s.Set(synced, w.Now())
	composite.StoreStatus(w, next, s)
}
