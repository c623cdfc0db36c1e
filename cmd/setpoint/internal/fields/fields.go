// Package fields reads a kind's schemas as the tree of fields that people write.
//
// It judges nothing: what a schema says in a way that it does not know is left out.
package fields

import (
	_ "embed"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/suggest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// manifestSchema describes what is around the parts that the server has schemas of.
//
//go:embed manifest.json
var manifestSchema string

// Field is one place in a manifest. Lists and maps are looked through, so the
// members of a list are those of its items.
type Field struct {
	// Name and Path are empty for the manifest itself.
	Name, Path string

	required bool
	place    place
}

// Of returns the manifest of a kind that was listed with its schemas.
func Of(kind *apiv1.Kind) (Field, error) {
	var parts [3]*schema
	for i, text := range []string{manifestSchema, kind.GetSpecSchema(), kind.GetAtProviderSchema()} {
		var err error
		if parts[i], err = parse(text); err != nil {
			return Field{}, fmt.Errorf("read the schema of %s: %w", kind.GetKind(), err)
		}
	}
	root, spec, atProvider := parts[0], parts[1], parts[2]
	status := root.Properties["status"].Properties
	root.Description = kind.GetDescription()
	root.Properties["spec"].target, status["atProvider"].target = spec, atProvider
	if forProvider := spec.Properties["forProvider"]; forProvider != nil && forProvider.Description == "" {
		forProvider.Description = "What the thing should be. A field that is left out is not managed."
	}
	if kind.GetClass() != apiv1.KindClass_KIND_CLASS_MANAGED {
		maps.DeleteFunc(status, func(name string, _ *schema) bool { return name != "conditions" })
	}
	if !kind.GetNamespaced() {
		delete(root.Properties["metadata"].Properties, "namespace")
	}
	if kind.GetGroup() == "" && kind.GetKind() == "Secret" {
		delete(root.Properties, "spec")
	} else {
		delete(root.Properties, "stringData")
		delete(root.Properties, "data")
	}
	return Field{place: placeOf(root)}, nil
}

// Members returns the fields directly within f, by name.
func (f Field) Members() []Field {
	schemas, required := map[string][]*schema{}, map[string]bool{}
	for _, level := range f.place.withElements() {
		for _, s := range level {
			for name, member := range s.Properties {
				schemas[name], required[name] = append(schemas[name], member), level.requires(name)
			}
		}
	}
	var members []Field
	for _, name := range slices.Sorted(maps.Keys(schemas)) {
		path := strings.TrimPrefix(f.Path+"."+name, ".")
		members = append(members, Field{Name: name, Path: path, required: required[name], place: placeOf(schemas[name]...)})
	}
	return members
}

// All yields every field within f, each before its members and with its depth
// from 0. A field that contains itself is not entered again.
func (f Field) All() iter.Seq2[int, Field] {
	return func(yield func(int, Field) bool) { f.descend(nil, yield) }
}

func (f Field) descend(ancestors []Field, yield func(int, Field) bool) bool {
	for _, member := range f.Members() {
		recurs := slices.ContainsFunc(ancestors, func(a Field) bool { return slices.Equal(a.place, member.place) })
		if !yield(len(ancestors), member) || !recurs && !member.descend(append(slices.Clip(ancestors), member), yield) {
			return false
		}
	}
	return true
}

// Within returns the field at a path of names, and whether there is one.
func (f Field) Within(names ...string) (Field, bool) {
	for _, name := range names {
		members := f.Members()
		i := slices.IndexFunc(members, func(member Field) bool { return member.Name == name })
		if i < 0 {
			return Field{}, false
		}
		f = members[i]
	}
	return f, true
}

// Settings returns the part of a manifest that is the kind's own: spec.forProvider,
// or else spec. No other field has any.
func (f Field) Settings() (Field, bool) {
	if f.Path != "" {
		return Field{}, false
	}
	if forProvider, ok := f.Within("spec", "forProvider"); ok {
		return forProvider, true
	}
	return f.Within("spec")
}

// Find returns the field of a manifest at a path, which may leave out a leading
// spec.forProvider, spec, status.atProvider or status.
func (f Field) Find(names ...string) (Field, error) {
	candidates := f.Members()
	for _, start := range [][]string{{"spec", "forProvider"}, {"spec"}, {"status", "atProvider"}, {"status"}} {
		parent, _ := f.Within(start...)
		candidates = append(candidates, parent.Members()...)
	}
	for _, name := range names {
		var known []string
		for _, candidate := range candidates {
			known = append(known, candidate.Name)
		}
		i := slices.Index(known, name)
		if i < 0 {
			return Field{}, noField(f, name, known)
		}
		f = candidates[i]
		candidates = f.Members()
	}
	return f, nil
}

func noField(parent Field, name string, known []string) error {
	hint := suggest.DidYouMean(name, known)
	if hint == "" {
		hint = "; --recursive on the kind lists its fields"
	}
	if parent.Path == "" {
		return fmt.Errorf("there is no field %q%s", name, hint)
	}
	return fmt.Errorf("%s has no field %q%s", parent.Path, name, hint)
}
