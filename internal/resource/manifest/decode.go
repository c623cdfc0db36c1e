package manifest

import (
	"encoding/base64"
	"maps"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/suggest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Decode reads a manifest, given as a jsondoc value, and returns every error outside its spec, which the server
// validates. The status, generation and timestamps belong to the server and are ignored, so that an exported
// manifest reads like the original. No error quotes a value.
func Decode(v any) (*apiv1.Resource, []*jsondoc.Error) {
	var d decoder
	doc := d.object("", v)
	r := &apiv1.Resource{ApiVersion: d.text("apiVersion", doc["apiVersion"]), Kind: d.text("kind", doc["kind"])}
	topLevel := TopLevelFields(r.GetApiVersion(), r.GetKind())
	known := []string{"apiVersion", "kind", "metadata", "spec", "status", "stringData", "data"}
	d.object("", doc, append(known, topLevel...)...)
	r.Metadata = d.metadata(doc["metadata"])
	r.StringData = d.textMap("stringData", doc["stringData"])
	if r.GetKind() == SecretKind || r.GetKind() == "" {
		r.Data = d.base64Map("data", doc["data"])
	} else if !slices.Contains(topLevel, "data") && len(d.object("data", doc["data"])) > 0 {
		d.fault("data", "only a Secret and a ConfigMap have this field")
	}
	switch spec := d.object("spec", doc["spec"]); {
	case topLevel != nil && len(spec) > 0:
		d.fault("spec", "unknown field; a "+r.GetKind()+" has its fields at the top level")
	case topLevel != nil:
		r.Spec = d.topLevel(doc, topLevel)
	case spec != nil:
		r.Spec = jsondoc.Encode(spec)
	}
	return r, d.faults
}

// topLevel returns the spec that some top-level fields make up, or "" if the manifest has none of them.
func (d *decoder) topLevel(doc map[string]any, fields []string) string {
	spec := map[string]any{}
	for _, field := range fields {
		if doc[field] == nil {
			continue
		}
		spec[field] = doc[field]
		if _, isObject := doc[field].(map[string]any); isObject {
			d.textMap(field, doc[field])
		}
	}
	if len(spec) == 0 {
		return ""
	}
	return jsondoc.Encode(spec)
}

type decoder struct{ faults []*jsondoc.Error }

func (d *decoder) fault(path, problem string) {
	d.faults = append(d.faults, &jsondoc.Error{Path: path, Problem: problem})
}

func (d *decoder) metadata(v any) *apiv1.Metadata {
	doc := d.object("metadata", v, "name", "namespace", "uid", "labels", "annotations", "generation",
		"resourceVersion", "creationTimestamp", "deletionTimestamp", "finalizers", "ownerReferences")
	m := &apiv1.Metadata{
		Name:            d.text("metadata.name", doc["name"]),
		Namespace:       d.text("metadata.namespace", doc["namespace"]),
		Uid:             d.text("metadata.uid", doc["uid"]),
		ResourceVersion: d.text("metadata.resourceVersion", doc["resourceVersion"]),
		Labels:          d.textMap("metadata.labels", doc["labels"]),
		Annotations:     d.textMap("metadata.annotations", doc["annotations"]),
	}
	for i, finalizer := range d.list("metadata.finalizers", doc["finalizers"]) {
		m.Finalizers = append(m.Finalizers, d.text(fieldpath.Index("metadata.finalizers", i), finalizer))
	}
	for i, element := range d.list("metadata.ownerReferences", doc["ownerReferences"]) {
		path := fieldpath.Index("metadata.ownerReferences", i)
		owner := d.object(path, element, "apiVersion", "kind", "name", "uid")
		field := func(key string) string { return d.text(fieldpath.Key(path, key), owner[key]) }
		m.OwnerReferences = append(m.OwnerReferences, &apiv1.OwnerReference{
			ApiVersion: field("apiVersion"), Kind: field("kind"), Name: field("name"), Uid: field("uid"),
		})
	}
	return m
}

// object returns nil for null. With no known keys, any key will do.
func (d *decoder) object(path string, v any, known ...string) map[string]any {
	object, ok := v.(map[string]any)
	if !ok && v != nil {
		d.fault(path, "must be an object, not "+jsondoc.TypeName(v))
	}
	if len(known) == 0 {
		return object
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if !slices.Contains(known, key) {
			d.fault(fieldpath.Key(path, key), "unknown field"+suggest.DidYouMean(key, known))
		}
	}
	return object
}

func (d *decoder) list(path string, v any) []any {
	list, ok := v.([]any)
	if !ok && v != nil {
		d.fault(path, "must be a list, not "+jsondoc.TypeName(v))
	}
	return list
}

func (d *decoder) text(path string, v any) string {
	s, ok := v.(string)
	if !ok && v != nil {
		d.fault(path, "must be a string, not "+jsondoc.TypeName(v)+"; put it in quotes")
	}
	return s
}

func (d *decoder) textMap(path string, v any) map[string]string {
	object := d.object(path, v)
	if len(object) == 0 {
		return nil
	}
	values := make(map[string]string, len(object))
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if object[key] == nil {
			d.fault(fieldpath.Key(path, key), `has no value; write "" for an empty one`)
		}
		values[key] = d.text(fieldpath.Key(path, key), object[key])
	}
	return values
}

func (d *decoder) base64Map(path string, v any) map[string][]byte {
	encoded := d.textMap(path, v)
	if encoded == nil {
		return nil
	}
	values := make(map[string][]byte, len(encoded))
	for _, key := range slices.Sorted(maps.Keys(encoded)) {
		value, err := base64.StdEncoding.DecodeString(encoded[key])
		if err != nil {
			d.fault(fieldpath.Key(path, key), "is not base64; plain text goes under stringData")
		}
		values[key] = value
	}
	return values
}
