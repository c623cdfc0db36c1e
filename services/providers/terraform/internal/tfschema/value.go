package tfschema

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

// maxExponent, is the largest binary exponent that is accepted. A number such as 1e999999999 would take too long to
// format.
const maxExponent = 1024

// FromManifest converts a manifest's value to a plugin's. Its errors never include the value, which may be a secret.
func (n *Node) FromManifest(path string, v any) (cty.Value, error) {
	object, isObject := v.(map[string]any)
	list, isList := v.([]any)
	switch {
	case v == nil:
		return cty.NullVal(n.Type), nil
	case n.Type.IsObjectType() && isObject:
		return n.readObject(path, object)
	case n.Element != nil && n.Type.IsMapType() && isObject:
		entries := map[string]cty.Value{}
		for _, key := range slices.Sorted(maps.Keys(object)) {
			var err error
			if entries[key], err = n.Element.FromManifest(fieldpath.Key(path, key), object[key]); err != nil {
				return cty.NilVal, err
			}
		}
		return n.Collection(nil, entries), nil
	case n.Element != nil && n.Element.Type.IsObjectType() && isObject:
		element, err := n.Element.FromManifest(path, v)
		if err != nil {
			return cty.NilVal, err
		}
		return n.Collection([]cty.Value{element}, nil), nil
	case n.Element != nil && !n.Type.IsMapType() && isList:
		elements := make([]cty.Value, len(list))
		for i, element := range list {
			var err error
			if elements[i], err = n.Element.FromManifest(fieldpath.Index(path, i), element); err != nil {
				return cty.NilVal, err
			}
		}
		return n.Collection(elements, nil), nil
	}
	value, err := impliedValue(path, v)
	if err != nil {
		return cty.NilVal, err
	}
	if value, err = convert.Convert(value, n.Type); err != nil {
		return cty.NilVal, fmt.Errorf("%s: must be of the type %s, not %s", path, n.Type.FriendlyName(), jsondoc.TypeName(v))
	}
	return value, nil
}

func (n *Node) readObject(path string, object map[string]any) (value cty.Value, err error) {
	for _, field := range slices.Sorted(maps.Keys(object)) {
		if !slices.ContainsFunc(n.Members, func(m *Member) bool { return m.Field == field && m.Settable() }) {
			return cty.NilVal, fmt.Errorf("%s: the plugin has no such field to set", fieldpath.Key(path, field))
		}
	}
	value = n.Build(func(m *Member) cty.Value {
		if object[m.Field] == nil || err != nil {
			return m.Absent()
		}
		member, problem := m.FromManifest(fieldpath.Key(path, m.Field), object[m.Field])
		if err = problem; err != nil {
			return m.Absent()
		}
		return member
	})
	return value, err
}

// impliedValue gives a value the type that its JSON implies.
func impliedValue(path string, v any) (value cty.Value, err error) {
	switch v := v.(type) {
	case bool:
		return cty.BoolVal(v), nil
	case string:
		return cty.StringVal(v), nil
	case json.Number:
		value, err = cty.ParseNumberVal(v.String())
		if err != nil || value.AsBigFloat().IsInf() ||
			max(value.AsBigFloat().MantExp(nil), -value.AsBigFloat().MantExp(nil)) > maxExponent {
			return cty.NilVal, fmt.Errorf("%s: the number is out of range", path)
		}
		return value, nil
	case []any:
		elements := make([]cty.Value, len(v))
		for i, element := range v {
			if elements[i], err = impliedValue(fieldpath.Index(path, i), element); err != nil {
				return cty.NilVal, err
			}
		}
		return cty.TupleVal(elements), nil
	case map[string]any:
		members := map[string]cty.Value{}
		for key, member := range v {
			if members[key], err = impliedValue(fieldpath.Key(path, key), member); err != nil {
				return cty.NilVal, err
			}
		}
		return cty.ObjectVal(members), nil
	default:
		return cty.NullVal(cty.DynamicPseudoType), nil
	}
}

// Show converts a plugin's value to a manifest's, leaving out secrets. A null or unknown value becomes nil, and is
// omitted from an object.
func (n *Node) Show(v cty.Value) any { return n.show(v, false) }

// Reveal is Show with the secrets.
func (n *Node) Reveal(v cty.Value) any { return n.show(v, true) }

func (n *Node) show(v cty.Value, secrets bool) any {
	switch t := v.Type(); {
	case !HasValue(v):
		return nil
	case n.Type.IsObjectType():
		object := map[string]any{}
		for _, m := range n.Members {
			if m.Hidden() && !secrets {
				continue
			}
			if member := m.show(v.GetAttr(m.Name), secrets); member != nil {
				object[m.Field] = member
			}
		}
		return object
	case t == cty.Bool:
		return v.True()
	case t == cty.String && secrets:
		return v.AsString()
	case t == cty.String:
		return mask.URLs(v.AsString())
	case t == cty.Number && v.AsBigFloat().IsInf():
		return nil
	case t == cty.Number:
		return json.Number(v.AsBigFloat().Text('f', -1))
	}
	element := n.Element
	object := map[string]any{}
	list := []any{}
	if element == nil {
		element = &Node{Type: cty.DynamicPseudoType}
	}
	keyed := v.Type().IsMapType() || v.Type().IsObjectType()
	for key, e := range v.Elements() {
		if keyed {
			object[key.AsString()] = element.show(e, secrets)
		} else {
			list = append(list, element.show(e, secrets))
		}
	}
	if keyed {
		return object
	}
	return list
}

