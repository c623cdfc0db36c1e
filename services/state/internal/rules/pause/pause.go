// Package pause says whether a pause or a freeze applies to a resource. A pause also applies to everything that the
// paused resource owns. Each message names the pause or the freeze, and says how to end it.
package pause

import (
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Direct reports whether r is paused by its own annotation or policies, regardless of its ancestors.
func Direct(tx rules.Reader, r *store.Record) bool {
	if r.Meta().GetAnnotations()[manifest.Paused] == "true" {
		return true
	}
	envelope, err := catalog.ParseEnvelope(r.Declared())
	return tx.KindOf(r).Managed() && err == nil && !envelope.May(catalog.Observe)
}

// Covers reports whether r is paused, or will be once the pause of an ancestor has been passed on to it. A decision
// about r that is made outside its own pass must use this, and not the flag in its record.
func Covers(tx rules.Reader, r *store.Record) bool {
	return r.GetPaused() || tx.KindOf(r).Pausable() && slices.ContainsFunc(ownership.Lineage(tx, r),
		func(owner *store.Record) bool { return owner.GetPaused() && owner.GetPausePending() })
}

// Source returns the key of the resource whose pause covers r's children, or "".
func Source(tx rules.Reader, r *store.Record) string {
	if Direct(tx, r) {
		return r.Key()
	}
	return r.GetPausedAncestor()
}

// SetCondition sets the Synced condition of a paused resource in s.
func SetCondition(tx rules.Reader, r *store.Record, s *status.Status) {
	s.Set(status.Condition{
		Type: status.Synced, Status: status.False, Reason: status.ReconcilePaused,
		Message: Message(r), ObservedGeneration: r.Generation(),
	}, tx.Now())
}

// Message says why a paused resource is paused, and how to resume it.
func Message(r *store.Record) string {
	meta := r.Meta()
	what := "it is paused"
	if r.Deleting() {
		what = "the delete waits, because the resource is paused"
	}
	if ancestor := r.GetPausedAncestor(); ancestor != "" {
		kind, namespace, name := key.Split(ancestor)
		return strings.TrimSuffix(what, "paused") + status.WithOwner + key.Short(ancestor) +
			"; to go on, run " + manifest.Command("resume", kind, namespace, name)
	}
	if meta.GetAnnotations()[manifest.Paused] != "true" {
		return what + " by its empty spec.managementPolicies; give it a policy to go on"
	}
	return what + "; to go on, run " + manifest.Command("resume", r.KindName(), meta.GetNamespace(), meta.GetName())
}
