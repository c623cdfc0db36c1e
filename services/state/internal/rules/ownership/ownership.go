// Package ownership says which resource owns which: a parent owns its children, and a managed resource owns its
// connection secret.
//
// A resource has at most one owner, in its own namespace, and ownership never forms a cycle. It follows UIDs, so a
// new resource with a former child's name is not a child.
package ownership

import (
	"maps"
	"slices"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Composed reports whether r is the child of a composite resource, which declares it.
// Any other child was given its owner by a user.
func Composed(tx rules.Reader, r *store.Record) bool {
	return r.GetParent() != "" && tx.Kinds().OfOwner(r.GetResource()).Composite()
}

// Parent returns the resource that r is a child of, or nil.
func Parent(tx rules.Reader, r *store.Record) *store.Record {
	if r.GetParent() == "" {
		return nil
	}
	return tx.ByUID(r.GetParent())
}

// Children returns r's children, in the order of their keys. They come from the stored inventory, so a delete does
// not depend on a provider or on a template that still renders.
func Children(tx rules.Reader, r *store.Record) []*store.Record {
	inventory := r.GetComposite().GetChildren()
	if len(inventory) == 0 {
		return nil
	}
	tx.Load(store.Needs{UIDs: slices.Collect(maps.Values(inventory))})
	var children []*store.Record
	for _, k := range slices.Sorted(maps.Keys(inventory)) {
		if child := tx.ByUID(inventory[k]); child.GetParent() == r.UID() {
			children = append(children, child)
		}
	}
	return children
}

// Descendants returns every resource that r owns, directly or indirectly, each parent before its children.
func Descendants(tx rules.Reader, r *store.Record) []*store.Record {
	all := Children(tx, r)
	for i := 0; i < len(all); i++ {
		all = append(all, Children(tx, all[i])...)
	}
	return all
}

// OwnsSecret reports whether secret is the connection secret of the resource with a UID.
func OwnsSecret(uid string, secret *store.Record) bool {
	return secret.GetParent() == "" && slices.ContainsFunc(secret.Meta().GetOwnerReferences(),
		func(o *apiv1.OwnerReference) bool { return o.GetUid() == uid })
}

// ReferenceTo returns the owner references for a child or the connection secret of owner.
func ReferenceTo(owner *store.Record) []*apiv1.OwnerReference {
	o := owner.GetResource()
	return []*apiv1.OwnerReference{
		{ApiVersion: o.GetApiVersion(), Kind: o.GetKind(), Name: owner.Name(), Uid: owner.UID()},
	}
}

// Lineage returns r and its ancestors, the nearest first.
func Lineage(tx rules.Reader, r *store.Record) (all []*store.Record) {
	for ; r != nil; r = Parent(tx, r) {
		all = append(all, r)
	}
	return all
}

// LoadAncestors reads the ancestors of some records, with one round trip for each level.
func LoadAncestors(tx rules.Reader, records []*store.Record) {
	for {
		var parents []string
		for _, r := range records {
			if r.GetParent() != "" {
				parents = append(parents, r.GetParent())
			}
		}
		if len(parents) == 0 {
			return
		}
		slices.Sort(parents)
		parents = slices.Compact(parents)
		tx.Load(store.Needs{UIDs: parents})
		records = make([]*store.Record, len(parents))
		for i, uid := range parents {
			records[i] = tx.ByUID(uid)
		}
	}
}

// OwnerUIDs returns the UIDs of r and of every resource that owns it, directly or indirectly, as a child or as a
// connection secret.
func OwnerUIDs(tx rules.Reader, r *store.Record) (uids []string) {
	for _, owner := range append(Lineage(tx, r), Lineage(tx, SecretOwner(tx, r))...) {
		uids = append(uids, owner.UID())
	}
	return uids
}

// SecretOwner returns the resource whose connection secret r is, or nil. A user of r counts as a user of that
// resource.
func SecretOwner(tx rules.Reader, r *store.Record) *store.Record {
	if owners := r.Meta().GetOwnerReferences(); len(owners) > 0 && r.GetParent() == "" {
		return tx.ByUID(owners[0].GetUid())
	}
	return nil
}
