package change

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/ignore"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// Desired is what a resource's spec asks of an existing external resource.
//
// Terraform resets an attribute that the configuration leaves out. Setpoint leaves it unmanaged, unless it was declared
// before. So the plugin is given a configuration that also has the current values of the attributes that must not
// change.
type Desired struct {
	Root *tfschema.Node
	// Config has what is declared, and Declared the names of those attributes.
	Config   cty.Value
	Declared map[string]bool
	// Removed and Ignored have paths as a manifest spells them.
	Removed []string
	Ignored ignore.Paths
	// Reverted has the paths at which Config has values from before the adoption, and Emptied those of
	// the lists and maps that are declared without elements.
	Reverted, Emptied []string
	// Owned has the elements that the resource has declared. Removing a list or a map removes only those.
	Owned Elements
	// Adopted is set for an adopted external resource, whose maps and blocks are managed key by key rather than as a
	// whole.
	Adopted bool
}

// Manages reports whether a top-level member is declared, or has been removed and has yet to be reset.
func (want *Desired) Manages(m *tfschema.Member) bool {
	return want.Declared[m.Name] || anyWithin(want.Removed, fieldpath.Key("", m.Field))
}

func anyWithin(paths []string, parent string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return fieldpath.Within(path, parent) })
}

// DeclaredConfig returns the configuration that is validated, and from which a replacement is created. It has the
// declared values, and the current values of required attributes that are not declared.
func (want *Desired) DeclaredConfig(prior cty.Value) cty.Value {
	return want.Root.Build(func(m *tfschema.Member) cty.Value {
		if m.Required && !want.Declared[m.Name] {
			return Preserve(m, prior)
		}
		return want.Config.GetAttr(m.Name)
	})
}

// UpdateConfig returns the configuration for an update. It adds the current values of ignored fields to DeclaredConfig,
// and those of the undeclared parts of an adopted external resource's declared attributes.
func (want *Desired) UpdateConfig(prior cty.Value) cty.Value {
	return want.Root.Build(func(m *tfschema.Member) cty.Value {
		path := fieldpath.Key("", m.Field)
		given := want.Config.GetAttr(m.Name)
		switch {
		case m.Required && !want.Declared[m.Name]:
			return Preserve(m, prior)
		case !want.Manages(m) && !want.Ignored.Reaches(path):
			return given
		case want.noLongerDeclared(m):
			return want.remainder(want.topLevel(m, prior))
		default:
			config := given
			if want.Manages(m) {
				config = want.withOthersElements(want.topLevel(m, prior))
			}
			absent := !want.Declared[m.Name] && config.RawEquals(given)
			// In an attribute that is not declared, only the paths in Removed may be reset.
			spare := want.Adopted || !want.Declared[m.Name] && !slices.Contains(want.Removed, path)
			return want.mergeMember(m, path, prior, config, absent, spare)
		}
	})
}

func (want *Desired) mergeMember(
	m *tfschema.Member, path string, parent, given cty.Value, absent, spare bool,
) cty.Value {
	switch was := tfschema.Get(parent, m); {
	case want.Ignored.Covers(path) && (!m.Required || !was.IsNull()):
		return Preserve(m, parent)
	case absent && slices.Contains(want.Removed, path):
		return given
	case absent && spare && !anyWithin(want.Removed, path):
		// The legacy SDK stores "" for a string that was never set, and may reject "" in a configuration.
		if m.Computed || was.RawEquals(cty.StringVal("")) {
			return given
		}
		return Preserve(m, parent)
	case absent && !spare && !want.Ignored.Reaches(path):
		return given
	default:
		return want.merge(m.Node, path, was, given, absent, spare)
	}
}

// merge descends into maps, objects and single blocks. Any other list is replaced as a whole, except for ignored fields
// in its elements.
func (want *Desired) merge(n *tfschema.Node, path string, was, given cty.Value, absent, spare bool) cty.Value {
	switch {
	case !given.IsKnown() || !tfschema.HasValue(was):
		return given
	case n.Type.IsObjectType():
		if absent {
			given = n.EmptyObject()
		}
		return n.Build(func(m *tfschema.Member) cty.Value {
			member := given.GetAttr(m.Name)
			return want.mergeMember(m, fieldpath.Key(path, m.Field), was, member, member.RawEquals(m.Absent()), spare)
		})
	case n.Single() && was.LengthInt() == 1 && (absent || given.LengthInt() == 1):
		block := cty.NullVal(n.Element.Type)
		if !absent {
			block = given.AsValueSlice()[0]
		}
		return n.Collection([]cty.Value{
			want.merge(n.Element, path, was.AsValueSlice()[0], block, block.IsNull(), spare),
		}, nil)
	case n.Element != nil && n.Type.IsMapType():
		return want.mergeMap(n, path, was, given, spare)
	case n.Element != nil && !given.IsNull() && want.Ignored.Reaches(path):
		return eachPair(want.Ignored, n, path, was, given, func(old, element cty.Value) cty.Value {
			return want.merge(n.Element, path, old, element, element.IsNull(), false)
		})
	default:
		return given
	}
}

func (want *Desired) mergeMap(n *tfschema.Node, path string, was, given cty.Value, spare bool) cty.Value {
	entries := map[string]cty.Value{}
	if !given.IsNull() {
		for key, v := range given.Elements() {
			if !want.Ignored.Covers(fieldpath.Key(path, key.AsString())) {
				entries[key.AsString()] = v
			}
		}
	}
	for key, v := range was.Elements() {
		inner := fieldpath.Key(path, key.AsString())
		if declared, ok := entries[key.AsString()]; ok {
			entries[key.AsString()] = want.merge(n.Element, inner, v, declared, declared.IsNull(), spare)
		} else if want.Ignored.Reaches(inner) || spare && !anyWithin(want.Removed, inner) {
			entries[key.AsString()] = AsConfig(n.Element, v)
		}
	}
	if len(entries) == 0 && given.IsNull() {
		return given
	}
	return n.Collection(nil, entries)
}

// UnmanagedChanges returns the settable attributes that a plan would change although the resource does not manage them.
func (want *Desired) UnmanagedChanges(prior, planned cty.Value, legacy bool) (strays []*tfschema.Member) {
	for _, m := range want.Root.Members {
		was, next := prior.GetAttr(m.Name), planned.GetAttr(m.Name)
		if m.Settable() && !want.Manages(m) && !was.IsNull() && next.IsKnown() && !same(was, next, legacy) {
			strays = append(strays, m)
		}
	}
	return strays
}
