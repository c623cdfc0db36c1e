// Package upjet reads the managed resources of Crossplane's providers that Upjet has generated from a Terraform plugin.
// Their fields are the plugin's attributes in camel case, and their atProvider is its state without the secrets.
//
// The bridge may have another version of the plugin than Crossplane had, so what does not fit the schema is left out.
package upjet

import (
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// memberOf returns the member that a field stands for, or nil. Upjet writes a letter after a digit as a capital.
func memberOf(n *tfschema.Node, field string) *tfschema.Member {
	i := slices.IndexFunc(n.Members, func(m *tfschema.Member) bool { return m.Field == field })
	if i < 0 {
		i = slices.IndexFunc(n.Members, func(m *tfschema.Member) bool { return strings.EqualFold(m.Field, field) })
	}
	if i < 0 {
		return nil
	}
	return n.Members[i]
}

// State returns the plugin's state for values in the form of atProvider.
func State(n *tfschema.Node, v any) cty.Value {
	object, isObject := v.(map[string]any)
	list, isList := v.([]any)
	switch {
	case n.Type.IsObjectType() && isObject:
		given := map[*tfschema.Member]any{}
		for field, member := range object {
			given[memberOf(n, field)] = member
		}
		return n.Build(func(m *tfschema.Member) cty.Value {
			if state := State(m.Node, given[m]); !state.IsNull() && !m.WriteOnly {
				return state
			}
			return m.Absent()
		})
	case n.Type.IsObjectType() && len(list) == 1:
		return State(n, list[0])
	case hasBlocks(n) && (isObject || isList):
		if isObject {
			list = []any{object}
		}
		var elements []cty.Value
		for _, element := range list {
			if state := State(n.Element, element); !state.IsNull() {
				elements = append(elements, state)
			}
		}
		return n.Collection(elements, nil)
	}
	state, err := n.FromManifest("", v)
	if err != nil {
		return cty.NullVal(n.Type)
	}
	return state
}

// hasBlocks reports whether a node is a list or a set of objects.
func hasBlocks(n *tfschema.Node) bool {
	return n.Element != nil && n.Element.Type.IsObjectType() && !n.Type.IsMapType()
}

// Complete returns v with the members that only other has, at any depth. It changes neither.
func Complete(v, other any) any {
	others, otherIsList := other.([]any)
	if !otherIsList {
		others = []any{other}
	}
	switch v := v.(type) {
	case nil:
		return other
	case map[string]any:
		if len(others) != 1 {
			return v
		}
		completed := map[string]any{}
		maps.Copy(completed, v)
		members, _ := others[0].(map[string]any)
		for name, member := range members {
			completed[name] = Complete(v[name], member)
		}
		return completed
	case []any:
		if len(others) != len(v) {
			return v
		}
		completed := make([]any, len(v))
		for i := range v {
			completed[i] = Complete(v[i], others[i])
		}
		return completed
	default:
		return v
	}
}

// Secrets returns the secrets in a connection secret, in the form of atProvider. It also returns the sensitive outputs
// that it lacks.
func Secrets(root *tfschema.Node, connection map[string]string) (values map[string]any, lacking []string) {
	values = map[string]any{}
	for _, m := range root.Members {
		switch value, found := connection["attribute."+m.Name]; {
		case !m.Sensitive || m.Type != cty.String:
		case found:
			values[m.Field] = value
		case !m.Settable():
			lacking = append(lacking, m.Field)
		}
	}
	return values, lacking
}
