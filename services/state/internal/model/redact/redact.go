// Package redact hides the credentials that the spec of a ProviderConfig or of a managed resource contains in plain
// text: the fields that its schema marks as masked, and the passwords in URLs.
//
// The store keeps such values as they were applied. Any code that gives a spec to a client, a controller or another
// resource must pass it through this package first.
package redact

import (
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/reference"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/schema"
	"github.com/setpoint/setpoint/services/state/internal/model/spelling"
)

// Resource returns a redacted copy of r, or r itself if it has nothing to redact.
func Resource(kinds *catalog.Catalog, r *apiv1.Resource) *apiv1.Resource {
	spec := Spec(kinds.Get(key.KindOf(r)), r.GetSpec())
	if spec == r.GetSpec() {
		return r
	}
	shown := proto.CloneOf(r)
	shown.Spec = spec //nolint:forbidigo // This copy is only shown, never stored.
	return shown
}

// Shown returns a resource as a client or a controller sees it: redacted, and in the spelling in which it was applied.
// That may be r itself.
func Shown(kinds *catalog.Catalog, r *apiv1.Resource) *apiv1.Resource {
	return spelling.Show(Resource(kinds, r))
}

// Spec returns a redacted spec. The kind may be nil.
func Spec(kind *catalog.Kind, spec string) string {
	// Most specs have nothing to hide, and are not worth parsing.
	if kind == nil || !strings.Contains(spec, "://") && !kind.HasMaskedFields() {
		return spec
	}
	return hide(shapeOf(kind), spec)
}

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
			} else if shape == root && step.Key == "initProvider" && kind.Managed() {
				shape = shape.Member("forProvider")
			} else {
				shape = shape.Member(step.Key)
			}
		}
		differs := c.GetBefore() != c.GetAfter()
		c.Before = hide(shape, c.GetBefore())
		c.After = hide(shape, c.GetAfter())
		// A change of only a pair's value does not say whether the pair is named like a credential.
		valueOfPair := strings.HasSuffix(path, ".value") && shape.AcceptsSecret()
		if differs && (valueOfPair || c.GetBefore() == c.GetAfter()) {
			c.Before = ""
			c.After = ""
			c.Sensitive = true
		}
	}
}

// shapeOf returns nil for a kind that has nothing to redact.
func shapeOf(kind *catalog.Kind) *schema.Shape {
	if kind == nil || !kind.IsConfig() && !kind.Managed() {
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
		if reference.IsBuilt(v) {
			// Each literal part is hidden as the whole string would be.
			for marker, operand := range v {
				v[marker] = walk(nil, fieldpath.Key(path, marker), operand, func(path, value string, _ bool) string {
					return replace(path, value, shape.Masked())
				})
			}
		}
		if reference.Is(v) {
			return v
		}
		for name, member := range v {
			if text, _ := member.(string); name == "value" && text != "" && isCredentialPair(shape, v) {
				v[name] = replace(fieldpath.Key(path, name), text, true)
			} else {
				v[name] = walk(shape.Member(name), fieldpath.Key(path, name), member, replace)
			}
		}
	}
	return v
}

var credentialName = regexp.MustCompile(mask.CredentialName)

// isCredentialPair reports whether an object is a variable or a header, such as {name: DB_PASSWORD, value: …}, that is
// named like a credential.
func isCredentialPair(shape *schema.Shape, pair map[string]any) bool {
	return shape.Member("value").AcceptsSecret() && slices.ContainsFunc([]string{"name", "key"}, func(member string) bool {
		name, _ := pair[member].(string)
		return credentialName.MatchString(name)
	})
}
