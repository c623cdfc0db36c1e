package binding

import (
	"fmt"
	"slices"

	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// MayWriteSecret reports whether secret is owner's connection secret, or was that of the
// same thing and may become it again.
func MayWriteSecret(tx rules.Reader, owner, secret *store.Record) bool {
	if ownership.OwnsSecret(owner.UID(), secret) {
		return true
	}
	// What a resource reads, it cannot also write.
	return secret.GetReleasedFrom() == Describe(tx, owner) && !slices.Contains(owner.ReferenceKeys(), secret.Key())
}

// Describe names the thing of a managed resource as its manifest does.
func Describe(tx rules.Reader, r *store.Record) string {
	kind := tx.KindOf(r)
	return fmt.Sprintf("%s %s %q", kind.Name, r.ConfigKey(), ExternalName(kind, r))
}
