// Package catalog describes the kinds of resource: the built-in ones, and those that providers and KindDefinitions
// have registered, and the policies that match them. A Catalog and its Kinds are immutable, so they are safe for
// concurrent use.
package catalog

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
)

// Catalog is the set of kinds at one moment. It is immutable.
type Catalog struct {
	byName map[string]*Kind
	// byWord indexes the names of the kinds by their singular and plural, in lower case, in the order of their ranks.
	byWord map[string][]name
	// yielding has the full names of the read-only kinds, and of the ProviderConfig kinds that only they use. They leave
	// a short name to any other kind that has it.
	yielding map[string]bool
	// followed has the full names of the kinds whose changes wake resources that do not refer to them.
	followed map[string]bool
	// selectable has the full names of the kinds that selectors choose from.
	selectable map[string]bool
	// used is nil unless it is known which kinds have resources.
	used func() (map[string]bool, error)
	// policies is nil if there are none.
	policies *policyIndex
}

// New returns a catalog that has only the built-in kinds.
func New(builtins ...Builtin) *Catalog {
	var all []*Kind
	for _, b := range builtins {
		k := newKind(&storev1.KindRecord{Kind: b.Kind})
		k.Builtin = b
		all = append(all, k)
	}
	return index(all)
}

// WithRegistered returns a catalog of c's built-in kinds and exactly these registered ones. A kind that has not
// changed keeps its compiled schema.
func (c *Catalog) WithRegistered(records []*storev1.KindRecord) *Catalog {
	registered := make([]*Kind, len(records))
	for i, record := range records {
		registered[i] = newKind(record)
	}
	return c.keepingUnchanged(c.Of(""), registered)
}

// keepingUnchanged returns a catalog of the kinds in all and in registered. Of the latter, it takes from c those that
// are the same there.
func (c *Catalog) keepingUnchanged(all, registered []*Kind) *Catalog {
	for _, k := range registered {
		if old := c.Get(k.Name); old != nil && proto.Equal(old.Record, k.Record) {
			k = old
		}
		all = append(all, k)
	}
	next := index(all)
	next.setPolicies(c.Policies())
	return next
}

func index(all []*Kind) *Catalog {
	c := &Catalog{
		byName: map[string]*Kind{}, byWord: map[string][]name{}, yielding: yieldingKinds(all),
		followed: map[string]bool{}, selectable: map[string]bool{},
	}
	for _, k := range all {
		c.byName[k.Name] = k
	}
	c.indexNames()
	for _, k := range all {
		if k.Builtin.Followed {
			c.followed[k.Name] = true
		}
		for _, related := range k.Record.GetRelated() {
			if followed := c.Listed(related); followed != nil {
				c.followed[followed.Name] = true
			}
		}
		for _, rule := range k.Record.GetSpellings().GetReferences() {
			if target := c.WithFullName(rule.GetKind()); target != nil {
				c.selectable[target.Name] = true
			}
		}
	}
	return c
}

func yieldingKinds(all []*Kind) map[string]bool {
	yielding := map[string]bool{}
	for _, k := range all {
		if k.ReadOnly() {
			yielding[k.Name], yielding[k.Config()] = true, true
		}
	}
	for _, k := range all {
		if k.Managed() && !k.ReadOnly() {
			delete(yielding, k.Config())
		}
	}
	return yielding
}

// Get returns the kind with exactly that full name, or nil.
func (c *Catalog) Get(name string) *Kind { return c.byName[name] }

// OfOwner returns the kind of the owner of r, which must have one.
func (c *Catalog) OfOwner(r *apiv1.Resource) *Kind {
	owner := r.GetMetadata().GetOwnerReferences()[0]
	return c.Get(key.KindOf(&apiv1.Resource{ApiVersion: owner.GetApiVersion(), Kind: owner.GetKind()}))
}

// All returns every kind, ordered by Name.
func (c *Catalog) All() []*Kind {
	return slices.SortedFunc(maps.Values(c.byName), func(a, b *Kind) int { return strings.Compare(a.Name, b.Name) })
}

// Of returns the kinds whose Source is source.
func (c *Catalog) Of(source string) []*Kind {
	return slices.DeleteFunc(c.All(), func(k *Kind) bool { return k.Source() != source })
}

// With returns a copy of the catalog in which the kinds of a Source are replaced by registered.
func (c *Catalog) With(source string, registered ...*Kind) *Catalog {
	others := slices.DeleteFunc(c.All(), func(k *Kind) bool { return k.Source() == source })
	return c.keepingUnchanged(others, registered)
}

// WithDescendants returns a kind and every kind that its resources may have as descendants.
func (c *Catalog) WithDescendants(kind *Kind) []*Kind {
	all := []*Kind{kind}
	for i := 0; i < len(all); i++ {
		for _, listed := range all[i].Record.GetChildren() {
			if child := c.Listed(listed); child != nil && !slices.Contains(all, child) {
				all = append(all, child)
			}
		}
	}
	return all
}

// Followed reports whether a change to a resource of a kind may wake resources that do not refer to it.
func (c *Catalog) Followed(name string) bool { return c.followed[name] }

// Selectable reports whether a selector of some kind may choose resources of a kind.
func (c *Catalog) Selectable(name string) bool { return c.selectable[name] }
