package inputs

import (
	"bytes"
	"maps"
	"slices"

	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/seal"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Propagate gives a new generation to each resource that has converged on other values than its
// references give now that the changed resources are as they are.
func Propagate(tx *store.Tx, k *seal.Ring, changed []*store.Record) error {
	var keys []string
	for _, r := range changed {
		// Nothing converges on the values of a resource that has never been Ready, so a create costs no lookup.
		stored := tx.Stored(r.Key())
		wasReady := stored.GetReadyGeneration() > 0 || tx.KindOf(r).IsConfig() && stored.Generation() != r.Generation()
		if wasReady && !r.Deleting() {
			keys = append(keys, r.Key())
		}
	}
	users := tx.Users(keys, store.Filter{Live: true})
	all := slices.Concat(slices.Collect(maps.Values(users))...)
	if len(all) == 0 {
		return nil
	}
	in := New(tx, k, all)
	for _, source := range slices.DeleteFunc(keys, func(k string) bool { return len(users[k]) == 0 }) {
		renewal := graph.NewValue(tx, tx.Get(source))
		for _, user := range users[source] {
			if err := in.propagate(renewal, source, tx.ByUID(user.UID())); err != nil {
				return err
			}
		}
	}
	return nil
}

// Recheck is Propagate for one resource that has just converged, while its references may have changed.
func Recheck(tx *store.Tx, k *seal.Ring, r *store.Record) error {
	var latest *store.Record
	for _, ref := range r.GetReferences() {
		used := tx.Get(ref.GetKey())
		if used == nil || len(consent.FieldsFrom(r, ref.GetKey())) == 0 {
			continue
		}
		if latest == nil || used.GetAuthorship().GetTime().AsTime().After(latest.GetAuthorship().GetTime().AsTime()) {
			latest = used
		}
	}
	if latest == nil {
		return nil
	}
	return New(tx, k, []*store.Record{r}).propagate(graph.NewValue(tx, latest), latest.Key(), r)
}

func (in *Gatherer) propagate(renewal *graph.Renewal, source string, user *store.Record) error {
	fields := consent.FieldsFrom(user, source)
	if len(fields) == 0 || !in.tx.KindOf(user).Managed() {
		return nil
	}
	if user.GetLedger().GetConvergedGeneration() < user.Generation() {
		// It needs no new generation: a pass that converges on the old value is checked again.
		if was := in.tx.Stored(source); user.GetReadyGeneration() > 0 && was != nil && len(consent.Affected(in.tx.Get, user, was)) > 0 {
			next := user.Clone()
			renewal.Await(user, next)
			in.tx.Put(next)
		}
		return nil
	}
	envelope, err := catalog.ParseEnvelope(user.Declared())
	if err != nil {
		return err
	}
	// A value that cannot be read is the user's problem, which its own pass reports.
	if now, _, err := in.fill(user, envelope.ForProvider); err != nil || bytes.Equal(now.referenced, user.GetLedger().GetConvergedReferenced()) {
		return nil //nolint:nilerr // As above.
	}
	return renewal.Renew(user, func(next *store.Record) {
		consent.NoteFields(next, fields, consent.ToChild(consent.Latest(in.tx.Get(source)), source))
	})
}
