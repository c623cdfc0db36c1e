package spelling

import (
	"cmp"
	"maps"
	"strings"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/reference"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const annotationsPath = "metadata.annotations"

// Show returns a stored resource as it was written. That is r itself if it needed no translation. Any redaction must be
// done before.
func Show(r *apiv1.Resource) *apiv1.Resource {
	if !OccursIn(r.GetSpec()) {
		return r
	}
	spec, _ := jsondoc.ParseObject(r.GetSpec()) // It was encoded by this service.
	naming, name := showSpec(spec)
	shown := proto.CloneOf(r)
	shown.Spec = jsondoc.Encode(spec) //nolint:forbidigo // This copy is only shown, never stored.
	shown.ApiVersion, shown.Kind = cmp.Or(naming.APIVersion, r.GetApiVersion()), cmp.Or(naming.Kind, r.GetKind())

	meta := shown.GetMetadata()
	_, annotated := meta.GetAnnotations()[manifest.ExternalName]
	switch {
	case naming.IdentifierField != "":
		name = gjson.Get(r.GetStatus(), "atProvider.id").String()
		delete(meta.GetAnnotations(), manifest.ExternalName)
	case !annotated && name == meta.GetName():
		name = ""
	}
	if name != "" {
		annotations := map[string]string{}
		maps.Copy(annotations, meta.GetAnnotations())
		annotations[manifest.ExternalName] = name
		meta.Annotations = annotations
	}
	return shown
}

// ShowSpec is Show for only a spec.
func ShowSpec(text string) string {
	if !OccursIn(text) {
		return text
	}
	spec, _ := jsondoc.ParseObject(text) // It was encoded by this service.
	showSpec(spec)
	return jsondoc.Encode(spec)
}

// showSpec turns a stored spec into the written one. It returns the external name, if that was stored in the spec.
func showSpec(spec map[string]any) (naming Naming, externalName string) {
	n := takeNotes(spec)
	n.restoreFields(spec)
	if n.IdentifierField != "" {
		put(spec, inForProvider(n.IdentifierField), n.Identifier)
	}
	if n.NameField != "" {
		externalName, _ = take(spec, inForProvider(n.NameField)).(string)
	}
	return n.Naming, strings.TrimPrefix(externalName, n.NamePrefix)
}

func inForProvider(field string) string { return fieldpath.Key(forProvider, field) }

// RestoreFields gives a stored spec its written fields back, and keeps its naming. Specs in that form can be merged
// field by field, and Reread accepts the result.
func RestoreFields(spec map[string]any) {
	n := takeNotes(spec)
	n.restoreFields(spec)
	notes{Naming: n.Naming}.addTo(spec)
}

// WithoutNotes removes the notes from a stored spec, which leaves what a provider is told.
func WithoutNotes(spec map[string]any) { delete(spec, Member) }

func (n notes) restoreFields(spec map[string]any) {
	if ignored, _ := spec[ignoreFields].([]any); n.Ignored > 0 && len(ignored) > n.Ignored {
		spec[ignoreFields] = ignored[:len(ignored)-n.Ignored]
	} else if n.Ignored > 0 {
		delete(spec, ignoreFields)
	}
	for stored, written := range n.Moved {
		put(spec, written, take(spec, stored))
	}
	for path, text := range n.Overridden {
		v, _ := jsondoc.Parse(text) // It was encoded by this package.
		put(spec, path, v)
	}
	for stored, written := range n.Made {
		copyNames(take(spec, stored), n.Taken[written])
	}
	for path, v := range n.Taken {
		put(spec, path, v)
	}
}

// copyNames gives the written references the names in those that were made of them, which a move may have changed.
func copyNames(made, written any) {
	references, _ := reference.Within(made)
	list, isList := written.([]any)
	if !isList {
		list = []any{written}
	}
	for i, r := range references[:min(len(references), len(list))] {
		if object, _ := list[i].(map[string]any); object["name"] != nil {
			_, object["name"], _ = strings.Cut(r.From, "/")
		}
	}
}

// NameInSpec returns the value of the field that has the written external name of a stored spec, or "".
func NameInSpec(spec string) string {
	if !OccursIn(spec) {
		return ""
	}
	field := gjson.Get(spec, gjson.Escape(Member)+".nameField").String()
	return gjson.Get(spec, forProvider+"."+gjson.Escape(field)).String()
}

// ValueAt returns the value that a reference finds at a path of a stored resource, or nil. That is the one that Show
// gives. A field of the spec is also found under the kind's own name for it. Any redaction must be done before.
func ValueAt(r *apiv1.Resource, path string) (any, error) {
	steps, _ := fieldpath.Parse(path) // A path that is not valid has no value.
	if len(steps) == 3 && fieldpath.Within(path, annotationsPath) && !steps[2].IsIndex {
		path = fieldpath.Key(annotationsPath, manifest.AnnotationKey(steps[2].Key))
	}
	shown := r
	if !fieldpath.Within(path, "status") {
		shown = Show(r)
	}
	doc, err := manifest.Encode(shown)
	value, found := jsondoc.Follow(doc, path)
	if !found && shown != r && fieldpath.Within(path, fieldpath.Key("spec", forProvider)) {
		doc, err = manifest.Encode(r)
		value, _ = jsondoc.Follow(doc, path)
	}
	return value, err
}
