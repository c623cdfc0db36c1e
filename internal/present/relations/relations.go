// Package relations defines which related resources a walk from a resource visits.
package relations

import apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"

// Relation is what a resource is to a neighbour.
type Relation string

// The relations.
const (
	OwnedBy  Relation = "owned by"
	Needs    Relation = "needs"
	Owns     Relation = "owns"
	NeededBy Relation = "needed by"
)

// Link leads to a Resource, or to one that is Missing.
type Link struct {
	Relation Relation
	Resource *apiv1.Resource
	Missing  *apiv1.ResourceRef
}

// More reports whether the link stands for neighbours that the server has left out.
func (l Link) More() bool { return l.Resource == nil && l.Missing == nil }

// Direction selects the links that a walk follows. A walk never changes direction, because through a
// ProviderConfig every resource is related to every other.
type Direction func(*apiv1.ListRelationsResponse) []Link

// Upstream leads to a resource's owner and to what it needs.
func Upstream(r *apiv1.ListRelationsResponse) []Link {
	var all []Link
	if r.GetOwner() != nil {
		all = links(OwnedBy, r.GetOwner())
	}
	all = append(all, links(Needs, r.GetUses()...)...)
	for _, ref := range r.GetMissing() {
		all = append(all, Link{Relation: Needs, Missing: ref})
	}
	return all
}

// Downstream leads to what a resource owns and to what needs it.
func Downstream(r *apiv1.ListRelationsResponse) []Link {
	all := append(links(Owns, r.GetOwned()...), links(NeededBy, r.GetUsedBy()...)...)
	if r.GetMoreUsers() {
		all = append(all, Link{Relation: NeededBy})
	}
	return all
}

func links(relation Relation, resources ...*apiv1.Resource) []Link {
	all := make([]Link, len(resources))
	for i, r := range resources {
		all[i] = Link{Relation: relation, Resource: r}
	}
	return all
}
