package work

import (
	"fmt"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/edit"
	"github.com/setpoint/setpoint/services/state/internal/family"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/key"
	"github.com/setpoint/setpoint/services/state/internal/kinds"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// register stores the kinds that a Provider has described, all or none.
func register(tx *store.Tx, provider *store.Record, described *workerv1.Described) error {
	meta := provider.GetResource().GetMetadata()
	if described.GetGeneration() != meta.GetGeneration() {
		return nil
	}
	s, err := status.Parse(provider.GetResource().GetStatus())
	if err != nil {
		return err
	}
	ready := status.Condition{Type: status.Ready, Status: status.True, Reason: status.Available, ObservedGeneration: meta.GetGeneration()}
	synced := status.Condition{Type: status.Synced, Status: status.True, Reason: status.ReconcileSuccess, ObservedGeneration: meta.GetGeneration()}
	problem := described.GetError()
	if problem == "" {
		if err := setKinds(tx, meta.GetName(), described, s.Get(status.Ready).ObservedGeneration != meta.GetGeneration()); err != nil {
			problem = "the provider's kinds cannot be registered: " + err.Error()
		}
	}
	if problem == "" {
		s.Version, s.Kinds = described.GetDescription().GetVersion(), nil
		for _, k := range tx.Kinds().Of(key.Of(provider.GetResource())) {
			s.Kinds = append(s.Kinds, k.Name)
		}
	} else {
		ready.Status, ready.Reason, ready.ObservedGeneration = status.False, status.Unavailable, s.Get(status.Ready).ObservedGeneration
		synced.Status, synced.Reason, synced.Message = status.False, status.ReconcileError, problem
		tx.Record(store.Event{
			Key: key.Of(provider.GetResource()), UID: meta.GetUid(),
			Type: apiv1.EventType_EVENT_TYPE_WARNING, Reason: "CannotRegisterKinds", Message: problem,
		})
	}
	s.Set(ready, tx.Now)
	s.Set(synced, tx.Now)
	next := store.Clone(provider)
	next.Resource.Status = s.String()
	tx.Put(next)
	// A provider that is back, or of another version, may make something else of its composites.
	if problem == "" && next.GetResource().GetStatus() != provider.GetResource().GetStatus() {
		tx.WakeUsers(key.Of(next.GetResource()), workerv1.Lane_LANE_EDIT)
		family.WakeInstances(tx, next)
	}
	return nil
}

// setKinds also opens the provider's streams of hints anew, if it has gained them or has moved.
func setKinds(tx *store.Tx, provider string, described *workerv1.Described, moved bool) error {
	source := key.New(kinds.Provider, "", provider)
	next, err := kinds.FromDescription(provider, described.GetDescription())
	if err != nil {
		return err
	}
	before := tx.Kinds()
	for _, k := range next {
		if other := before.Get(k.Name); other != nil && other.Source() != source {
			return fmt.Errorf("%s is already served by %s", k.Name, key.Short(other.Source()))
		}
	}
	err = tx.Try(func() error {
		tx.SetKinds(source, next...)
		return edit.CheckKinds(tx, source, before.Of(source))
	})
	if err != nil {
		return err
	}
	for _, k := range next {
		if old := before.Get(k.Name); old != nil && k.IsConfig() && (k.Record.GetWatches() != old.Record.GetWatches() || moved) {
			for _, config := range tx.OfKind(k.Name, store.Filter{}) {
				graph.WakeHints(tx, config)
			}
		}
	}
	return nil
}
