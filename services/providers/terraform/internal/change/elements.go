package change

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// Elements has, by the location of a list or a map, the keys of the elements that a resource has declared.
// It is stored, so the key of an element must not change from one release to the next.
type Elements map[string][]string

// isSharedCollection reports whether a member is a list or a map to which others can add elements.
func isSharedCollection(m *tfschema.Member) bool {
	return m.Element != nil && !m.Single() && m.Optional && !m.WriteOnly
}

// elementsOf returns the elements of a collection and their keys. It leaves out a block that is blank.
func elementsOf(m *tfschema.Member, v cty.Value) (elements []cty.Value, keys []string) {
	if !tfschema.HasValue(v) {
		return nil, nil
	}
	for index, element := range v.Elements() {
		if m.Type.IsMapType() {
			elements = append(elements, element)
			keys = append(keys, index.AsString())
		} else if key := keyOf(m.Element, element); key != "" {
			elements = append(elements, element)
			keys = append(keys, key)
		}
	}
	return elements, keys
}

// keyOf returns a digest of a list element's name or, if it has none, of all its settable values. It returns "" for an
// empty block.
func keyOf(n *tfschema.Node, element cty.Value) string {
	shown := n.Reveal(AsConfig(n, element))
	if dropZeros(shown) && n.Type.IsObjectType() {
		return ""
	}
	if block, _ := shown.(map[string]any); block["name"] != nil || block["key"] != nil {
		shown = []any{block["namespace"], block["name"], block["key"]}
	}
	return digest(shown)
}

func digest(v any) string {
	sum := sha256.Sum256([]byte(jsondoc.Encode(v)))
	return hex.EncodeToString(sum[:12])
}

// dropZeros removes the zero values, which the legacy SDK cannot tell from absent ones, and reports whether v itself is
// one.
func dropZeros(v any) bool {
	switch v := v.(type) {
	case map[string]any:
		maps.DeleteFunc(v, func(_ string, member any) bool { return dropZeros(member) })
		return len(v) == 0
	case []any:
		for _, element := range v {
			dropZeros(element)
		}
		return len(v) == 0
	default:
		return slices.Contains([]string{"", `""`, "0", "false"}, jsondoc.Text(v))
	}
}

// OwnedElements returns the elements that are declared, and the previously declared ones that the state still has. The
// function matches reports whether a top-level member is known to match the spec. Its elements then count in the
// target's spelling too.
func (want *Desired) OwnedElements(state cty.Value, matches func(*tfschema.Member) bool) Elements {
	all := Elements{}
	for _, top := range want.Root.Members {
		remember := func(c collection, declared bool) {
			before, known := want.Owned[c.key]
			if !known && !declared {
				return
			}
			_, present := elementsOf(c.Member, c.observed)
			keys := slices.DeleteFunc(slices.Clone(before), func(key string) bool { return !slices.Contains(present, key) })
			if declared {
				_, given := elementsOf(c.Member, c.given)
				keys = append(keys, given...)
				if matches(top) && len(present) <= len(given) && !want.Ignored.Covers(c.path) && !c.Type.IsMapType() {
					keys = append(keys, present...)
				}
			}
			if len(keys) > 0 || want.Manages(top) {
				slices.Sort(keys)
				all[c.key] = append([]string{}, slices.Compact(keys)...)
			}
		}
		whole := want.topLevel(top, state)
		if isSharedCollection(top) {
			remember(whole, want.Declared[top.Name] && !anyWithin(want.Reverted, whole.path))
		}
		want.eachNested(whole, func(c collection) cty.Value {
			remember(c, !c.given.RawEquals(c.Absent()) && !fieldpath.WithinAny(c.path, want.Reverted))
			return c.given
		})
	}
	return all
}

// collection is one member of a state and of a configuration. Usually it is a list or a map.
type collection struct {
	*tfschema.Member
	location
	observed, given cty.Value
}

func (want *Desired) topLevel(m *tfschema.Member, state cty.Value) collection {
	return collection{
		Member:   m,
		location: location{key: m.Name, path: fieldpath.Key("", m.Field)},
		observed: state.GetAttr(m.Name),
		given:    want.Config.GetAttr(m.Name),
	}
}

// noLongerDeclared reports whether a member is a list or a map that is no longer declared.
func (want *Desired) noLongerDeclared(m *tfschema.Member) bool {
	path := fieldpath.Key("", m.Field)
	if !isSharedCollection(m) || want.Ignored.Covers(path) {
		return false
	}
	if want.Declared[m.Name] {
		return !m.Type.IsMapType() && anyWithin(want.Reverted, path) && tfschema.HasValue(want.Config.GetAttr(m.Name))
	}
	return slices.Contains(want.Removed, path)
}

// owns reports whether the resource has declared the element with a key.
func (want *Desired) owns(c collection, key string) bool {
	return slices.Contains(want.Owned[c.key], key) ||
		c.Type.IsMapType() && slices.Contains(want.Removed, fieldpath.Key(c.path, key))
}

// remainder returns the configuration of a list or a map that is no longer declared: the elements that
// the resource has not declared, and those from before its adoption.
func (want *Desired) remainder(c collection) cty.Value {
	_, earlier := elementsOf(c.Member, c.given)
	present, keys := elementsOf(c.Member, c.observed)
	var list []cty.Value
	entries := map[string]cty.Value{}
	for i, key := range keys {
		if !slices.Contains(earlier, key) && !want.owns(c, key) {
			entries[key] = AsConfig(c.Element, present[i])
			list = append(list, entries[key])
		}
	}
	if len(list) == 0 {
		return c.given
	}
	if len(earlier) > 0 {
		list = append(c.given.AsValueSlice(), list...)
	}
	return c.Collection(list, entries)
}

// onlyOthersIn reports whether a list or a map is known to have no element left that was declared.
func (want *Desired) onlyOthersIn(c collection) bool {
	_, known := want.Owned[c.key]
	_, keys := elementsOf(c.Member, c.observed)
	return known && !slices.ContainsFunc(keys, func(key string) bool { return want.owns(c, key) })
}
