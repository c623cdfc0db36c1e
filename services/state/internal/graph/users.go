// Package graph keeps the rules that span resources: who uses whom, in what order
// they go, who owns a thing, and what a changed Secret sets off.
package graph

import (
	"slices"
	"strings"

	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// namedUsers is how many users a message names.
const namedUsers = 8

// UsersToName is how many users to look up for Name.
const UsersToName = namedUsers + 1

// SecretKey returns the key of a Secret in r's namespace.
func SecretKey(r *store.Record, name string) string {
	return key.New(catalog.Secret, r.Namespace(), name)
}

// Owner returns the resource whose connection secret r is, or nil. To use r is to
// use that resource.
func Owner(tx *store.Tx, r *store.Record) *store.Record {
	if owners := r.Meta().GetOwnerReferences(); len(owners) > 0 && r.GetParent() == "" {
		return tx.ByUID(owners[0].GetUid())
	}
	return nil
}

// Users returns, by UID, what must go before each of the records: whatever refers
// to it or to its connection secret, and the resources of the kinds that it has registered.
func Users(tx *store.Tx, records []*store.Record, filter store.Filter) map[string][]*store.Record {
	var keys []string
	for _, r := range records {
		keys = append(keys, usedKeys(r)...)
	}
	byKey := tx.Users(keys, filter)
	users := map[string][]*store.Record{}
	for _, r := range records {
		uid := r.UID()
		for _, k := range usedKeys(r) {
			users[uid] = append(users[uid], byKey[k]...)
		}
		if registers(r) {
			for _, kind := range tx.Kinds().Of(r.Key()) {
				users[uid] = append(users[uid], tx.OfKind(kind.Name, filter)...)
			}
		}
		users[uid] = slices.DeleteFunc(users[uid], func(user *store.Record) bool { return user.UID() == uid })
	}
	return users
}

func registers(r *store.Record) bool {
	kind := r.KindName()
	return kind == catalog.Provider || kind == catalog.Definition
}

func usedKeys(r *store.Record) []string {
	keys := []string{r.Key()}
	if name := r.GetConnectionSecret(); name != "" {
		keys = append(keys, SecretKey(r, name))
	}
	return keys
}

// Name lists the users of r for a message.
func Name(r *store.Record, users []*store.Record) string {
	spell := key.Short
	if r.Namespace() == "" {
		spell = key.Located
	}
	var names []string
	for _, user := range users {
		names = append(names, spell(user.Key()))
	}
	slices.Sort(names)
	if names = slices.Compact(names); len(names) > namedUsers {
		return strings.Join(names[:namedUsers], ", ") + " and more"
	}
	return strings.Join(names, ", ")
}

// CycleFinder looks for references that lead back to where they started. It
// visits each resource once, however often it is asked.
type CycleFinder struct {
	tx      *store.Tx
	onPath  map[string]bool
	visited map[string]bool
}

// NewCycleFinder returns a finder over the resources as they are in tx now.
func NewCycleFinder(tx *store.Tx) *CycleFinder {
	return &CycleFinder{tx: tx, onPath: map[string]bool{}, visited: map[string]bool{}}
}

// From returns a path from a key that ends in a cycle, or "".
func (f *CycleFinder) From(start string) string {
	path := f.walk(start)
	slices.Reverse(path)
	return strings.Join(path, " → ")
}

func (f *CycleFinder) walk(k string) []string {
	if f.onPath[k] {
		return []string{key.Short(k)}
	}
	if f.visited[k] {
		return nil
	}
	f.visited[k], f.onPath[k] = true, true
	defer delete(f.onPath, k)
	r := f.tx.Get(k)
	next := r.ReferenceKeys()
	// A child may use an owner that does not wait for it to be Ready.
	if parent := Parent(f.tx, r); parent != nil && !Composed(f.tx, r) {
		next = slices.DeleteFunc(next, func(k string) bool { return k == parent.Key() })
	}
	if owner := Owner(f.tx, r); owner != nil {
		next = append(next, owner.Key())
	}
	// What uses a parent goes before its children do.
	for _, child := range Children(f.tx, r) {
		next = append(next, child.Key())
	}
	for _, n := range next {
		if path := f.walk(n); path != nil {
			return append(path, key.Short(k))
		}
	}
	return nil
}
