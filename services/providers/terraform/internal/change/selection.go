package change

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// Selection says which parts of a state a configuration declares. Its keys are paths of the plugin's names, without
// indexes, such as "rule.status". It has an entry for every top-level attribute. A nested attribute without an entry is
// declared if it is required, or has a value that only a configuration can have given it.
type Selection map[string]bool

// Option is an attribute that has a value in a state, and that a configuration may declare or leave out.
type Option struct {
	// Top is the top-level attribute that Path starts with.
	Path, Top string
	// Configured says that the plugin does not compute it.
	Configured bool
}

// Has reports whether an option is declared, provided that the attributes around it are.
func (s Selection) Has(o Option) bool {
	declared, decided := s[o.Path]
	return declared || !decided && o.Configured
}

// Config returns the configuration that has the selected parts of a state.
func (s Selection) Config(root *tfschema.Node, state cty.Value) cty.Value {
	return s.pick(root, "", state)
}

func (s Selection) pick(n *tfschema.Node, prefix string, v cty.Value) cty.Value {
	switch {
	case !tfschema.HasValue(v):
		return v
	case n.Element != nil:
		return n.MapElements(v, func(_, element cty.Value) cty.Value { return s.pick(n.Element, prefix, element) })
	case !n.Type.IsObjectType():
		return v
	}
	return n.Build(func(m *tfschema.Member) cty.Value {
		member := v.GetAttr(m.Name)
		if !s.declares(n, m, prefix+m.Name, member) {
			return m.Absent()
		}
		return s.pick(m.Node, prefix+m.Name+".", member)
	})
}

func (s Selection) declares(parent *tfschema.Node, m *tfschema.Member, path string, v cty.Value) bool {
	switch declared, decided := s[path]; {
	case !m.Settable() || v.IsNull():
		return false
	case m.Required || decided:
		return m.Required || declared
	case !parent.Structured:
		// The schema does not say which members of a plain object are required, as a port of 0 may be.
		return !empty(v)
	default:
		return !m.Computed && !zero(v)
	}
}

// zero reports whether a value is one that the legacy SDK stores for an attribute that was never set.
func zero(v cty.Value) bool { return empty(v) || v.RawEquals(cty.False) || v.RawEquals(cty.Zero) }

// Options returns the options in a state. Those that were likeliest configured come first, but each comes after the
// top-level attribute that it lies in.
func Options(root *tfschema.Node, state cty.Value) (options []Option) {
	members := slices.Clone(root.Members)
	unlikely := func(m *tfschema.Member) (rank int) {
		if m.Deprecated {
			rank += 2
		}
		if m.Computed {
			rank++
		}
		return rank
	}
	slices.SortStableFunc(members, func(a, b *tfschema.Member) int { return unlikely(a) - unlikely(b) })
	for _, m := range members {
		options = appendOptions(options, m, m.Name, m.Name, []cty.Value{state})
	}
	return options
}

func appendOptions(options []Option, m *tfschema.Member, top, path string, parents []cty.Value) []Option {
	values := slices.DeleteFunc(valuesOf(m, parents), zero)
	if !m.Settable() || len(values) == 0 {
		return options
	}
	n, objects := objectsIn(m.Node, values)
	// The schema never calls a block computed, so that is judged by its contents.
	computed := m.Computed || m.Block && path == top && !slices.ContainsFunc(objects, func(object cty.Value) bool {
		return !Selection{}.Config(n, object).RawEquals(n.EmptyObject())
	})
	if !m.Required {
		options = append(options, Option{Path: path, Top: top, Configured: !computed})
	}
	for _, inner := range n.Members {
		options = appendOptions(options, inner, top, path+"."+inner.Name, objects)
	}
	return options
}

// Wanted returns the paths that could be added to keep a plan from changing a top-level member.
func (s Selection) Wanted(m *tfschema.Member, plan *plugin.Plan) []string {
	return s.wanted(m, m.Name, plan.Legacy, []cty.Value{plan.Prior}, []cty.Value{plan.Planned}, []cty.Value{plan.Config})
}

// wanted compares a member in all the objects that have it at once, since the elements of a set cannot be paired.
func (s Selection) wanted(m *tfschema.Member, path string, legacy bool, prior, planned, config []cty.Value) []string {
	prior, planned, config = valuesOf(m, prior), valuesOf(m, planned), valuesOf(m, config)
	if !m.Settable() || len(prior) == 0 || slices.Equal(texts(m, prior, legacy), texts(m, planned, legacy)) {
		return nil
	}
	config = slices.DeleteFunc(config, m.Absent().RawEquals)
	var paths []string
	if !s[path] && !m.Required && len(config) < len(prior) {
		paths = append(paths, path)
	}
	n, config := objectsIn(m.Node, config)
	if len(config) == 0 {
		return paths
	}
	_, prior = objectsIn(m.Node, prior)
	_, planned = objectsIn(m.Node, planned)
	for _, inner := range n.Members {
		paths = append(paths, s.wanted(inner, path+"."+inner.Name, legacy, prior, planned, config)...)
	}
	return paths
}

// texts returns values as sorted text. For the legacy SDK it leaves out those that stand for no value.
func texts(m *tfschema.Member, values []cty.Value, legacy bool) (all []string) {
	for _, v := range values {
		if !legacy || !zero(v) {
			all = append(all, m.Text(v))
		}
	}
	slices.Sort(all)
	return all
}

// valuesOf returns the values of a member in some objects, except for the null and unknown ones.
func valuesOf(m *tfschema.Member, objects []cty.Value) (values []cty.Value) {
	for _, object := range objects {
		if v := tfschema.Get(object, m); tfschema.HasValue(v) {
			values = append(values, v)
		}
	}
	return values
}

// objectsIn returns the innermost elements of some values, which may be collections, and their node.
func objectsIn(n *tfschema.Node, values []cty.Value) (*tfschema.Node, []cty.Value) {
	for ; n.Element != nil; n = n.Element {
		var elements []cty.Value
		for _, v := range values {
			if tfschema.HasValue(v) {
				elements = append(elements, v.AsValueSlice()...)
			}
		}
		values = elements
	}
	return n, values
}
