package write

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/limits"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/names"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Own makes an edit give its resource the owner that a user has named, or none. It
// reports false if that is refused.
func (e *Editor) Own(index int, ed *Edit, m *admission.Manifest, owners []*apiv1.OwnerReference) bool {
	had := ed.Live.Meta().GetOwnerReferences()
	if slices.EqualFunc(had, owners, func(a, b *apiv1.OwnerReference) bool { return proto.Equal(a, b) }) {
		return true
	}
	var problem string
	switch {
	case graph.Composed(e.Tx, ed.Live) || graph.Owner(e.Tx, ed.Live) != nil:
		problem = "is set by Setpoint alone on a resource that it has made"
	case len(owners) > 1:
		problem = "can name only one owner"
	case len(owners) == 0:
		ed.released = true
	default:
		ed.parent, problem = findOwner(e.Tx, ed.Live, m, owners[0])
	}
	return problem == "" || !e.Refuse(index, m.Key, fault.Field("metadata.ownerReferences", problem))
}

func findOwner(tx *store.Tx, live *store.Record, m *admission.Manifest, ref *apiv1.OwnerReference) (owner *store.Record, problem string) {
	kind, _, problem := tx.Kinds().Exact(ref.GetApiVersion(), ref.GetKind())
	switch {
	case kind == nil:
		return nil, "needs the apiVersion, kind and name of a resource: " + problem
	case !kind.Namespaced() || !m.Kind.Namespaced():
		return nil, "an owner and what it owns must share a namespace"
	case kind.Composite():
		return nil, "cannot name a " + ref.GetKind() + ", whose children are those that its controller lists"
	case names.Problem(ref.GetName()) != "":
		return nil, fmt.Sprintf("%q is not the name of a resource", ref.GetName())
	}
	k := key.New(kind.Name, m.Namespace, ref.GetName())
	if owner = tx.Get(k); owner == nil || ref.GetUid() != "" && ref.GetUid() != owner.UID() {
		return nil, "names " + key.Short(k) + ", which does not exist with that UID; in one apply, an owner must come first"
	}
	if owner.UID() == live.GetParent() {
		return owner, ""
	}
	depth := 0
	for r := owner; r != nil; r = graph.Parent(tx, r) {
		if depth++; r.UID() == live.UID() {
			return nil, "would make the resource its own owner"
		}
	}
	switch {
	case owner.Deleting():
		return nil, "names " + key.Short(k) + ", which is being deleted"
	case depth >= limits.Generations:
		return nil, fmt.Sprintf("would put it deeper than the limit of %d levels", limits.Generations)
	case len(owner.GetFamily().GetChildren()) >= limits.Children && len(graph.Children(tx, owner)) >= limits.Children:
		return nil, "names " + owner.ShortName() + ", which has reached the limit of 1,000 children"
	default:
		return owner, ""
	}
}

// setParent puts into next, which has yet to be Put, the parent that an edit gives it.
func (e *Editor) setParent(ed Edit, next *store.Record) {
	switch meta := next.Meta(); {
	case ed.released:
		next.Parent, next.PausedAbove, meta.OwnerReferences = "", "", nil
	case ed.parent != nil:
		next.Parent, next.Needs, meta.OwnerReferences = ed.parent.UID(), ed.needs, graph.OwnerReference(ed.parent)
		if next.PausedAbove = ""; ed.Wanted.Kind.Pausable() {
			next.PausedAbove = graph.PauseSource(e.Tx, ed.parent)
		}
	}
}

// enlist adds a child that a user has given an owner to that owner's inventory, and drops
// from it those that have gone. A composite's inventory is kept by its Syncs.
func enlist(tx *store.Tx, child *store.Record) {
	owner := graph.Parent(tx, child).Clone()
	if owner.Family = cmp.Or(owner.GetFamily(), &storev1.Family{}); owner.Family.Children == nil {
		owner.Family.Children = map[string]string{}
	}
	tx.Load(store.Needs{UIDs: slices.Collect(maps.Values(owner.GetFamily().GetChildren()))})
	maps.DeleteFunc(owner.GetFamily().GetChildren(), func(_, uid string) bool { return tx.ByUID(uid).GetParent() != owner.UID() })
	owner.Family.Children[child.Key()] = child.UID()
	tx.Put(owner)
}
