// Package deleteorder splits a delete into batches that the server can accept in turn. It does no I/O.
//
// The server checks each batch when it gets it. The checks here find beforehand what it would refuse, and the one loss
// that it would no longer see.
package deleteorder

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Options are those of the delete.
type Options struct {
	Kinds                   []*apiv1.Kind
	Abandon, OrphanChildren bool
	// Owners has the UIDs of the resources that own any.
	Owners map[string]bool
}

// Graph has the selected resources, all that they own, and the references between them.
type Graph struct {
	options  Options
	kinds    manifest.KindIndex
	selected []*node
	// all has the selected resources, and then their other descendants.
	all   []*node
	byUID map[string]*node
}

type node struct {
	resource *apiv1.Resource
	// index is the position among the selected resources, or -1.
	index int
	// setAside says that it goes before all of Batches.
	setAside bool
	owner    *node
	children []*node
	// uses has UIDs. otherUsers has the users that are neither selected nor being deleted.
	uses       []string
	otherUsers []*apiv1.Resource
}

// New returns a graph without relations.
func New(selected []*apiv1.Resource, options Options) *Graph {
	g := &Graph{options: options, kinds: manifest.IndexKinds(options.Kinds), byUID: map[string]*node{}}
	for i, r := range selected {
		g.selected = append(g.selected, g.newNode(r, i))
	}
	return g
}

func uidOf(r *apiv1.Resource) string { return r.GetMetadata().GetUid() }

func (g *Graph) newNode(r *apiv1.Resource, index int) *node {
	n := &node{resource: r, index: index}
	g.all = append(g.all, n)
	g.byUID[uidOf(r)] = n
	return n
}

// SetAside is for selected resources that a dry run has accepted as a batch, so that no others use them. If they may go
// first as they are, it leaves them out of Batches and reports true. Their relations are then not needed.
func (g *Graph) SetAside(batch []int) bool {
	for _, index := range batch {
		n := g.selected[index]
		// A child that went before its parent would be created again.
		if g.options.Owners[uidOf(n.resource)] || len(n.resource.GetMetadata().GetOwnerReferences()) > 0 || g.keepsData(n) {
			return false
		}
	}
	for _, index := range batch {
		g.selected[index].setAside = true
	}
	return true
}

// Add records the relations of a resource, and returns those of its children whose relations must be added too. It
// ignores nil.
func (g *Graph) Add(related *apiv1.ListRelationsResponse) (unread []*apiv1.Resource) {
	n := g.byUID[uidOf(related.GetResource())]
	if n == nil {
		return nil
	}
	for _, used := range related.GetUses() {
		n.uses = append(n.uses, uidOf(used))
	}
	for _, user := range related.GetUsedBy() {
		known := g.byUID[uidOf(user)]
		if (known == nil || known.index < 0) && user.GetMetadata().GetDeletionTimestamp() == nil {
			n.otherUsers = append(n.otherUsers, user)
		}
	}
	for _, r := range related.GetOwned() {
		child := g.byUID[uidOf(r)]
		if child == nil {
			child = g.newNode(r, -1)
			unread = append(unread, r)
		}
		child.owner = n
		n.children = append(n.children, child)
	}
	return unread
}

// deletes reports whether the delete removes a resource, which may be nil.
func (g *Graph) deletes(n *node) bool {
	return n != nil && (n.index >= 0 || !g.options.Abandon && !g.options.OrphanChildren)
}

// CheckUsers returns an error if a resource would be deleted while one that uses it stays.
func (g *Graph) CheckUsers() error {
	for _, n := range g.all {
		for _, user := range n.otherUsers {
			if g.deletes(n) && !g.deletes(g.byUID[uidOf(user)]) {
				return fmt.Errorf("%s: is in use by %s; delete that first, or in the same command",
					manifest.ShortName(n.resource), manifest.ShortName(user))
			}
		}
	}
	return nil
}

// family returns a node and its descendants, parents first.
func (n *node) family() []*node {
	family := []*node{n}
	for i := 0; i < len(family); i++ {
		family = append(family, family[i].children...)
	}
	return family
}

