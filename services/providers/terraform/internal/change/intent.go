package change

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/ignore"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// Intent is what a resource asks of a thing that exists.
//
// To Terraform, what a configuration leaves out is to be reset. To Setpoint it is not
// managed, unless it was declared before. So a plugin is given a configuration that
// also holds the present values of what must stay.
type Intent struct {
	Root *tfschema.Node
	// Config has what is declared, and Declared the names of those attributes.
	Config   cty.Value
	Declared map[string]bool
	// Removed and Ignored are a manifest's paths.
	Removed []string
	Ignored ignore.Paths
	// Reverted has the paths at which Config has values from before the adoption, and Emptied those of
	// the lists and maps that are declared without elements.
	Reverted, Emptied []string
	// Own has the elements that were declared, which are all that the removal of a list or a map may take away.
	Own Elements
	// Adopted makes each key of a map and each member of a block a field of its own.
	Adopted bool
}

// Manages reports whether a top-level member is declared, or is on its way back to its default.
func (in *Intent) Manages(m *tfschema.Member) bool {
	return in.Declared[m.Name] || anyWithin(in.Removed, fieldpath.Key("", m.Field))
}

func anyWithin(paths []string, parent string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return fieldpath.Within(path, parent) })
}

// Stated returns the configuration to validate, which is also that of a replacement. It takes
// from the external resource only what is required and not given.
func (in *Intent) Stated(prior cty.Value) cty.Value {
	return in.Root.Build(func(m *tfschema.Member) cty.Value {
		if m.Required && !in.Declared[m.Name] {
			return Held(m, prior)
		}
		return in.Config.GetAttr(m.Name)
	})
}

// Sparing is Stated, with the present values of what is ignored, and of the undeclared
// parts of an adopted external resource's declared attributes.
func (in *Intent) Sparing(prior cty.Value) cty.Value {
	return in.Root.Build(func(m *tfschema.Member) cty.Value {
		path, given := fieldpath.Key("", m.Field), in.Config.GetAttr(m.Name)
		switch {
		case m.Required && !in.Declared[m.Name]:
			return Held(m, prior)
		case !in.Manages(m) && !in.Ignored.Reaches(path):
			return given
		case in.withdrawn(m):
			return in.remainder(in.topLevel(m, prior))
		default:
			config := given
			if in.Manages(m) {
				config = in.withOthersElements(in.topLevel(m, prior))
			}
			absent := !in.Declared[m.Name] && config.RawEquals(given)
			// Of an attribute that is not declared, only what is named as removed may go.
			spare := in.Adopted || !in.Declared[m.Name] && !slices.Contains(in.Removed, path)
			return in.member(m, path, prior, config, absent, spare)
		}
	})
}

func (in *Intent) member(m *tfschema.Member, path string, parent, given cty.Value, absent, spare bool) cty.Value {
	switch was := tfschema.Get(parent, m); {
	case in.Ignored.Covers(path) && (!m.Required || !was.IsNull()):
		return Held(m, parent)
	case absent && slices.Contains(in.Removed, path):
		return given
	case absent && spare && !anyWithin(in.Removed, path):
		// The older SDK stores "" for a string that was never set, and may refuse it as a value.
		if m.Computed || was.RawEquals(cty.StringVal("")) {
			return given
		}
		return Held(m, parent)
	case absent && !spare && !in.Ignored.Reaches(path):
		return given
	default:
		return in.merge(m.Node, path, was, given, absent, spare)
	}
}

// merge looks into maps, objects and single blocks. Any other list is declared whole, but for what is ignored in its elements.
func (in *Intent) merge(n *tfschema.Node, path string, was, given cty.Value, absent, spare bool) cty.Value {
	switch {
	case !given.IsKnown() || !tfschema.Present(was):
		return given
	case n.Type.IsObjectType():
		if absent {
			given = n.Blank()
		}
		return n.Build(func(m *tfschema.Member) cty.Value {
			member := given.GetAttr(m.Name)
			return in.member(m, fieldpath.Key(path, m.Field), was, member, member.RawEquals(m.Absent()), spare)
		})
	case n.Single() && was.LengthInt() == 1 && (absent || given.LengthInt() == 1):
		block := cty.NullVal(n.Element.Type)
		if !absent {
			block = given.AsValueSlice()[0]
		}
		return n.Collect([]cty.Value{in.merge(n.Element, path, was.AsValueSlice()[0], block, block.IsNull(), spare)}, nil)
	case n.Element != nil && n.Type.IsMapType():
		return in.mergeMap(n, path, was, given, spare)
	case n.Element != nil && !given.IsNull() && in.Ignored.Reaches(path):
		return eachPair(in.Ignored, n, path, was, given, func(old, element cty.Value) cty.Value {
			return in.merge(n.Element, path, old, element, element.IsNull(), false)
		})
	default:
		return given
	}
}

func (in *Intent) mergeMap(n *tfschema.Node, path string, was, given cty.Value, spare bool) cty.Value {
	entries := map[string]cty.Value{}
	if !given.IsNull() {
		for key, v := range given.Elements() {
			if !in.Ignored.Covers(fieldpath.Key(path, key.AsString())) {
				entries[key.AsString()] = v
			}
		}
	}
	for key, v := range was.Elements() {
		inner := fieldpath.Key(path, key.AsString())
		if declared, ok := entries[key.AsString()]; ok {
			entries[key.AsString()] = in.merge(n.Element, inner, v, declared, declared.IsNull(), spare)
		} else if in.Ignored.Reaches(inner) || spare && !anyWithin(in.Removed, inner) {
			entries[key.AsString()] = AsConfig(n.Element, v)
		}
	}
	if len(entries) == 0 && given.IsNull() {
		return given
	}
	return n.Collect(nil, entries)
}

// Strays returns the attributes that a plan would give another value, although the
// resource does not manage them and could hold them as they are.
func (in *Intent) Strays(prior, planned cty.Value, legacy bool) (strays []*tfschema.Member) {
	for _, m := range in.Root.Members {
		was, next := prior.GetAttr(m.Name), planned.GetAttr(m.Name)
		if m.Settable() && !in.Manages(m) && !was.IsNull() && next.IsKnown() && !same(was, next, legacy) {
			strays = append(strays, m)
		}
	}
	return strays
}
