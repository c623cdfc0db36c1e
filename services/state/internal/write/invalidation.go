package write

import (
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/health"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Invalidation gives new generations to the resources that are affected by a change to another resource, the
// source. None of them is then Ready until the change has taken effect on it, and a wait for the source also waits
// for them.
type Invalidation struct {
	w      *Writer
	reason string
	// sources has the UIDs of the changed resource and of its owners.
	sources      []string
	isDefinition bool
	// changed is when the source changed, if that was in an earlier commit.
	changed *timestamppb.Timestamp
	// authors has those who are behind the change.
	authors []*consent.Cause
	// done has the UIDs of the resources that already have their new generation.
	done map[string]bool
}

// newInvalidation starts an Invalidation for a change to source.
func (w *Writer) newInvalidation(source *store.Record) *Invalidation {
	inv := &Invalidation{
		w: w, reason: "a new value in " + key.Short(source.Key()), sources: ownership.OwnerUIDs(w, source),
		isDefinition: source.KindName() == catalog.Definition, done: map[string]bool{},
	}
	if inv.isDefinition {
		inv.reason = "a change of " + key.Short(source.Key())
	}
	inv.authors = w.authorsOf(source, inv.reason)
	return inv
}

// Invalidate gives r a new generation, after note has recorded the cause in it. The composite resources above r get
// one too. That stops below the first one that also owns the source, since its own passes cover both.
func (inv *Invalidation) Invalidate(r *store.Record, note func(next *store.Record)) error {
	r = inv.w.ByUID(r.UID())
	next := r.Clone()
	inv.Await(r, next)
	note(next)
	cause := Cause{
		Reason: inv.reason, NewGeneration: !inv.done[r.UID()], Time: inv.changed, Lane: workerv1.Lane_LANE_BULK,
		authors: inv.authors,
	}
	inv.done[r.UID()] = true
	if err := inv.w.Update(r, next, cause); err != nil {
		return err
	}
	return inv.invalidateParent(r)
}

// invalidateParent keeps r's parent from being Ready until it has seen r's new generation.
func (inv *Invalidation) invalidateParent(r *store.Record) error {
	parent := ownership.Parent(inv.w, r)
	if !ownership.Composed(inv.w, r) || parent == nil || parent.Deleting() {
		return nil
	}
	if inv.done[parent.UID()] || slices.Contains(inv.sources, parent.UID()) {
		return nil
	}
	// A fan-out comes to the same parent once for each child. A generation each time would push the parent's own edits
	// out of its history, so one that is not older than the change is enough.
	if inv.changed == nil || parent.Ready() || parent.GetAuthorship().GetTime().AsTime().Before(inv.changed.AsTime()) {
		return inv.Invalidate(parent, func(*store.Record) {})
	}
	awaiting := &store.Record{Upstream: parent.GetUpstream().CloneVT()}
	inv.Await(parent, awaiting)
	if !parent.GetComposite().GetChildrenOutdated() || !awaiting.GetUpstream().EqualVT(parent.GetUpstream()) {
		next := parent.Clone()
		next.Upstream = awaiting.GetUpstream()
		next.Composite.ChildrenOutdated = true
		inv.w.UpdateStatus(next)
		inv.w.Tx.Wake(next.UID(), workerv1.Lane_LANE_BULK)
	}
	return inv.invalidateParent(parent)
}

// Await records in next, a copy of r, that a wait for the source must also wait for it. That does not apply to a
// resource that has never been Ready or is failing for its own reasons, nor to a definition's instance that is not
// Ready.
func (inv *Invalidation) Await(r, next *store.Record) {
	converging := !inv.isDefinition && r.GetReadyGeneration() > 0 && health.Of(r.GetResource()) != health.Failing
	if !converging && !r.Ready() && !r.GetUpstream().GetPending() {
		return
	}
	AwaitSources(next, inv.sources)
	if inv.isDefinition {
		next.Upstream.Definitions = merge.Set(next.GetUpstream().GetDefinitions(), nil, inv.sources)
	}
}

// AwaitSources records in next that changes to the resources with the given UIDs have not taken effect on it yet.
func AwaitSources(next *store.Record, uids []string) {
	if !next.GetUpstream().GetPending() {
		next.Upstream = &storev1.Upstream{Pending: true}
	}
	next.Upstream.Sources = merge.Set(next.GetUpstream().GetSources(), nil, uids)
}
