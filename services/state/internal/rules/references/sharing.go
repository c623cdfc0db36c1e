package references

import (
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// IsForeign reports whether the key k is of a resource in another namespace than r's.
func IsForeign(r *store.Record, k string) bool {
	_, namespace, _ := key.Split(k)
	return namespace != "" && r.Namespace() != "" && namespace != r.Namespace()
}

// ForeignSecrets returns the keys of the Secrets outside a namespace among a resource's references and its connection
// secret, whose name may be "".
func ForeignSecrets(namespace string, all []*storev1.Reference, connectionSecret string) (keys []string) {
	add := func(k string) {
		if kind, other, _ := key.Split(k); kind == catalog.Secret && other != namespace {
			keys = append(keys, k)
		}
	}
	for _, ref := range all {
		add(ref.GetKey())
	}
	add(secretKey(namespace, connectionSecret))
	return keys
}

// SharingProblem returns the first of r's references to a resource that is not shared with it, and says so. It returns
// "" if there is none.
func SharingProblem(tx rules.Reader, r *store.Record) (k, problem string) {
	for _, ref := range r.GetReferences() {
		problem := Unshared(tx, r, ref.GetKey())
		if problem != "" && ref.Unchosen() {
			problem = whyUnchosen(tx, r, ref)
		}
		if problem != "" {
			return ref.GetKey(), problem
		}
	}
	return "", ""
}

// whyUnchosen says why a selector for another namespace has no choice. It names only what is shared with r.
func whyUnchosen(tx rules.Reader, r *store.Record, ref *storev1.Reference) string {
	if _, problem, none := NewMatcher(tx).Choice(r, ref); !none && problem != "" {
		return problem
	}
	_, other, _ := key.Split(ref.GetKey())
	return "the selector for " + describe(ref) + " matches nothing that the namespace " + other + " shares with " +
		r.Namespace() + "; the owner can list that in its spec." + manifest.SharedWithField
}

// Unshared says why r may not use the resource with the key k, or returns "". The message is the same whether that
// resource is not shared or does not exist, so it reveals nothing about another namespace.
func Unshared(tx rules.Reader, r *store.Record, k string) string {
	if !IsForeign(r, k) {
		return ""
	}
	// A Secret cannot be shared. Whoever edits r must have access to it instead. A cluster-scoped ProviderConfig belongs
	// to no one else, and may be applied later.
	kind, other, _ := key.Split(k)
	if kind == catalog.Secret || other == catalog.ClusterNamespace && k == r.ConfigKey() && tx.Get(k) == nil {
		return ""
	}
	namespace := r.Namespace()
	sharing := tx.Get(k).GetSharing()
	if !slices.Contains(sharing.GetNamespaces(), namespace) && !slices.Contains(sharing.GetNamespaces(), "*") {
		who := "its owner"
		if k == r.ConfigKey() {
			who = "an admin"
		}
		return key.ShortWithNamespace(k) + " is not shared with the namespace " + namespace +
			"; " + who + " can list that in its spec." + manifest.SharedWithField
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
	return key.ShortWithNamespace(k) + " is shared only with what is made by: " +
		strings.Join(sharing.GetThrough(), ", ")
}
