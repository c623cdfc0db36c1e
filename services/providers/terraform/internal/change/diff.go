package change

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// Diff is a plugin's plan, expressed as Setpoint's differences.
type Diff struct {
	// Differences are the reasons to write, and Consequences what else would then change.
	Differences, Consequences []*providerv1.Difference
}

// Replaces reports whether any of the differences requires a replacement.
func (r Diff) Replaces() bool {
	return slices.ContainsFunc(r.Differences, (*providerv1.Difference).GetRequiresReplace)
}

// Compare divides the changes in the plan of an update into differences and consequences. If there is any difference,
// every change that requires a replacement counts as one too.
func (want *Desired) Compare(plan *plugin.Plan) (r Diff) {
	var own, rest []*providerv1.Difference
	for _, m := range want.Root.Members {
		for _, d := range Changes(want.Root, m, plan) {
			switch {
			case want.Ignored.Covers(d.GetPath()):
				rest = append(rest, d)
			case want.Manages(m) && (!d.GetUnknown() || !plan.Config.GetAttr(m.Name).IsKnown()):
				r.Differences = append(r.Differences, d)
			case !m.Settable() && (!d.GetUnknown() || d.GetRequiresReplace()):
				// The plugin wants a change that the spec did not ask for, such as the renewal of a certificate.
				own = append(own, d)
			default:
				// This is a value that will be recomputed, or a default that an import has left unset.
				rest = append(rest, d)
			}
		}
	}
	if len(r.Differences) == 0 {
		r.Differences = own
		own = nil
	}
	if len(r.Differences) == 0 {
		return r
	}
	for _, d := range slices.Concat(own, rest) {
		if d.GetRequiresReplace() {
			r.Differences = append(r.Differences, d)
		} else {
			r.Consequences = append(r.Consequences, d)
		}
	}
	// A change between null and empty is no reason to write, but is one that Terraform would show.
	strict := &plugin.Plan{Prior: plan.Prior, Planned: plan.Planned}
	r.Consequences = append(r.Consequences,
		OtherChanges(want.Root, strict, slices.Concat(r.Differences, r.Consequences))...)
	return r
}

// ReplacementPath returns a path whose change in a plan requires a replacement, or "".
func (want *Desired) ReplacementPath(plan *plugin.Plan) string {
	changes := OtherChanges(want.Root, plan, nil)
	if i := slices.IndexFunc(changes, (*providerv1.Difference).GetRequiresReplace); i >= 0 {
		return changes[i].GetPath()
	}
	return ""
}

// OtherChanges returns the changes of a plan in the attributes that have none of the differences.
func OtherChanges(
	root *tfschema.Node, plan *plugin.Plan, differences []*providerv1.Difference,
) (changes []*providerv1.Difference) {
	for _, m := range root.Members {
		path := fieldpath.Key("", m.Field)
		inMember := func(d *providerv1.Difference) bool { return fieldpath.Within(d.GetPath(), path) }
		if !slices.ContainsFunc(differences, inMember) {
			changes = append(changes, Changes(root, m, plan)...)
		}
	}
	return changes
}

// Changes returns what a plan does to one top-level member.
func Changes(root *tfschema.Node, m *tfschema.Member, plan *plugin.Plan) []*providerv1.Difference {
	c := comparison{legacy: plan.Legacy}
	c.compare(m.Node, m.Hidden(), fieldpath.Key("", m.Field), tfschema.Get(plan.Prior, m), tfschema.Get(plan.Planned, m))
	if len(c.found) == 0 {
		return nil
	}
	for _, place := range plan.RequiresReplace {
		was, err1 := place.Apply(plan.Prior)
		next, err2 := place.Apply(plan.Planned)
		if err1 == nil && err2 == nil && same(was, next, plan.Legacy) {
			continue
		}
		path := root.ManifestPath(place)
		for _, d := range c.found {
			if path != "" && (fieldpath.Within(d.GetPath(), path) || fieldpath.Within(path, d.GetPath())) {
				d.RequiresReplace = true
			}
		}
	}
	return c.found
}

// same reports whether two values are known to be equal.
func same(a, b cty.Value, legacy bool) bool {
	if legacy && empty(a) && empty(b) {
		return true
	}
	return a.IsWhollyKnown() && b.IsWhollyKnown() && a.Equals(b).True()
}

func empty(v cty.Value) bool {
	if !tfschema.HasValue(v) {
		return v.IsNull()
	}
	return v.Type().IsCollectionType() && v.LengthInt() == 0 || v.RawEquals(cty.StringVal(""))
}

type comparison struct {
	legacy bool
	found  []*providerv1.Difference
}

func (c *comparison) compare(n *tfschema.Node, secret bool, path string, was, next cty.Value) {
	if same(was, next, c.legacy) {
		return
	}
	before := len(c.found)
	if !secret && next.IsKnown() && c.descend(n, path, was, next) && (len(c.found) > before || c.legacy) {
		return
	}
	d := &providerv1.Difference{Path: path, Unknown: !next.IsKnown()}
	// If only secrets within the values differ, the shown values would be equal and are left out.
	if observed, desired := jsondoc.Text(n.Show(was)), jsondoc.Text(n.Show(next)); !secret && observed != desired {
		d.Observed, d.Desired = observed, desired
	}
	c.found = append(c.found, d)
}

// descend compares the parts of two values, and reports whether they have parts that can be paired.
func (c *comparison) descend(n *tfschema.Node, path string, was, next cty.Value) bool {
	switch {
	case n.Type.IsObjectType() && !was.IsNull() && !next.IsNull():
		for _, m := range n.Members {
			c.compare(m.Node, m.Hidden(), fieldpath.Key(path, m.Field), was.GetAttr(m.Name), next.GetAttr(m.Name))
		}
	case n.Element != nil && n.Type.IsMapType():
		old, fresh := entries(was), entries(next)
		both := maps.Clone(old)
		maps.Copy(both, fresh)
		for _, key := range slices.Sorted(maps.Keys(both)) {
			// Even the legacy SDK distinguishes a key with an empty value from a missing key.
			strict := comparison{legacy: c.legacy && n.Element.Structured}
			strict.compare(n.Element, false, fieldpath.Key(path, key), entry(n, old, key), entry(n, fresh, key))
			c.found = append(c.found, strict.found...)
		}
	case n.Structured && n.Element != nil && (n.Type.IsListType() || n.Single()) && !was.IsNull() &&
		!next.IsNull() && was.LengthInt() == next.LengthInt():
		old, fresh := was.AsValueSlice(), next.AsValueSlice()
		for i := range old {
			c.compare(n.Element, false, fieldpath.Index(path, i), old[i], fresh[i])
		}
	default:
		return false
	}
	return true
}

func entries(v cty.Value) map[string]cty.Value {
	all := map[string]cty.Value{}
	if !v.IsNull() {
		maps.Copy(all, v.AsValueMap())
	}
	return all
}

func entry(n *tfschema.Node, all map[string]cty.Value, key string) cty.Value {
	if v, ok := all[key]; ok {
		return v
	}
	return cty.NullVal(n.Element.Type)
}
