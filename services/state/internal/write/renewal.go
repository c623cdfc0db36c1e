package write

import (
	"slices"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/health"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Renewal gives new generations to the resources that a change of another one affects, so that none of them is Ready
// until it has taken the change up. A wait for the changed resource then covers them.
type Renewal struct {
	w      *Writer
	reason string
	// sources are the UIDs of the changed resource and of all that own it.
	sources      []string
	isDefinition bool
	// renewed is by UID.
	renewed map[string]bool
}

// NewRenewal starts the renewal for a change of source. The reason is for the histories.
func (w *Writer) NewRenewal(source *store.Record, reason string) *Renewal {
	return &Renewal{
		w: w, reason: reason, sources: ownership.OwnerUIDs(w, source),
		isDefinition: source.KindName() == catalog.Definition, renewed: map[string]bool{},
	}
}

// NewValueRenewal starts the renewal for a new value in source.
func (w *Writer) NewValueRenewal(source *store.Record) *Renewal {
	return w.NewRenewal(source, "a new value in "+key.Short(source.Key()))
}

// Renew gives r a new generation, after note has recorded the cause in it. The composite resources above r get one
// too, up to the first that also owns the source, whose own passes cover both.
func (n *Renewal) Renew(r *store.Record, note func(next *store.Record)) error {
	r = n.w.ByUID(r.UID())
	next := r.Clone()
	n.Await(r, next)
	note(next)
	cause := Cause{Reason: n.reason, NewGeneration: !n.renewed[r.UID()], Lane: workerv1.Lane_LANE_BULK}
	n.renewed[r.UID()] = true
	if err := n.w.Update(r, next, cause); err != nil {
		return err
	}

	parent := ownership.Parent(n.w, r)
	if !ownership.Composed(n.w, r) || parent == nil || parent.Deleting() {
		return nil
	}
	if n.renewed[parent.UID()] || slices.Contains(n.sources, parent.UID()) {
		return nil
	}
	return n.Renew(parent, func(*store.Record) {})
}

// Await notes in next, a copy of r, that a wait for the source covers it. That does not apply to a resource that has
// never been Ready or is failing for a reason of its own, nor to a definition's instance that is not Ready.
func (n *Renewal) Await(r, next *store.Record) {
	converging := !n.isDefinition && r.GetReadyGeneration() > 0 && health.Of(r.GetResource()) != health.Failing
	if !converging && !r.Ready() && !r.GetUpstream().GetPending() {
		return
	}
	AwaitSources(next, n.sources)
	if n.isDefinition {
		next.Upstream.Definitions = merge.Set(next.GetUpstream().GetDefinitions(), nil, n.sources)
	}
}

// AwaitSources notes in next that it has yet to take up changes of the resources with some UIDs.
func AwaitSources(next *store.Record, uids []string) {
	if !next.GetUpstream().GetPending() {
		next.Upstream = &storev1.Upstream{Pending: true}
	}
	next.Upstream.Sources = merge.Set(next.GetUpstream().GetSources(), nil, uids)
}
