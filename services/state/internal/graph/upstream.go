package graph

import (
	"slices"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/status"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/key"
	"github.com/setpoint/setpoint/services/state/internal/kinds"
	"github.com/setpoint/setpoint/services/state/internal/merge"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Live reports whether a resource is Ready at its generation.
func Live(r *store.Record) bool {
	s, _ := status.ParseOpen(r.GetResource().GetStatus()) // What cannot be read is not Ready.
	ready := s.Get(status.Ready)
	return ready.Status == status.True && ready.ObservedGeneration >= store.GenerationOf(r)
}

// Renewal gives new generations to the resources that a change of another one reaches, so that none
// of them is Ready until it has taken the change up. A wait for that other resource covers them.
type Renewal struct {
	tx  *store.Tx
	why string
	// sources are the UIDs of the changed resource and of all that own it.
	sources      []string
	isDefinition bool
	// renewed is by UID.
	renewed map[string]bool
}

// NewRenewal starts the renewal for a change of source. Why is for the histories.
func NewRenewal(tx *store.Tx, source *store.Record, why string) *Renewal {
	n := &Renewal{tx: tx, why: why, isDefinition: Kind(tx, source).Name == kinds.Definition, renewed: map[string]bool{}}
	owners := Lineage(tx, source)
	if writer := Owner(tx, source); writer != nil {
		owners = append(owners, Lineage(tx, writer)...)
	}
	for _, r := range owners {
		n.sources = append(n.sources, store.UID(r))
	}
	return n
}

// NewValue starts the renewal for a new value in source.
func NewValue(tx *store.Tx, source *store.Record) *Renewal {
	return NewRenewal(tx, source, "a new value in "+key.Short(key.Of(source.GetResource())))
}

// Renew gives r a new generation, lets note add to it, and stores it. The composite resources above r
// get one too, up to the first that also owns the source, since that one's own passes cover both.
func (n *Renewal) Renew(r *store.Record, note func(next *store.Record)) error {
	next := store.Clone(r)
	if !n.renewed[store.UID(r)] {
		n.renewed[store.UID(r)] = true
		n.tx.Renew(next, n.why)
	}
	n.Await(r, next)
	note(next)
	if err := ShowPause(n.tx, r, next); err != nil {
		return err
	}
	n.tx.Put(next)
	n.tx.Wake(store.UID(next), workerv1.Lane_LANE_BULK)

	parent := Parent(n.tx, r)
	if !Composed(n.tx, r) || parent == nil || store.Deleting(parent) {
		return nil
	}
	if uid := store.UID(parent); n.renewed[uid] || slices.Contains(n.sources, uid) {
		return nil
	}
	return n.Renew(parent, func(*store.Record) {})
}

// Await notes the source in next, which is to take the place of r. A resource that was not
// Ready for a reason of its own holds up no wait for the source.
func (n *Renewal) Await(r, next *store.Record) {
	upstream := r.GetUpstream().CloneVT()
	if !upstream.GetPending() {
		if !Live(r) {
			return
		}
		upstream = &storev1.Upstream{Pending: true}
	}
	upstream.Sources = merge.Set(upstream.GetSources(), nil, n.sources)
	if n.isDefinition {
		upstream.Definitions = merge.Set(upstream.GetDefinitions(), nil, n.sources)
	}
	next.Upstream = upstream
}
