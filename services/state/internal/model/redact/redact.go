// Package redact hides the credentials that a ProviderConfig contains in plain text.
//
// The store keeps such values as they were applied. Any code that gives a spec to a client, a controller or another
// resource must pass it through this package first.
package redact

import (
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/reference"
	"github.com/setpoint/setpoint/services/state/internal/model/schema"
)

// MayApply is a quick test. If it returns false, the resource has nothing to redact.
func MayApply(r *apiv1.Resource) bool { return r.GetKind() == "ProviderConfig" }

// Resource returns a redacted copy of r, or r itself if it has nothing to redact.
func Resource(kinds *catalog.Catalog, r *apiv1.Resource) *apiv1.Resource {
	if !MayApply(r) {
		return r
	}
	spec := Spec(kinds.Get(key.KindOf(r)), r.GetSpec())
	if spec == r.GetSpec() {
		return r
	}
	shown := proto.CloneOf(r)
	shown.Spec = spec
	return shown
}

// Spec returns a redacted spec. The kind may be nil.
func Spec(kind *catalog.Kind, spec string) string { return hide(shapeOf(kind), spec) }

// Changes redacts, in place, changes whose paths are manifest paths.
func Changes(kind *catalog.Kind, changes []*apiv1.FieldChange) {
	root := shapeOf(kind)
	for _, c := range changes {
		path, inSpec := strings.CutPrefix(c.GetPath(), "spec")
		if root == nil || !inSpec {
			continue
		}
		shape := root
		steps, _ := fieldpath.Parse(strings.TrimPrefix(path, ".")) // The path "spec" has no further steps.
		for _, step := range steps {
			if step.IsIndex {
				shape = shape.Element()
			} else {
				shape = shape.Member(step.Key)
			}
		}
		c.Before = hide(shape, c.GetBefore())
		c.After = hide(shape, c.GetAfter())
		if c.GetBefore() == c.GetAfter() {
			c.Before = ""
			c.After = ""
			c.Sensitive = true
		}
	}
}

// Restore takes a spec that was edited from a redacted one, and replaces its placeholders with the values in the
// stored spec. It also returns the paths of the placeholders that have no such value.
func Restore(kind *catalog.Kind, spec, stored string) (restored string, lost []string) {
	shape := shapeOf(kind)
	if shape == nil || !strings.Contains(spec, mask.Placeholder) {
		return spec, nil
	}
	was, _ := jsondoc.Parse(stored) // A new resource has no spec.
	restored = replaceIn(shape, spec, func(path, value string, masked bool) string {
		whole := masked && value == mask.Placeholder
		if !whole && !mask.InURL(value) {
			return value
		}
		found, _ := jsondoc.Follow(was, path)
		original, ok := found.(string)
		// If the URL has changed, its password is not restored, because it could be sent to another host.
		if !ok || !whole && mask.URLs(original) != value {
			lost = append(lost, path)
		}
		return original
	})
	return restored, lost
}

// shapeOf returns nil for a kind that has nothing to redact.
func shapeOf(kind *catalog.Kind) *schema.Shape {
	if kind == nil || !kind.IsConfig() {
		return nil
	}
	s, err := kind.Schema()
	if err != nil {
		return nil // No resource of such a kind can have been admitted.
	}
	return s.Shape
}

func hide(shape *schema.Shape, text string) string {
	return replaceIn(shape, text, func(_, value string, masked bool) string {
		if masked {
			return mask.Placeholder
		}
		return mask.URLs(value)
	})
}

// replacer returns the replacement for the string at a path. Masked is true if the schema hides the whole value.
type replacer func(path, value string, masked bool) string

// replaceIn applies replace to every non-empty string in JSON text.
func replaceIn(shape *schema.Shape, text string, replace replacer) string {
	if shape == nil || text == "" {
		return text
	}
	doc, _ := jsondoc.Parse(text) // It was encoded by this service.
	return jsondoc.Encode(walk(shape, "", doc, replace))
}

func walk(shape *schema.Shape, path string, v any, replace replacer) any {
	switch v := v.(type) {
	case string:
		if v != "" {
			return replace(path, v, shape.Masked())
		}
	case []any:
		for i, element := range v {
			v[i] = walk(shape.Element(), fieldpath.Index(path, i), element, replace)
		}
	case map[string]any:
		if reference.Is(v) {
			return v
		}
		for name, member := range v {
			v[name] = walk(shape.Member(name), fieldpath.Key(path, name), member, replace)
		}
	}
	return v
}
