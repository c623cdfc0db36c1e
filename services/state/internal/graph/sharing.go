package graph

import (
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Foreign reports whether r names a ProviderConfig of another namespace.
func Foreign(r *store.Record) bool {
	_, namespace, _ := key.Split(r.ConfigKey())
	return namespace != "" && namespace != r.Namespace()
}

// Unshared says why r may not use its ProviderConfig, or returns "". It words a config that
// does not exist like one that is not shared.
func Unshared(tx *store.Tx, r *store.Record) string {
	if !Foreign(r) {
		return ""
	}
	config, namespace := r.ConfigKey(), r.Namespace()
	sharing := tx.Get(config).GetSharing()
	if !slices.Contains(sharing.GetNamespaces(), namespace) && !slices.Contains(sharing.GetNamespaces(), "*") {
		return key.Located(config) + " is not shared with the namespace " + namespace + "; an admin can list that in its spec." + manifest.SharedWithField
	}
	if len(sharing.GetThrough()) == 0 {
		return ""
	}
	for Composed(tx, r) {
		if r = Parent(tx, r); slices.Contains(sharing.GetThrough(), r.KindName()) {
			return ""
		}
	}
	return key.Located(config) + " is shared only with what is made by: " + strings.Join(sharing.GetThrough(), ", ")
}

// NamedToAdopt reports whether r's external name asks to take over a thing that has it. A
// name that a parent has worked out is no person's consent, even once that parent has gone.
func NamedToAdopt(tx *store.Tx, r *store.Record) bool {
	return r.Meta().GetAnnotations()[manifest.ExternalName] != "" &&
		!r.GetLedger().GetEstablished() && !r.GetDerivedName() && !Composed(tx, r)
}
