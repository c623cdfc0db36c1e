package change

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// location says where a list or a map is within a resource.
type location struct {
	// key is its entry in Elements, such as "environment.variables". Within a list of several blocks
	// it has a digest that identifies the block. It is stored, so it must not change between releases.
	key string
	// path is the manifest's path, without positions.
	path string
}

// blockNameAttributes lists the attributes that identify a block among those of its list.
var blockNameAttributes = []string{"id", "key", "name", "namespace"}

// withOthersElements returns the configuration of a top-level member, in which each nested list or map that is
// no longer declared has the elements that others have added. A block that was removed stays if it has any.
func (want *Desired) withOthersElements(top collection) cty.Value {
	return want.eachNested(top, func(c collection) cty.Value {
		if want.nestedNoLongerDeclared(c) {
			return want.remainder(c)
		}
		return c.given
	})
}

// nestedNoLongerDeclared reports whether a nested list or map was declared, and no longer is.
func (want *Desired) nestedNoLongerDeclared(c collection) bool {
	_, wasDeclared := want.Owned[c.key]
	switch {
	case want.Ignored.Covers(c.path) || !c.given.IsKnown():
		return false
	case fieldpath.WithinAny(c.path, want.Reverted):
		return wasDeclared && !c.Type.IsMapType()
	case !c.given.RawEquals(c.Absent()) || fieldpath.WithinAny(c.path, want.Emptied):
		return false
	case want.Adopted:
		// On an adopted external resource, only what the store names as removed may change.
		return slices.Contains(want.Removed, c.path) || wasDeclared && fieldpath.WithinAny(c.path, want.Removed)
	default:
		return wasDeclared || slices.Contains(want.Removed, c.path)
	}
}

// leftToOthers reports whether a path stays in force only because of the elements of others: it is in a nested
// list or map that has none of the resource's own left, or is a block that is kept only to hold such a list or map.
func (want *Desired) leftToOthers(top collection, path string) bool {
	m, _ := want.Root.At(want.Config, path)
	block := m.Node
	if block.Element != nil {
		block = block.Element
	}
	keepsOwnValues := slices.ContainsFunc(block.Members, func(m *tfschema.Member) bool { return m.Required })
	others, own := false, false
	want.eachNested(top, func(c collection) cty.Value {
		related := fieldpath.Within(path, c.path) || fieldpath.Within(c.path, path) && !keepsOwnValues
		if related && want.nestedNoLongerDeclared(c) && !empty(c.observed) {
			others = true
			own = own || !want.onlyOthersIn(c)
		}
		return c.given
	})
	return others && !own
}

// eachNested calls visit for each list and map within a top-level member to which others can add elements.
// It returns the member's configuration with the values that visit has returned.
func (want *Desired) eachNested(top collection, visit func(collection) cty.Value) cty.Value {
	return nestedWalk{visit: visit, switchOff: !want.Adopted}.value(top.Node, top.location, top.observed, top.given)
}

// nestedWalk descends into a configuration and the matching parts of a state.
type nestedWalk struct {
	visit func(collection) cty.Value
	// switchOff turns off a removed block that has to be kept.
	switchOff bool
}

func (w nestedWalk) value(n *tfschema.Node, at location, observed, given cty.Value) cty.Value {
	switch {
	case !given.IsKnown() || !observed.IsKnown() || empty(given) && empty(observed):
		return given
	case n.Type.IsObjectType():
		return w.object(n, at, observed, given)
	case n.Element == nil || !n.Element.Type.IsObjectType():
		return given
	case !empty(given):
		return n.MapElements(given, func(index, block cty.Value) cty.Value {
			id, match := matchingBlock(n, observed, given, index, block)
			return w.value(n.Element, location{key: at.key + id, path: at.path}, match, block)
		})
	case n.Single():
		if kept := w.value(n.Element, at, observed.AsValueSlice()[0], cty.NullVal(n.Element.Type)); !kept.IsNull() {
			return n.Collection([]cty.Value{kept}, nil)
		}
	}
	return given
}

func (w nestedWalk) object(n *tfschema.Node, at location, observed, given cty.Value) cty.Value {
	block := given
	if given.IsNull() {
		block = n.EmptyObject()
	}
	next := n.Build(func(m *tfschema.Member) cty.Value {
		c := collection{
			Member:   m,
			location: location{key: at.key + "." + m.Name, path: fieldpath.Key(at.path, m.Field)},
			observed: tfschema.Get(observed, m),
			given:    block.GetAttr(m.Name),
		}
		if isSharedCollection(m) {
			if kept := w.visit(c); !kept.RawEquals(c.given) {
				return kept
			}
		}
		return w.value(m.Node, c.location, c.observed, c.given)
	})
	if next.RawEquals(block) {
		return given
	}
	if !given.IsNull() {
		return next
	}
	// The block was removed, and is kept for the elements of others.
	return n.Build(func(m *tfschema.Member) cty.Value {
		switch {
		case w.switchOff && isSwitch(m):
			return cty.False
		case m.Required && next.GetAttr(m.Name).RawEquals(m.Absent()):
			return Preserve(m, observed)
		default:
			return next.GetAttr(m.Name)
		}
	})
}

// matchingBlock returns the block of a state that a declared block stands for, or null. It also returns what the
// block adds to the keys of the locations within it. That depends only on the configuration.
func matchingBlock(n *tfschema.Node, observed, given, index, block cty.Value) (id string, match cty.Value) {
	match = cty.NullVal(n.Element.Type)
	if n.Type.IsMapType() {
		return "[" + digest(index.AsString()) + "]", entry(n, entries(observed), index.AsString())
	}
	var candidates []cty.Value
	if !observed.IsNull() {
		candidates = observed.AsValueSlice()
	}
	identity, named := identityOf(n.Element, block)
	// Only the legacy SDK says in its schema which lists allow just one block.
	alone := n.Single() || n.Type.IsListType() && given.LengthInt() == 1 && !named
	if !alone {
		id = "[" + digest(identity) + "]"
	}
	if !alone || len(candidates) > 1 {
		candidates = slices.DeleteFunc(candidates, func(candidate cty.Value) bool {
			return !jsondoc.Contains(n.Element.Reveal(candidate), identity)
		})
	}
	if len(candidates) == 1 {
		match = candidates[0]
	}
	return id, match
}

// identityOf returns the fields that identify a declared block: its name, or else all its single values.
func identityOf(n *tfschema.Node, block cty.Value) (identity map[string]any, named bool) {
	identity = map[string]any{}
	if !tfschema.HasValue(block) {
		return identity, false
	}
	for _, m := range n.Members {
		if v := block.GetAttr(m.Name); m.Type.IsPrimitiveType() && !m.Hidden() && tfschema.HasValue(v) {
			identity[m.Field] = m.Reveal(v)
			named = named || slices.Contains(blockNameAttributes, m.Name)
		}
	}
	if named {
		maps.DeleteFunc(identity, func(field string, _ any) bool { return !slices.Contains(blockNameAttributes, field) })
	}
	return identity, named
}
