package schema

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/suggest"
)

// valueType says what a keyword's value contains. Zero means a plain value.
type valueType int

const (
	// schemas is one schema, or a list of them.
	schemas valueType = iota + 1
	namedSchemas
)

// keyword describes a schema keyword that either has an effect or is known to be only an annotation.
type keyword struct {
	valueType valueType
	// onlyFor is the type of the values that the keyword applies to, or "" for all types.
	onlyFor string
	// conditional is true if the keyword's schemas apply only to some values.
	conditional bool
}

var keywords = func() map[string]keyword {
	all := map[string]keyword{}
	for k, names := range map[keyword]string{
		{}: "$schema $id $ref $anchor $dynamicRef $dynamicAnchor $comment type enum const format default title description " +
			"example examples externalDocs deprecated readOnly writeOnly nullable " + rulesKeyword +
			" x-kubernetes-preserve-unknown-fields x-kubernetes-int-or-string x-kubernetes-map-type" +
			" x-setpoint-sensitive x-setpoint-accepts-secret x-setpoint-immutable x-setpoint-unordered",
		{onlyFor: "number"}: "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf",
		{onlyFor: "string"}: "minLength maxLength pattern",
		{onlyFor: "array"}: "minItems maxItems uniqueItems minContains maxContains " +
			"x-kubernetes-list-type x-kubernetes-list-map-keys",
		{onlyFor: "object"}:                          "required minProperties maxProperties dependentRequired",
		{valueType: schemas}:                         "allOf",
		{valueType: schemas, conditional: true}:      "anyOf oneOf not if then else",
		{valueType: schemas, onlyFor: "array"}:       "items",
		{valueType: schemas, onlyFor: "object"}:      "additionalProperties",
		{valueType: namedSchemas}:                    "$defs definitions",
		{valueType: namedSchemas, onlyFor: "object"}: "properties patternProperties",
		{schemas, "array", true}:                     "prefixItems contains unevaluatedItems",
		{schemas, "object", true}:                    "propertyNames unevaluatedProperties",
		{namedSchemas, "object", true}:               "dependentSchemas dependencies",
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = k
		}
	}
	return all
}()

// Lint returns the first part of a schema that would have no effect, with its path in the schema, or nil.
func Lint(doc any) *jsondoc.Error {
	l := linter{}
	if problem := l.schema("", doc, place{}); problem != nil {
		return problem
	}
	// The linter does not follow a $ref, so it cannot tell whether a conditional one leads to a definition with
	// rules.
	if l.rulesInDefinitions && l.conditionalRef != "" {
		return &jsondoc.Error{Path: l.conditionalRef, Problem: "is not allowed here while a definition has " + rulesKeyword}
	}
	return nil
}

type linter struct {
	rulesInDefinitions bool
	// conditionalRef is the path of a $ref that applies only to some values.
	conditionalRef string
}

// place describes the keywords that a schema is nested in.
type place struct{ conditional, list, definition bool }

func (l *linter) schema(path string, v any, in place) *jsondoc.Error {
	if list, isList := v.([]any); isList {
		for i, element := range list {
			if problem := l.schema(fieldpath.Index(path, i), element, in); problem != nil {
				return problem
			}
		}
	}
	object, _ := v.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(object)) {
		if problem := l.keyword(fieldpath.Key(path, name), name, object, in); problem != nil {
			return problem
		}
	}
	return nil
}

func (l *linter) keyword(path, name string, object map[string]any, in place) *jsondoc.Error {
	if problem := keywordProblem(name, object); problem != "" {
		return &jsondoc.Error{Path: path, Problem: problem}
	}
	if name == rulesKeyword {
		l.rulesInDefinitions = l.rulesInDefinitions || in.definition
		return lintRules(path, object[name], in)
	}
	if name == "$ref" && in.conditional {
		l.conditionalRef = cmp.Or(l.conditionalRef, path)
	}
	k := keywords[name]
	in.conditional = in.conditional || k.conditional
	in.list = in.list || k.onlyFor == "array"
	in.definition = in.definition || name == "$defs" || name == "definitions"
	if k.valueType == schemas {
		return l.schema(path, object[name], in)
	}
	members, _ := object[name].(map[string]any)
	for _, member := range slices.Sorted(maps.Keys(members)) {
		if k.valueType != namedSchemas {
			break
		}
		if problem := l.schema(fieldpath.Key(path, member), members[member], in); problem != nil {
			return problem
		}
	}
	return nil
}

// keywordProblem says why a keyword of a schema would have no effect, or returns "".
func keywordProblem(name string, object map[string]any) string {
	k, known := keywords[name]
	stated, _ := object["type"].(string)
	switch value := object[name]; {
	case !known:
		return "unknown keyword" + suggest.DidYouMean(name, slices.Sorted(maps.Keys(keywords)))
	case k.onlyFor != "" && stated != "" && k.onlyFor != strings.Replace(stated, "integer", "number", 1):
		return fmt.Sprintf("is for the type %s, and has no effect on the type %s", k.onlyFor, stated)
	case (name == "then" || name == "else") && object["if"] == nil:
		return "has no effect without if"
	case name == "x-kubernetes-list-type" && value != "atomic" && value != "set" && value != "map":
		return "must be atomic, set or map"
	case name == "format":
		formats := slices.Clone(standardFormats)
		for _, format := range kubernetesFormats {
			formats = append(formats, format.Name)
		}
		if text, _ := value.(string); !slices.Contains(formats, text) {
			return fmt.Sprintf("unknown format %s%s", jsondoc.Encode(value), suggest.DidYouMean(text, formats))
		}
	}
	return ""
}

func lintRules(path string, v any, in place) *jsondoc.Error {
	entries, isList := v.([]any)
	if !isList {
		return &jsondoc.Error{Path: path, Problem: "must be a list of rules"}
	}
	if in.conditional {
		return &jsondoc.Error{
			Path: path, Problem: "is not allowed within anyOf, oneOf, not, if and the like; put the condition in the rule",
		}
	}
	for i, entry := range entries {
		r, err := compileRule(entry)
		if err != nil {
			return &jsondoc.Error{Path: fieldpath.Index(path, i), Problem: err.Error()}
		}
		if r.transition && (in.list || in.definition) {
			return &jsondoc.Error{
				Path:    fieldpath.Index(path, i),
				Problem: "cannot read oldSelf within a list or a definition; move the rule up to the list or the field",
			}
		}
	}
	return nil
}
