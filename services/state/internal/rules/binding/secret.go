package binding

import (
	"fmt"
	"slices"

	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// MayWriteSecret reports whether owner may write secret as its connection secret. It may if it owns the Secret, or
// if the Secret was released by an earlier resource for the same external resource.
func MayWriteSecret(tx rules.Reader, owner, secret *store.Record) bool {
	if ownership.OwnsSecret(owner.UID(), secret) {
		return true
	}
	// A resource cannot write a Secret that it also reads.
	return secret.GetReleasedFrom() == Describe(tx, owner) && !slices.Contains(owner.ReferenceKeys(), secret.Key())
}

// Describe identifies a managed resource's external resource by its kind, ProviderConfig and external name.
func Describe(tx rules.Reader, r *store.Record) string {
	kind := tx.KindOf(r)
	return fmt.Sprintf("%s %s %q", kind.Name, r.ConfigKey(), ExternalName(kind, r))
}
