package crossplane

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// Spellings describes how Crossplane writes the type, for a version of the plugin in which it has a schema.
// NameAttribute is the attribute that gets the external name under the kind's own name, or "".
func (t *Type) Spellings(root *tfschema.Node, nameAttribute string) *providerv1.Spellings {
	s := &providerv1.Spellings{Names: t.names(), References: t.referenceFields(root)}
	for former, current := range t.Renamed {
		if m := root.Member(current); m != nil {
			s.Renamed = with(s.GetRenamed(), tfschema.CamelCase(former), m.Field)
		}
	}
	for name, attribute := range t.Generators {
		if m := root.Member(attribute); m != nil {
			s.Generators = with(s.GetGenerators(), name, m.Field)
		}
	}
	onlyOneHasName := (nameAttribute == "") != (t.nameAttribute == "")
	if m := root.Member(cmp.Or(nameAttribute, t.nameAttribute)); m != nil && onlyOneHasName {
		s.NameField = &providerv1.NameField{
			Field: m.Field, OnlyInCrossplane: nameAttribute != "", Prefix: t.NamePrefix,
			IdPattern: cmp.Or(t.IDPattern, "^arn:"),
		}
	}
	return s
}

func with(m map[string]string, key, value string) map[string]string {
	if m == nil {
		m = map[string]string{}
	}
	m[key] = value
	return m
}

// ConnectionKeys returns the keys that Crossplane writes to a connection secret, each with its attribute.
func (t *Type) ConnectionKeys(root *tfschema.Node) map[string]string {
	keys := map[string]string{}
	for _, m := range root.Members {
		if m.Sensitive && m.Type == cty.String {
			keys["attribute."+m.Name] = m.Name
		}
	}
	for key, attribute := range t.Connection {
		if root.Member(attribute) != nil {
			keys[key] = attribute
		}
	}
	return keys
}

// referenceFields returns the type's own entries, and then those of its service and the common ones that it has a use
// for.
func (t *Type) referenceFields(root *tfschema.Node) (fields []*providerv1.ReferenceField) {
	all := t.table.references
	own := all.Types[t.name]
	for _, path := range slices.Sorted(maps.Keys(own)) {
		fields = append(fields, t.referenceField(path, own[path]))
	}
	shared := map[string]string{}
	eachSettable(root, func(name string) {
		if target := cmp.Or(all.Services[t.service][name], all.Common[name]); target != "" {
			shared[name] = target
		}
	})
	for _, name := range slices.Sorted(maps.Keys(shared)) {
		field := t.referenceField(name, shared[name])
		field.Anywhere = true
		fields = append(fields, field)
	}
	return fields
}

// eachSettable calls f with the name of each attribute, at any depth, that a configuration may set.
func eachSettable(n *tfschema.Node, f func(name string)) {
	if n.Element != nil {
		eachSettable(n.Element, f)
	}
	for _, m := range n.Members {
		if m.Settable() {
			f(m.Name)
			eachSettable(m.Node, f)
		}
	}
}

// referenceField describes the attribute at a path, which refers to TYPE.ATTRIBUTE.
func (t *Type) referenceField(path, target string) *providerv1.ReferenceField {
	typeName, attribute, _ := strings.Cut(target, ".")
	to := t.table.types[typeName]
	field := tfschema.CamelCase(path)
	stem := field[strings.LastIndex(field, ".")+1:]
	// The references of a list such as subnetIds are subnetIdRefs or subnetIdsRefs.
	stems := slices.Compact([]string{stem, strings.TrimSuffix(stem, "s")})
	if other := t.Stems[path]; other != "" {
		stems = append(stems, other)
	}
	return &providerv1.ReferenceField{
		Field: field, Stems: stems, Prefix: t.ValuePrefixes[path],
		Kind: manifest.KindName(to.service+"."+clusterDomain, to.kind),
		Path: "status.atProvider." + tfschema.CamelCase(attribute),
	}
}
