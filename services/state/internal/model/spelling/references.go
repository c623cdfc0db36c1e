package spelling

import (
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/reference"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/schema"
)

// place is where an object is in a spec.
type place struct {
	path string
	// blocks has the names of the blocks that lead to it from forProvider, each followed by a dot.
	blocks string
	shape  *schema.Shape
}

func (p place) of(name string) string { return fieldpath.Key(p.path, name) }

// walk replaces the fields that end in Ref, Refs, Selector or SecretRef, at any depth, with ordinary references.
func (t *Translation) walk(at place, v any) {
	list, _ := v.([]any)
	for i, element := range list {
		t.walk(place{fieldpath.Index(at.path, i), at.blocks, at.shape.Element()}, element)
	}
	object, _ := v.(map[string]any)
	if reference.Is(object) {
		return
	}
	// In this order a Ref comes before the Selector of the same field, over which it takes precedence.
	for _, name := range slices.Sorted(maps.Keys(object)) {
		if at.shape.Declares(name) {
			t.walk(place{at.of(name), at.blocks + name + ".", at.shape.Member(name)}, object[name])
		} else if field := secretField(name); at.shape.Declares(field) {
			t.readSecretRef(at, object, name, field)
		} else if rule, field := t.referenceField(at, name); rule != nil {
			t.readReference(at, object, name, field, rule)
		}
	}
}

// secretField returns the field that a member such as passwordSecretRef stands for, or "".
func secretField(name string) string {
	if name == "secretRef" {
		return "secret"
	}
	if field, found := strings.CutSuffix(name, "SecretRef"); found {
		return field
	}
	return ""
}

// SecretRefNames returns the names in the members such as passwordSecretRef, anywhere in a document.
func SecretRefNames(v any) (names []string) {
	list, _ := v.([]any)
	for _, element := range list {
		names = append(names, SecretRefNames(element)...)
	}
	object, _ := v.(map[string]any)
	for member, value := range object {
		if secretField(member) == "" {
			names = append(names, SecretRefNames(value)...)
			continue
		}
		refs, _ := value.([]any)
		for _, ref := range append(slices.Clip(refs), value) {
			fields, _ := ref.(map[string]any)
			if name, named := fields["name"].(string); named {
				names = append(names, name)
			}
		}
	}
	return names
}

// referenceField returns the rule for a member such as vpcIdRef, or nil, and the field that the member stands for.
func (t *Translation) referenceField(at place, name string) (*providerv1.ReferenceField, string) {
	rules := t.kind.Record.GetSpellings().GetReferences()
	return reference.FieldRule(rules, at.blocks, name, func(field string) (bool, bool) {
		return at.shape.Declares(field), isList(at.shape.Member(field))
	})
}

func isList(shape *schema.Shape) bool { return shape.Element() != nil }

// take moves a member from an object to the notes, and returns its value.
func (t *Translation) take(at place, object map[string]any, name string) any {
	v := object[name]
	if delete(object, name); v != nil {
		t.notes.Taken[at.of(name)] = v
	}
	return v
}

// readReference reads a Ref, Refs or Selector. As in Crossplane, a field that has a value keeps it, unless a Ref has
// the policy to always resolve.
func (t *Translation) readReference(
	at place, object map[string]any, name, field string, rule *providerv1.ReferenceField,
) {
	written := t.take(at, object, name)
	if written == nil {
		return
	}
	from := func(name, namespace string) any {
		r := reference.Reference{From: rule.GetKind() + "/" + name, Namespace: namespace, Path: rule.GetPath()}
		if rule.GetPrefix() != "" {
			return reference.Join(rule.GetPrefix(), r.Object())
		}
		return r.Object()
	}
	var made any
	always := false
	if strings.HasSuffix(name, "Selector") {
		s := t.parseSelector(at.of(name), written)
		selector := s.stored(isList(at.shape.Member(field)))
		t.Selectors[rule.GetKind()+"/"+selectorName(selector)] = selector
		made = from(selectorName(selector), s.Namespace)
	} else {
		made = t.each(at.of(name), written, strings.HasSuffix(name, "Refs"), func(path string, v any) any {
			ref := t.parseRef(path, v)
			always = always || ref.Policy.Resolve == resolveAlways
			return from(ref.Name, ref.Namespace)
		})
	}
	_, alreadyMade := t.notes.Made[at.of(field)]
	switch value := object[field]; {
	case made == nil, alreadyMade:
		return
	case value != nil && reference.MayOccurIn(jsondoc.Encode(value)):
		t.refuse(at.of(name), "is given together with a reference in "+field+"; keep one")
		return
	case value != nil && !always:
		return
	}
	t.take(at, object, field)
	object[field] = made
	t.notes.Made[at.of(field)] = at.of(name)
}

// each returns what f makes of v, or of each element of v if it must be a list. It returns nil for an empty list.
func (t *Translation) each(path string, v any, mustBeList bool, f func(path string, v any) any) any {
	if !mustBeList {
		return f(path, v)
	}
	list, isList := v.([]any)
	if !isList {
		t.refuse(path, "must be a list, not "+jsondoc.TypeName(v))
	}
	if len(list) == 0 {
		return nil
	}
	made := make([]any, len(list))
	for i, element := range list {
		made[i] = f(fieldpath.Index(path, i), element)
	}
	return made
}

// readSecretRef reads a SecretRef. That of a list is a list, and that of a map stands for all the keys of a Secret.
func (t *Translation) readSecretRef(at place, object map[string]any, name, field string) {
	written := t.take(at, object, name)
	if written == nil {
		return
	}
	if object[field] != nil {
		t.refuse(at.of(name), "is given together with "+field+"; keep one")
		return
	}
	shape := at.shape.Member(field)
	made := t.each(at.of(name), written, isList(shape), func(path string, v any) any {
		ref := t.parseSecretRef(path, v, isList(shape) || shape.AllowsString())
		r := reference.Reference{From: catalog.Secret + ".core/" + ref.Name, Namespace: ref.Namespace, Key: ref.Key}
		t.Secrets = append(t.Secrets, r)
		return r.Object()
	})
	if made != nil {
		object[field] = made
		t.notes.Made[at.of(field)] = at.of(name)
	}
}

// readGenerators reads switches such as autoGeneratePassword. The SecretRefs must have been read.
func (t *Translation) readGenerators(at place, fields map[string]any) {
	generators := t.kind.Record.GetSpellings().GetGenerators()
	for _, name := range slices.Sorted(maps.Keys(generators)) {
		field := generators[name]
		made, _ := fields[field].(map[string]any)
		r, err := reference.Parse(made)
		switch on := t.take(at, fields, name); {
		case on == nil, on == false:
		case on != true:
			t.refuse(at.of(name), "must be true or false")
		case err != nil || !slices.Contains(t.Secrets, r):
			t.refuse(at.of(name), "needs "+field+"SecretRef, which says where to keep the value")
		default:
			t.Generated = append(t.Generated, r)
		}
	}
}
