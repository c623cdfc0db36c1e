package graph

import (
	"fmt"
	"slices"
	"strings"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// ShowPause brings the status of next, which has yet to be Put in place of live, in
// line with whether it is paused, and asks for a pass if a pause has ended. All that it
// owns follows suit.
func ShowPause(tx *store.Tx, live, next *store.Record) error {
	if !live.GetPaused() && !next.GetPaused() {
		return nil
	}
	s, err := status.Parse(next.Status())
	if err != nil {
		return err
	}
	event := store.Event{Key: next.Key(), UID: next.UID(), Type: apiv1.EventType_EVENT_TYPE_NORMAL}
	if next.GetPaused() {
		showPaused(tx, next, &s)
		NoteUnobserved(tx, live, next, false)
		event.Reason, event.Message = "Paused", "paused by "+tx.Actor()
	} else {
		s.Remove(status.Synced)
		tx.Wake(next.UID(), workerv1.Lane_LANE_EDIT)
		event.Reason, event.Message = "Resumed", "resumed by "+tx.Actor()
	}
	if next.Resource.Status = s.String(); live.GetPaused() != next.GetPaused() {
		tx.Record(event)
	}
	for _, child := range Children(tx, next) {
		if err := SetPausedAbove(tx, child, PauseSource(tx, next)); err != nil {
			return err
		}
	}
	return nil
}

// PausedItself reports whether r would be paused if it had no owner.
func PausedItself(tx *store.Tx, r *store.Record) bool {
	if r.Meta().GetAnnotations()[manifest.Paused] == "true" {
		return true
	}
	envelope, err := catalog.ParseEnvelope(r.Declared())
	return tx.KindOf(r).Managed() && err == nil && !envelope.May(catalog.Observe)
}

// PauseSource returns the key of the resource whose pause covers r's children, or "".
func PauseSource(tx *store.Tx, r *store.Record) string {
	if PausedItself(tx, r) {
		return r.Key()
	}
	return r.GetPausedAbove()
}

// SetPausedAbove stores which ancestor's pause covers a child, if any.
func SetPausedAbove(tx *store.Tx, child *store.Record, source string) error {
	if child.GetPausedAbove() == source || !tx.KindOf(child).Pausable() {
		return nil
	}
	next := child.Clone()
	next.PausedAbove, next.Paused = source, source != "" || PausedItself(tx, child)
	err := ShowPause(tx, child, next)
	tx.Put(next)
	return err
}

func showPaused(tx *store.Tx, r *store.Record, s *status.Status) {
	s.Set(status.Condition{
		Type: status.Synced, Status: status.False, Reason: status.ReconcilePaused, Message: pauseMessage(r), ObservedGeneration: r.Generation(),
	}, tx.Now())
}

func pauseMessage(r *store.Record) string {
	what, meta := "it is paused", r.Meta()
	if r.Deleting() {
		what = "the delete waits, because the resource is paused"
	}
	if above := r.GetPausedAbove(); above != "" {
		kind, namespace, name := key.Split(above)
		return strings.TrimSuffix(what, "paused") + status.WithOwner + key.Short(above) + "; to go on, run " + manifest.Command("resume", kind, namespace, name)
	}
	if meta.GetAnnotations()[manifest.Paused] != "true" {
		return what + " by its empty spec.managementPolicies; give it a policy to go on"
	}
	return what + "; to go on, run " + manifest.Command("resume", r.KindName(), meta.GetNamespace(), meta.GetName())
}

// Covers reports whether a scope takes in a managed resource or a Pod.
func Covers(scope *apiv1.FreezeScope, r *store.Record) bool {
	if config := scope.GetProviderConfig(); config != nil {
		return key.New(config.GetKind(), config.GetNamespace(), config.GetName()) == r.ConfigKey()
	}
	return scope.GetAll() || scope.GetNamespace() == r.Namespace()
}

// Frozen says which of the freezes holds the writes of a managed resource and how
// to lift it, or returns "".
func Frozen(freezes []*apiv1.Freeze, r *store.Record) string {
	i := slices.IndexFunc(freezes, func(f *apiv1.Freeze) bool { return Covers(f.GetScope(), r) })
	if i < 0 {
		return ""
	}
	scope, reason := freezes[i].GetScope(), freezes[i].GetReason()
	what, arguments := "everything", "--all"
	if config := scope.GetProviderConfig(); config != nil {
		what, arguments = "providerconfig/"+config.GetName(), config.GetKind()+"/"+config.GetName()
		if config.GetNamespace() != manifest.DefaultNamespace {
			arguments += " -n " + config.GetNamespace()
		}
	} else if !scope.GetAll() {
		what, arguments = "the namespace "+scope.GetNamespace(), "-n "+scope.GetNamespace()
	}
	if reason != "" {
		reason = " (" + reason + ")"
	}
	return fmt.Sprintf("%s is frozen%s; to go on, run `setpoint unfreeze %s`", what, reason, arguments)
}
