package write

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/rules/pause"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// SetOwner adds to an edit the owner that a user has named, or the removal of the owner. It reports false if that
// is refused.
func (e *Editor) SetOwner(index int, edit *Edit, m *admission.Manifest, owners []*apiv1.OwnerReference) bool {
	had := edit.Live.Meta().GetOwnerReferences()
	if slices.EqualFunc(had, owners, func(a, b *apiv1.OwnerReference) bool { return proto.Equal(a, b) }) {
		return true
	}
	var problem string
	switch {
	case ownership.Composed(e, edit.Live) || ownership.SecretOwner(e, edit.Live) != nil:
		problem = "is set by Setpoint alone on a resource that it has made"
	case len(owners) > 1:
		problem = "can name only one owner"
	case len(owners) == 0:
		edit.released = true
	default:
		edit.parent, problem = ownership.FindOwner(e, edit.Live, m.Namespace, owners[0])
	}
	if problem != "" {
		e.Refuse(index, m.Key, fault.Field("metadata.ownerReferences", problem))
	}
	return problem == ""
}

func (e *Editor) setParent(edit Edit, next *store.Record) {
	switch {
	case edit.released:
		clearParent(next)
		next.PausedAncestor = ""
	case edit.parent != nil:
		next.Parent, next.Meta().OwnerReferences = edit.parent.UID(), ownership.ReferenceTo(edit.parent)
		next.Needs = edit.needs
		next.PausedAncestor = ""
		if edit.Wanted.Kind.Pausable() {
			next.PausedAncestor = pause.Source(e, edit.parent)
		}
	}
}

func clearParent(next *store.Record) { next.Parent, next.Meta().OwnerReferences = "", nil }

// relink wakes and updates the resources that are affected when an edit changes a resource's references or its
// parent.
func (w *Writer) relink(old, next *store.Record) {
	if !slices.Equal(old.ReferenceKeys(), next.ReferenceKeys()) {
		w.wakeBlockedDeletes(old)
	}
	if next.GetParent() == old.GetParent() {
		return
	}
	if former := ownership.Parent(w, old); former.Deleting() {
		w.Tx.Wake(former.UID(), w.Tx.Lane())
	}
	// The inventory of a composite resource is maintained by its Syncs.
	if next.GetParent() != "" && !ownership.Composed(w, next) {
		w.addToInventory(next)
	}
}

// addToInventory lists a child on its owner, and drops the children that no longer exist from that list.
func (w *Writer) addToInventory(child *store.Record) {
	owner := ownership.Parent(w, child).Clone()
	children := map[string]string{child.Key(): child.UID()}
	for _, sibling := range ownership.Children(w, owner) {
		children[sibling.Key()] = sibling.UID()
	}
	owner.Composite = cmp.Or(owner.GetComposite(), &storev1.CompositeState{})
	owner.Composite.Children = children
	w.UpdateStatus(owner)
}

// releaseChildren leaves the children of a parent without an owner.
func (w *Writer) releaseChildren(parent *store.Record) error {
	for _, ancestor := range ownership.Lineage(w, parent) {
		if err := w.EndDropHolds(ancestor.GetComposite().GetHeldDescendants()); err != nil {
			return err
		}
	}
	for _, child := range ownership.Children(w, parent) {
		next := child.Clone()
		clearParent(next)
		if err := w.Update(child, next, Cause{}); err != nil {
			return err
		}
		if err := w.setPausedAncestor(next, ""); err != nil {
			return err
		}
	}
	return nil
}