func (n *node) root() *node {
	for n.owner != nil {
		n = n.owner
	}
	return n
}

// Batches returns the indexes of the selected resources that are not set aside, in batches of about a size. A resource
// is in no earlier batch than its users, and in the same one as its descendants if a request can take them all.
func (g *Graph) Batches(size int) (batches [][]int) {
	var batch []int
	for _, root := range slices.Backward(g.lastToFirst()) {
		for _, n := range root.family() {
			if len(batch) == limits.RequestResources {
				batches = append(batches, batch)
				batch = nil
			}
			if n.index >= 0 {
				batch = append(batch, n.index)
			}
		}
		if len(batch) >= size {
			batches = append(batches, batch)
			batch = nil
		}
	}
	if batch != nil {
		batches = append(batches, batch)
	}
	return batches
}

// lastToFirst orders the resources that have no selected owner so that each follows what its family uses.
func (g *Graph) lastToFirst() (order []*node) {
	visited := map[*node]bool{}
	var visit func(root *node)
	visit = func(root *node) {
		if visited[root] || root.setAside {
			return
		}
		visited[root] = true
		for _, n := range root.family() {
			for _, uid := range n.uses {
				if used := g.byUID[uid]; used != nil {
					visit(used.root())
				}
			}
		}
		order = append(order, root)
	}
	// Providers and definitions go last, since no reference shows that their instances need them. Before them go the
	// resources whose data is kept, since the server protects that data only while they are stored.
	clusterScoped := func(n *node) bool { return n.resource.GetMetadata().GetNamespace() == "" }
	for _, goesLate := range []func(*node) bool{clusterScoped, g.keepsData, g.deletes} {
		for _, n := range slices.Backward(g.all) {
			if goesLate(n) {
				visit(n.root())
			}
		}
	}
	return order
}

// CheckKept returns an error if a batch destroys an external resource after earlier batches have removed a resource
// whose data is to be kept. The data might be inside it, and the server would no longer know.
func (g *Graph) CheckKept(earlier [][]int, batch []int) error {
	destroyed := g.first(batch, g.destroys)
	if destroyed == nil {
		return nil
	}
	if kept := g.first(slices.Concat(earlier...), g.keepsData); kept != nil {
		return fmt.Errorf("%s: cannot be deleted in a later batch than %s, whose data is to be kept and may lie inside it; "+
			"delete the resources that keep their data in a command of their own",
			manifest.ShortName(destroyed.resource), manifest.ShortName(kept.resource))
	}
	return nil
}

// first returns the first match among some selected resources and their descendants, or nil.
func (g *Graph) first(indexes []int, matches func(*node) bool) *node {
	for _, index := range indexes {
		family := g.selected[index].family()
		if i := slices.IndexFunc(family, matches); i >= 0 {
			return family[i]
		}
	}
	return nil
}

// destroys reports whether the delete destroys n's external resource.
func (g *Graph) destroys(n *node) bool {
	managed := g.kinds.Of(n.resource).GetClass() == apiv1.KindClass_KIND_CLASS_MANAGED
	return !g.options.Abandon && g.deletes(n) && managed && !orphans(n.resource)
}

// keepsData reports whether the delete includes n, whose data must stay because of its policies or a pause.
func (g *Graph) keepsData(n *node) bool {
	return g.deletes(n) && g.kinds.Of(n.resource).GetHoldsData() &&
		(orphans(n.resource) || client.ConditionOf(n.resource, status.Synced).Reason == status.ReconcilePaused)
}

// orphans reports whether a managed resource's policies keep its external resource.
func orphans(r *apiv1.Resource) bool {
	var spec struct {
		DeletionPolicy     string   `json:"deletionPolicy"`
		ManagementPolicies []string `json:"managementPolicies"`
	}
	_ = json.Unmarshal([]byte(r.GetSpec()), &spec) // The server has checked it.
	policies := spec.ManagementPolicies
	mayDelete := policies == nil || slices.Contains(policies, "*") || slices.Contains(policies, "Delete")
	return spec.DeletionPolicy == "Orphan" || !mayDelete
}
