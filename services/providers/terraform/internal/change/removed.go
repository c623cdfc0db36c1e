package change

import (
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/internal/fieldpath"
	"github.com/setpoint/setpoint/internal/jsondoc"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/outline"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
)

// neverEmpty matches the collections that a target fills with defaults of its own, or cannot do without.
var neverEmpty = regexp.MustCompile(`subnet|security_group|zone|_ips?$|_address|_types$|architectures|protocols|` +
	`members|stages|thumbprint|advanced_options|alternative_names`)

// Cleared returns the configuration that undoes a removed top-level member which the plugin leaves as
// it is when it is absent: an empty collection, or a block that is switched off. It is null if there is none.
func (in *Intent) Cleared(m *outline.Member, plan *plugin.Plan) cty.Value {
	was, none := plan.Prior.GetAttr(m.Name), cty.NullVal(m.Type)
	removed := slices.Contains(in.Removed, fieldpath.Key("", m.Field)) && !in.Declared[m.Name]
	if next := plan.Planned.GetAttr(m.Name); !removed || m.Element == nil || empty(was) || next.IsKnown() && !same(was, next, plan.Legacy) {
		return none
	}
	switch {
	case m.Single() && switchOf(m.Node) != nil:
		block := AsConfig(m.Element, was.AsValueSlice()[0])
		return m.Collect([]cty.Value{outline.With(block, switchOf(m.Node).Name, cty.False)}, nil)
	case m.Computed && !neverEmpty.MatchString(m.Name):
		return m.Collect(nil, nil)
	default:
		return none
	}
}

// switchOf returns the member that turns the block in a list on and off, or nil.
func switchOf(n *outline.Node) *outline.Member {
	if m := n.Element.Member("enabled"); m != nil && m.Type == cty.Bool && m.Settable() {
		return m
	}
	return nil
}

// NotReset returns those of some removed paths whose values an update leaves in force. Fresh is what
// a create without them would have, and so has the defaults that the plugin knows.
func (in *Intent) NotReset(paths []string, update *plugin.Plan, fresh cty.Value) (kept []*providerv1.Difference) {
	for _, path := range paths {
		m, prior := in.Root.At(update.Prior, path)
		_, planned := in.Root.At(update.Planned, path)
		_, defaults := in.Root.At(fresh, path)
		if m == nil || !m.Settable() || in.Ignored.Covers(path) || !slices.ContainsFunc(prior, func(v cty.Value) bool { return inForce(m, v) }) {
			continue
		}
		equal := func(a, b cty.Value) bool { return same(a, b, update.Legacy) }
		stays := slices.EqualFunc(prior, planned, func(a, b cty.Value) bool { return !b.IsKnown() || equal(a, b) })
		reported := slices.ContainsFunc(kept, func(d *providerv1.Difference) bool { return fieldpath.Within(path, d.GetPath()) })
		if !stays || reported || slices.EqualFunc(prior, defaults, equal) {
			continue
		}
		d := &providerv1.Difference{Path: path}
		if top, _, _ := strings.Cut(path, "."); !m.Hidden() && !in.hidden(top) {
			d.Observed = jsondoc.Text(m.Show(prior[0]))
		}
		kept = append(kept, d)
	}
	return kept
}

func (in *Intent) hidden(field string) bool {
	return slices.ContainsFunc(in.Root.Members, func(m *outline.Member) bool { return m.Field == field && m.Hidden() })
}

// inForce reports whether a value says anything. The older SDK stores a zero for what is not set.
func inForce(m *outline.Member, v cty.Value) bool {
	switch {
	case !outline.Present(v) || empty(v):
		return false
	case m.Type.IsPrimitiveType() && m.Computed:
		return true
	case m.Single() && switchOf(m.Node) != nil:
		return v.AsValueSlice()[0].GetAttr(switchOf(m.Node).Name).RawEquals(cty.True)
	}
	for _, inner := range cty.DeepValues(v) {
		if inner.Type().IsPrimitiveType() && !empty(inner) && !inner.RawEquals(cty.False) && !inner.RawEquals(cty.Zero) {
			return true
		}
	}
	return false
}
