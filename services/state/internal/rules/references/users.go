// Package references says which resources use which. It finds the users that must be deleted before a resource, the
// references that form a cycle, and the uses of another namespace's resource that is not shared.
package references

import (
	"slices"
	"strings"

	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// DeletesBlockedBy returns the resources whose accepted deletes a reference to the key k would block.
func DeletesBlockedBy(tx rules.Reader, k string) []*store.Record {
	used := tx.Get(k)
	candidates := []*store.Record{used, ownership.SecretOwner(tx, used)}
	return slices.DeleteFunc(candidates, func(r *store.Record) bool { return !r.Deleting() })
}

// namedUsers is how many users a message names.
const namedUsers = 8

// UsersToName is how many users a caller should look up for ListNames. The extra one shows that there are more.
const UsersToName = namedUsers + 1

// SecretKey returns the key of a Secret that r names. It is in r's namespace, unless the name is NAMESPACE/NAME.
func SecretKey(r *store.Record, name string) string { return secretKey(r.Namespace(), name) }

func secretKey(namespace, name string) string {
	if other, rest, qualified := strings.Cut(name, "/"); qualified {
		namespace, name = other, rest
	}
	return key.New(catalog.Secret, namespace, name)
}

// Users returns, by the UID of each record, the resources that must be deleted before it: those that refer to it or
// to its connection secret, and those of the kinds that it has registered.
func Users(tx rules.Reader, records []*store.Record, filter store.Filter) map[string][]*store.Record {
	var keys []string
	for _, r := range records {
		keys = append(keys, KeysInUse(r)...)
	}
	byKey := tx.Users(keys, filter)
	users := map[string][]*store.Record{}
	for _, r := range records {
		uid := r.UID()
		for _, k := range KeysInUse(r) {
			users[uid] = append(users[uid], byKey[k]...)
		}
		if RegistersKinds(r) {
			for _, kind := range tx.Kinds().Of(r.Key()) {
				users[uid] = append(users[uid], tx.OfKind(kind.Name, filter)...)
			}
		}
		users[uid] = slices.DeleteFunc(users[uid], func(user *store.Record) bool { return user.UID() == uid })
	}
	return users
}

// RegistersKinds reports whether r is a Provider or a KindDefinition.
func RegistersKinds(r *store.Record) bool {
	kind := r.KindName()
	return kind == catalog.Provider || kind == catalog.Definition
}

// KeysInUse returns the keys through which other resources can use r: its own, and that of its connection secret.
func KeysInUse(r *store.Record) []string {
	keys := []string{r.Key()}
	if name := r.GetConnectionSecret(); name != "" {
		keys = append(keys, SecretKey(r, name))
	}
	return keys
}

// ListNames lists the users of r for a message.
func ListNames(r *store.Record, users []*store.Record) string {
	spell := key.Short
	if r.Namespace() == "" {
		spell = key.ShortWithNamespace
	}
	var names []string
	for _, user := range users {
		names = append(names, spell(user.Key()))
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if len(names) > namedUsers {
		return strings.Join(names[:namedUsers], ", ") + " and more"
	}
	return strings.Join(names, ", ")
}

// ListVisibleNames is like ListNames, but does not name the resources of other namespaces, which a reader of r may
// not be allowed to see.
func ListVisibleNames(r *store.Record, others []*store.Record) string {
	own := slices.DeleteFunc(slices.Clone(others), func(other *store.Record) bool {
		return other.Namespace() != r.Namespace()
	})
	switch {
	case len(own) == len(others):
		return ListNames(r, own)
	case len(own) == 0:
		return "a resource of another namespace"
	default:
		return ListNames(r, own) + " and a resource of another namespace"
	}
}

// NameUsers lists the users of r for someone who may change r. Only an admin may change what other namespaces can use
// in other ways, but any editor may change a Secret or share the values of a managed resource.
func NameUsers(tx rules.Reader, r *store.Record, users []*store.Record) string {
	if kind := tx.KindOf(r); kind.Managed() || kind.Name == catalog.Secret {
		return ListVisibleNames(r, users)
	}
	return ListNames(r, users)
}
