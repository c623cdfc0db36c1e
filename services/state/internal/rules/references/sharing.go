package references

import (
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// UsesForeignConfig reports whether r names a ProviderConfig of another namespace.
func UsesForeignConfig(r *store.Record) bool {
	_, namespace, _ := key.Split(r.ConfigKey())
	return namespace != "" && namespace != r.Namespace()
}

// SharingProblem says why r may not use its ProviderConfig, or returns "". The message is the same whether the
// config is not shared or does not exist, so it reveals nothing about another namespace.
func SharingProblem(tx rules.Reader, r *store.Record) string {
	if !UsesForeignConfig(r) {
		return ""
	}
	config := r.ConfigKey()
	namespace := r.Namespace()
	sharing := tx.Get(config).GetSharing()
	if !slices.Contains(sharing.GetNamespaces(), namespace) && !slices.Contains(sharing.GetNamespaces(), "*") {
		return key.ShortWithNamespace(config) + " is not shared with the namespace " + namespace +
			"; an admin can list that in its spec." + manifest.SharedWithField
	}
	if len(sharing.GetThrough()) == 0 {
		return ""
	}
	for ownership.Composed(tx, r) {
		r = ownership.Parent(tx, r)
		if slices.Contains(sharing.GetThrough(), r.KindName()) {
			return ""
		}
	}
	return key.ShortWithNamespace(config) + " is shared only with what is made by: " +
		strings.Join(sharing.GetThrough(), ", ")
}
