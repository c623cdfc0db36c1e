// Package fields turns a kind's schemas into the tree of fields in its manifests.
//
// It validates nothing, and ignores the schema keywords that it does not know.
package fields

import (
	_ "embed"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/suggest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// manifestSchema describes the parts of a manifest for which the server has no schema.
//
//go:embed manifest.json
var manifestSchema string

// Field is one field of a manifest. The members of a list or a map are the members of its elements.
type Field struct {
	// Name and Path are empty for the manifest itself.
	Name, Path string

	required bool
	schemas  schemaSet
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
	root := parts[0]
	spec := parts[1]
	atProvider := parts[2]
	status := root.Properties["status"].Properties
	root.Description = kind.GetDescription()
	root.Properties["spec"].target = spec
	status["atProvider"].target = atProvider
	if forProvider := spec.Properties["forProvider"]; forProvider != nil && forProvider.Description == "" {
		forProvider.Description = "The desired state of the external resource. A field that is left out is not managed."
	}
	if kind.GetClass() != apiv1.KindClass_KIND_CLASS_MANAGED {
		maps.DeleteFunc(status, func(name string, _ *schema) bool { return name != "conditions" })
	}
	if !kind.GetNamespaced() {
		delete(root.Properties["metadata"].Properties, "namespace")
	}
	if kind.GetGroup() != "" || kind.GetKind() != manifest.SecretKind {
		delete(root.Properties, "stringData")
		delete(root.Properties, "data")
	}
	if manifest.SpecPath(manifest.APIVersion(kind.GetGroup(), kind.GetVersion()), kind.GetKind()) == "" {
		delete(root.Properties, "spec")
		maps.Copy(root.Properties, spec.Properties)
	}
	return Field{schemas: schemaSetOf(root)}, nil
}

// Members returns the fields directly within f, by name.
func (f Field) Members() []Field {
	schemas := map[string][]*schema{}
	required := map[string]bool{}
	for _, level := range f.schemas.withElements() {
		for _, s := range level {
			for name, member := range s.Properties {
				schemas[name] = append(schemas[name], member)
				required[name] = level.requires(name)
			}
		}
	}
	var members []Field
	for _, name := range slices.Sorted(maps.Keys(schemas)) {
		path := strings.TrimPrefix(f.Path+"."+name, ".")
		members = append(members, Field{
			Name: name, Path: path, required: required[name], schemas: schemaSetOf(schemas[name]...),
		})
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
		recurs := slices.ContainsFunc(ancestors, func(a Field) bool { return slices.Equal(a.schemas, member.schemas) })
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

// Settings returns the part of a manifest that is specific to its kind: spec.forProvider, or else spec. It returns
// false unless f is the whole manifest.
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
