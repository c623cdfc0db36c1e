package ownership

import (
	"fmt"

	"github.com/setpoint/setpoint/internal/resource/limits"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/names"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// FindOwner returns the owner that a user has named for a resource in a namespace, or says why it cannot be the owner.
// The namespace of a cluster-scoped resource is "", and live is nil for a new resource.
func FindOwner(
	tx rules.Reader, live *store.Record, namespace string, ref *apiv1.OwnerReference,
) (owner *store.Record, problem string) {
	kind, _, problem := tx.Kinds().Exact(ref.GetApiVersion(), ref.GetKind())
	switch {
	case kind == nil:
		return nil, "needs the apiVersion, kind and name of a resource: " + problem
	case !kind.Namespaced() || namespace == "":
		return nil, "an owner and what it owns must share a namespace"
	case kind.Composite():
		return nil, "cannot name a " + ref.GetKind() + ", whose children are those that its controller lists"
	case names.Problem(ref.GetName()) != "":
		return nil, fmt.Sprintf("%q is not the name of a resource", ref.GetName())
	}
	k := key.New(kind.Name, namespace, ref.GetName())
	owner = tx.Get(k)
	if owner == nil || ref.GetUid() != "" && ref.GetUid() != owner.UID() {
		return nil, "names " + key.Short(k) + ", which does not exist with that UID; in one apply, an owner must come first"
	}
	if owner.UID() == live.GetParent() {
		return owner, ""
	}
	depth := 0
	for r := owner; r != nil; r = Parent(tx, r) {
		depth++
		if r.UID() == live.UID() {
			return nil, "would make the resource its own owner"
		}
	}
	switch {
	case owner.Deleting():
		return nil, "names " + key.Short(k) + ", which is being deleted"
	case depth >= limits.Generations:
		return nil, fmt.Sprintf("would put it deeper than the limit of %d levels", limits.Generations)
	case len(owner.GetComposite().GetChildren()) >= limits.Children && len(Children(tx, owner)) >= limits.Children:
		return nil, "names " + owner.ShortName() + ", which has reached the limit of 1,000 children"
	default:
		return owner, ""
	}
}
