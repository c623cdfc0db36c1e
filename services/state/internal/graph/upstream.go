package graph

import (
	"slices"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/health"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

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
	return &Renewal{
		tx: tx, why: why, sources: Owners(tx, source), isDefinition: tx.KindOf(source).Name == catalog.Definition, renewed: map[string]bool{},
	}
}

// Owners returns the UIDs of r and of all that own it, as a child or as a connection secret.
func Owners(tx *store.Tx, r *store.Record) (uids []string) {
	for _, owner := range append(Lineage(tx, r), Lineage(tx, Owner(tx, r))...) {
		uids = append(uids, owner.UID())
	}
	return uids
}

// NewValue starts the renewal for a new value in source.
func NewValue(tx *store.Tx, source *store.Record) *Renewal {
	return NewRenewal(tx, source, "a new value in "+key.Short(source.Key()))
}

// Renew gives r a new generation, lets note add to it, and stores it. The composite resources above r
// get one too, up to the first that also owns the source, since that one's own passes cover both.
func (n *Renewal) Renew(r *store.Record, note func(next *store.Record)) error {
	next := r.Clone()
	if !n.renewed[r.UID()] {
		n.renewed[r.UID()] = true
		n.tx.Renew(next, n.why)
	}
	n.Await(r, next)
	note(next)
	if err := ShowPause(n.tx, r, next); err != nil {
		return err
	}
	n.tx.Put(next)
	n.tx.Wake(next.UID(), workerv1.Lane_LANE_BULK)

	parent := Parent(n.tx, r)
	if !Composed(n.tx, r) || parent == nil || parent.Deleting() {
		return nil
	}
	if uid := parent.UID(); n.renewed[uid] || slices.Contains(n.sources, uid) {
		return nil
	}
	return n.Renew(parent, func(*store.Record) {})
}

// Await notes the source in next, which is to take the place of r. A resource that has never been Ready, or is
// failing for a reason of its own, holds up no wait for the source. Nor does an instance that is not Ready.
func (n *Renewal) Await(r, next *store.Record) {
	underWay := !n.isDefinition && r.GetReadyGeneration() > 0 && health.Of(r.GetResource()) != health.Failing
	if !underWay && !r.Ready() && !r.GetUpstream().GetPending() {
		return
	}
	AwaitSources(next, n.sources)
	if n.isDefinition {
		next.Upstream.Definitions = merge.Set(next.GetUpstream().GetDefinitions(), nil, n.sources)
	}
}

// AwaitSources notes in r, which has yet to be Put, that it is to take up changes of the resources with some UIDs.
func AwaitSources(r *store.Record, uids []string) {
	if !r.GetUpstream().GetPending() {
		r.Upstream = &storev1.Upstream{Pending: true}
	}
	r.Upstream.Sources = merge.Set(r.GetUpstream().GetSources(), nil, uids)
}
