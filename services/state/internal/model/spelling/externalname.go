package spelling

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

const matchesNothing = `^\b$`

// readExternalName gives the external name the meaning that it has in Crossplane. Own says that the manifest has the
// kind's own name, under which a manifest that Crossplane would not accept keeps its meaning.
func (t *Translation) readExternalName(spec map[string]any, w Written, own bool) {
	rule := t.kind.Record.GetSpellings().GetNameField()
	fields, _ := spec[forProvider].(map[string]any)
	if rule == nil || fields == nil {
		return
	}
	name := w.Annotations[manifest.ExternalName]
	isID, _ := regexp.MatchString(cmp.Or(rule.GetIdPattern(), matchesNothing), name) // A broken pattern matches nothing.
	switch given := fields[rule.GetField()]; {
	case rule.GetOnlyInCrossplane():
		t.readIdentifier(rule, fields, w, isID)
	// An export that has the field has the id in its annotation, whatever form that takes.
	case isID, name == "" && own, given != nil && (name == "" || w.Exported):
	case given != nil && given != withPrefix(rule, name):
		t.refuse(inForProvider(rule.GetField()), fmt.Sprintf("differs from the external name, %q; keep one", name))
	default:
		fields[rule.GetField()] = withPrefix(rule, cmp.Or(name, w.Name))
		t.notes.NameField, t.notes.NamePrefix = rule.GetField(), rule.GetPrefix()
		t.NamesExisting = name != ""
		delete(w.Annotations, manifest.ExternalName)
	}
}

func withPrefix(rule *providerv1.NameField, name string) string {
	return rule.GetPrefix() + strings.TrimPrefix(name, rule.GetPrefix())
}

// readIdentifier is for a kind that is found by a name which Crossplane has in forProvider, since its external name is
// an id that the target chooses.
func (t *Translation) readIdentifier(rule *providerv1.NameField, fields map[string]any, w Written, isID bool) {
	path, name := inForProvider(rule.GetField()), w.Annotations[manifest.ExternalName]
	given := fields[rule.GetField()]
	delete(fields, rule.GetField())
	switch identifier, _ := given.(string); {
	case given == nil && isID:
		t.Problems = append(t.Problems, &jsondoc.Error{
			Path:    fieldpath.Key(annotationsPath, manifest.ExternalName),
			Problem: "is an id by which the external resource cannot be found; also give its name in spec." + path,
		})
	case given == nil:
	case identifier == "":
		t.refuse(path, "must be plain text")
	case name != "" && !isID && name != identifier:
		t.refuse(path, fmt.Sprintf("differs from the external name, %q; keep one", name))
	default:
		w.Annotations[manifest.ExternalName] = identifier
		t.notes.IdentifierField, t.notes.Identifier = rule.GetField(), identifier
		t.NamesExisting = name != ""
	}
}
