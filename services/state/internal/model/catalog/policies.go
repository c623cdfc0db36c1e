package catalog

import (
	"slices"
	"strings"
	"sync"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/services/state/internal/model/policy"
)

type policyIndex struct {
	// all is ordered by name.
	all []*policy.Policy
	// byKind caches the policies that match each *Kind.
	byKind sync.Map
}

func (c *Catalog) setPolicies(all []*policy.Policy) {
	c.policies = nil
	if len(all) > 0 {
		c.policies = &policyIndex{all: all}
	}
}

// Policies returns all policies, ordered by name. The caller must not modify the list.
func (c *Catalog) Policies() []*policy.Policy {
	if c.policies == nil {
		return nil
	}
	return c.policies.all
}

// Policy returns the policy with a name, or nil.
func (c *Catalog) Policy(name string) *policy.Policy {
	all := c.Policies()
	if i := slices.IndexFunc(all, func(p *policy.Policy) bool { return p.Name == name }); i >= 0 {
		return all[i]
	}
	return nil
}

// WithPolicies returns a copy of the catalog that has exactly these policies. One that has not changed keeps its
// compiled rules.
func (c *Catalog) WithPolicies(policies []*policy.Policy) *Catalog {
	all := slices.SortedFunc(slices.Values(policies), func(a, b *policy.Policy) int {
		return strings.Compare(a.Name, b.Name)
	})
	for i, p := range all {
		if old := c.Policy(p.Name); old != nil && old.Text == p.Text {
			all[i] = old
		}
	}
	next := *c
	next.setPolicies(all)
	return &next
}

// PoliciesFor returns the policies that match the resources of a kind in a namespace.
func (c *Catalog) PoliciesFor(kind *Kind, namespace string) (matching []*policy.Policy) {
	if c.policies == nil {
		return nil
	}
	cached, known := c.policies.byKind.Load(kind)
	if !known {
		cached = slices.DeleteFunc(slices.Clone(c.policies.all), func(p *policy.Policy) bool { return !c.Matches(p, kind) })
		c.policies.byKind.Store(kind, cached)
	}
	ofKind, _ := cached.([]*policy.Policy)
	for _, p := range ofKind {
		if p.Covers(namespace) {
			matching = append(matching, p)
		}
	}
	return matching
}

// Matches reports whether a policy is for a kind. None is for Policy itself, so that a mistake can always be undone.
func (c *Catalog) Matches(p *policy.Policy, kind *Kind) bool {
	listed := p.Spec.Match.Kinds
	if len(listed) == 0 {
		return kind.Namespaced()
	}
	return kind.Name != Policy && slices.ContainsFunc(listed, func(entry policy.Kind) bool { return c.Names(entry, kind) })
}

// Names reports whether an entry of a policy's match stands for a kind, under any of that kind's names.
func (c *Catalog) Names(entry policy.Kind, kind *Kind) bool {
	group, _ := manifest.SplitAPIVersion(entry.APIVersion)
	if entry.Kind != policy.AnyKind {
		return c.WithFullName(manifest.KindName(group, entry.Kind)) == kind
	}
	inGroup := kind.Group() == group
	for _, alias := range kind.Aliases() {
		other, _ := manifest.SplitAPIVersion(alias.GetApiVersion())
		inGroup = inGroup || other == group
	}
	return inGroup && kind.Namespaced()
}