// Declare converts a configuration to a manifest's value, without the members that are absent. It includes secrets.
func (n *Node) Declare(config cty.Value) any {
	if !HasValue(config) || n.Element == nil && !n.Type.IsObjectType() {
		return n.Reveal(config)
	}
	object, list := map[string]any{}, []any{}
	for _, m := range n.Members {
		if member := config.GetAttr(m.Name); !member.RawEquals(m.Absent()) {
			object[m.Field] = m.Declare(member)
		}
	}
	if n.Element == nil {
		return object
	}
	for key, element := range config.Elements() {
		if n.Type.IsMapType() {
			object[key.AsString()] = n.Element.Declare(element)
		} else {
			list = append(list, n.Element.Declare(element))
		}
	}
	if n.Type.IsMapType() {
		return object
	}
	return list
}

// EachSecret visits the hidden members within v that have a value. The steps of a member's path are fields, map keys
// and list indexes.
func (n *Node) EachSecret(v cty.Value, visit func(steps []string, m *Member, value cty.Value)) {
	n.eachSecret(nil, v, visit)
}

func (n *Node) eachSecret(steps []string, v cty.Value, visit func([]string, *Member, cty.Value)) {
	if !HasValue(v) {
		return
	}
	steps = slices.Clip(steps)
	for _, m := range n.Members {
		if member := v.GetAttr(m.Name); !m.Hidden() {
			m.eachSecret(append(steps, m.Field), member, visit)
		} else if HasValue(member) {
			visit(append(steps, m.Field), m, member)
		}
	}
	if n.Element == nil || n.Element.Type.IsPrimitiveType() {
		return
	}
	i := 0
	for key, element := range v.Elements() {
		step := strconv.Itoa(i)
		i++
		if n.Type.IsMapType() {
			step = key.AsString()
		}
		n.Element.eachSecret(append(steps, step), element, visit)
	}
}

// Secrets returns the strings within the hidden members of v. The strings of a Payload, most of which are not secrets,
// are returned as payloads, and so are the credentials in URLs.
func (n *Node) Secrets(v cty.Value) (secrets, payloads []string) {
	for _, text := range Strings(v) {
		payloads = append(payloads, mask.URLCredentials(text)...)
	}
	n.EachSecret(v, func(_ []string, m *Member, value cty.Value) {
		if m.Masking == Payload {
			payloads = append(payloads, Strings(value)...)
		} else {
			secrets = append(secrets, Strings(value)...)
		}
	})
	return secrets, payloads
}

// Strings returns the strings within a value, other than empty ones.
func Strings(v cty.Value) (texts []string) {
	for _, inner := range cty.DeepValues(v) {
		if inner.Type() == cty.String && HasValue(inner) && inner.AsString() != "" {
			texts = append(texts, inner.AsString())
		}
	}
	return texts
}

// Text returns a string unchanged, and any other value as JSON. The result includes secrets.
func (n *Node) Text(v cty.Value) string {
	revealed := n.Reveal(v)
	if text, ok := revealed.(string); ok || revealed == nil {
		return text
	}
	return jsondoc.Encode(revealed)
}

// MissingRequired returns the path of a required member that a configuration lacks, or "".
func (n *Node) MissingRequired(path string, config cty.Value) string {
	if !HasValue(config) || !n.Structured {
		return ""
	}
	for _, m := range n.Members {
		v := config.GetAttr(m.Name)
		inner := fieldpath.Key(path, m.Field)
		if m.Required && (v.IsNull() || m.Min > 0 && v.IsKnown() && v.LengthInt() == 0) {
			return inner
		}
		if missing := m.MissingRequired(inner, v); missing != "" {
			return missing
		}
	}
	if n.Element != nil {
		for i, element := range config.AsValueSlice() {
			if missing := n.Element.MissingRequired(fieldpath.Index(path, i), element); missing != "" {
				return missing
			}
		}
	}
	return ""
}

// ManifestPath converts a plugin's path to a manifest's. It stops at a step that a manifest cannot address or that is
// secret.
func (n *Node) ManifestPath(steps cty.Path) (path string) {
	for _, step := range steps {
		switch step := step.(type) {
		case cty.GetAttrStep:
			m := n.Member(step.Name)
			if m == nil {
				return path
			}
			path = fieldpath.Key(path, m.Field)
			n = m.Node
			if m.Secret() {
				return path
			}
		case cty.IndexStep:
			switch key := step.Key; {
			case n.Element != nil && n.Type.IsMapType() && key.Type() == cty.String:
				path = fieldpath.Key(path, key.AsString())
			case n.Element != nil && n.Type.IsListType() && key.Type() == cty.Number:
				i, _ := key.AsBigFloat().Int64()
				path = fieldpath.Index(path, int(i))
			default:
				return path
			}
			n = n.Element
		}
	}
	return path
}
