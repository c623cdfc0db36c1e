package graph

import (
	"maps"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Composed reports whether r is the child of a composite resource, which declares it.
// Any other child was given its owner by a user.
func Composed(tx *store.Tx, r *store.Record) bool {
	return r.GetParent() != "" && tx.Kinds().OfOwner(r.GetResource()).Composite()
}

// Parent returns the resource that r is a child of, or nil.
func Parent(tx *store.Tx, r *store.Record) *store.Record {
	if r.GetParent() == "" {
		return nil
	}
	return tx.ByUID(r.GetParent())
}

// Children returns r's children, in the order of their keys. They come from what is
// stored, so no delete depends on a provider or on a template that still renders.
func Children(tx *store.Tx, r *store.Record) []*store.Record {
	inventory := r.GetFamily().GetChildren()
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

// Descendants returns all that r owns, directly or not, each parent before its children.
func Descendants(tx *store.Tx, r *store.Record) []*store.Record {
	all := Children(tx, r)
	for i := 0; i < len(all); i++ {
		all = append(all, Children(tx, all[i])...)
	}
	return all
}

// dismissChildren deletes or releases the children of a parent whose own delete
// nothing else holds up. The parent's consent to destroy is theirs too.
func dismissChildren(tx *store.Tx, parent *store.Record) error {
	if parent.GetFamily().GetOrphanChildren() {
		return ReleaseChildren(tx, parent)
	}
	var marked []*store.Record
	for _, child := range Children(tx, parent) {
		next, err := MarkChild(tx, child, parent)
		if err != nil {
			return err
		}
		if next != child {
			marked = append(marked, next)
		}
	}
	return Carry(tx, marked)
}

// MarkChild accepts the delete of a child, for the cause of its parent's.
func MarkChild(tx *store.Tx, child, parent *store.Record) (*store.Record, error) {
	cause := consent.ToChild(consent.Deletion(parent), parent.Key())
	return Mark(tx, child, cause, "delete of "+parent.ShortName())
}

// ReleaseChildren leaves the children of a parent without an owner.
func ReleaseChildren(tx *store.Tx, parent *store.Record) error {
	for _, above := range Lineage(tx, parent) {
		if err := EndDrops(tx, above.GetFamily().GetAwaited()); err != nil {
			return err
		}
	}
	for _, child := range Children(tx, parent) {
		next := child.Clone()
		next.Parent, next.Resource.Metadata.OwnerReferences = "", nil
		tx.Put(next)
		if err := SetPausedAbove(tx, next, ""); err != nil {
			return err
		}
	}
	return nil
}

// awaitedChildren says which children the delete of a parent waits for and why, or
// returns "". It passes over those that only wait for their siblings.
func awaitedChildren(tx *store.Tx, parent *store.Record) string {
	children, needed := Children(tx, parent), map[string]bool{}
	for _, child := range children {
		for _, k := range child.ReferenceKeys() {
			needed[k] = true
		}
	}
	first := slices.DeleteFunc(slices.Clone(children), func(child *store.Record) bool {
		return slices.ContainsFunc(usedKeys(child), func(k string) bool { return needed[k] })
	})
	if len(first) == 0 {
		if first = children; len(first) == 0 {
			return ""
		}
	}
	var why string
	for _, child := range first {
		s, _ := status.Parse(child.Status()) // What cannot be read explains nothing.
		if failing := s.Get(status.Synced).Reason == status.ReconcileError; s.Trouble() != "" && (why == "" || failing) {
			if why = "; " + key.Short(child.Key()) + ": " + s.Trouble(); failing {
				break
			}
		}
	}
	return "waiting for its children to go: " + Name(parent, first) + why
}
