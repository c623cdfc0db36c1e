// Package change works out what to ask a plugin for, and what its plan means. It does no I/O.
package change

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// Proposed returns the proposed state from which a plugin starts its plan. That is the configuration, with the prior
// values of the computed attributes that it does not set.
func Proposed(n *tfschema.Node, prior, config cty.Value) cty.Value {
	if !n.Structured || !tfschema.HasValue(config) {
		return config
	}
	if n.Element == nil {
		return n.Build(func(m *tfschema.Member) cty.Value {
			was := tfschema.Get(prior, m)
			given := config.GetAttr(m.Name)
			switch {
			case m.WriteOnly:
				return cty.NullVal(m.Type)
			case m.Computed && given.IsNull() && (!m.Optional || !hasConfiguredPart(m.Node, was)):
				return was
			default:
				return Proposed(m.Node, was, given)
			}
		})
	}
	var unmatched []cty.Value
	if n.Type.IsSetType() && tfschema.HasValue(prior) {
		unmatched = prior.AsValueSlice()
	}
	return n.MapElements(config, func(key, element cty.Value) cty.Value {
		was := cty.NullVal(n.Element.Type)
		if !n.Type.IsSetType() && tfschema.HasValue(prior) && prior.HasIndex(key).True() {
			was = prior.Index(key)
		}
		// An element of a set has no key, so it is matched with the prior element that it would leave unchanged.
		unchanged := func(old cty.Value) bool { return Proposed(n.Element, old, element).RawEquals(old) }
		if i := slices.IndexFunc(unmatched, unchanged); i >= 0 {
			was = unmatched[i]
			unmatched = slices.Delete(unmatched, i, i+1)
		}
		return Proposed(n.Element, was, element)
	})
}

// hasConfiguredPart reports whether a value has a part that only a configuration can have given it.
func hasConfiguredPart(n *tfschema.Node, v cty.Value) bool {
	switch {
	case !n.Structured || !tfschema.HasValue(v):
		return false
	case n.Element != nil:
		return slices.ContainsFunc(v.AsValueSlice(), func(element cty.Value) bool {
			return hasConfiguredPart(n.Element, element)
		})
	default:
		return slices.ContainsFunc(n.Members, func(m *tfschema.Member) bool {
			member := v.GetAttr(m.Name)
			return !m.Computed && !member.IsNull() || hasConfiguredPart(m.Node, member)
		})
	}
}

// AsConfig returns the configuration that would leave a value as it is.
func AsConfig(n *tfschema.Node, v cty.Value) cty.Value {
	switch {
	case !n.Structured || !tfschema.HasValue(v):
		return v
	case n.Element != nil:
		return n.MapElements(v, func(_, element cty.Value) cty.Value { return AsConfig(n.Element, element) })
	default:
		return n.Build(func(m *tfschema.Member) cty.Value { return Preserve(m, v) })
	}
}

// Preserve returns the configuration that would leave one member of an object as it is.
func Preserve(m *tfschema.Member, object cty.Value) cty.Value {
	if v := tfschema.Get(object, m); m.Settable() && !v.IsNull() {
		return AsConfig(m.Node, v)
	}
	return m.Absent()
}
