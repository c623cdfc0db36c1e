package tfschema

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
)

// At returns the member that a manifest's path leads to, and its values within v: one for each
// element of the lists on the way. The member is nil if the path leads to none, or into a map.
func (n *Node) At(v cty.Value, path string) (m *Member, values []cty.Value) {
	steps, _ := fieldpath.Parse(fieldpath.WithoutIndexes(path)) // An invalid path has no steps.
	values = []cty.Value{v}
	for _, step := range steps {
		if n.Element != nil && !n.Type.IsMapType() {
			n = n.Element
			values = elements(values)
		}
		i := slices.IndexFunc(n.Members, func(m *Member) bool { return m.Field == step.Key })
		if i < 0 {
			return nil, nil
		}
		m = n.Members[i]
		n = n.Members[i].Node
		values = slices.DeleteFunc(values, func(object cty.Value) bool { return !HasValue(object) })
		for j, object := range values {
			values[j] = object.GetAttr(m.Name)
		}
	}
	return m, values
}

func elements(lists []cty.Value) (all []cty.Value) {
	for _, list := range lists {
		if HasValue(list) {
			all = append(all, list.AsValueSlice()...)
		}
	}
	return all
}

// NestedPaths returns the paths, without list indexes, of the nested members that a configuration sets.
func (n *Node) NestedPaths(config cty.Value) (paths []string) {
	for _, m := range n.Members {
		if !m.Hidden() {
			paths = m.appendGiven(paths, fieldpath.Key("", m.Field), config.GetAttr(m.Name))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (n *Node) appendGiven(paths []string, path string, v cty.Value) []string {
	if !n.Structured || !HasValue(v) || n.Type.IsMapType() {
		return paths
	}
	if n.Element != nil {
		for _, element := range v.AsValueSlice() {
			paths = n.Element.appendGiven(paths, path, element)
		}
	}
	for _, m := range n.Members {
		if inner, member := fieldpath.Key(path, m.Field), v.GetAttr(m.Name); !member.RawEquals(m.Absent()) && !m.Hidden() {
			paths = m.appendGiven(append(paths, inner), inner, member)
		}
	}
	return paths
}

// Hides reports whether the steps of a manifest's path lead into a hidden member.
func (n *Node) Hides(steps []fieldpath.Step) bool {
	for _, step := range steps {
		// A list of one block may be written as that block, without an index.
		if element := n.Element; element != nil {
			keyed := n.Type.IsMapType()
			if n = element; keyed || step.IsIndex {
				continue
			}
		}
		i := slices.IndexFunc(n.Members, func(m *Member) bool { return m.Field == step.Key })
		if i < 0 || n.Members[i].Hidden() {
			return i >= 0
		}
		n = n.Members[i].Node
	}
	return false
}
