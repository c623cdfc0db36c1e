// Package schema validates specs against JSON Schemas, with errors that name the field. Compiling a schema never
// reads a file or uses the network.
package schema

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/suggest"
)

// MaxDepth bounds how deeply a schema nests.
const MaxDepth = 256

// Schema is a compiled schema. It is safe for concurrent use.
type Schema struct {
	compiled *jsonschema.Schema
	// Shape describes the structure of the documents that the schema accepts.
	Shape *Shape
	// hasRules is true if the schema has x-kubernetes-validations.
	hasRules bool
	// limitCost is true if the schema comes from a user.
	limitCost bool
}

// Compile compiles a provider's schema, which must be self-contained. Its formats are not enforced.
func Compile(text string) (*Schema, error) { return compile(text, false) }

// CompileDefined compiles the schema of a KindDefinition. Its formats and Kubernetes keywords are enforced too.
func CompileDefined(text string) (*Schema, error) { return compile(text, true) }

func compile(text string, defined bool) (*Schema, error) {
	doc, err := jsondoc.ParseDepth(text, MaxDepth)
	if err != nil {
		return nil, err
	}
	const url = "setpoint:///spec"
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.RegisterVocabulary(vocabulary())
	compiler.AssertVocabs()
	s := &Schema{limitCost: defined}
	if defined {
		compiler.AssertFormat()
		for _, format := range kubernetesFormats {
			compiler.RegisterFormat(format)
		}
		for _, vocabulary := range kubernetesVocabularies(s) {
			compiler.RegisterVocabulary(vocabulary)
		}
	}
	// With an empty loader, a $ref cannot read a file or fetch a URL.
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(url, doc); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(url)
	if err != nil {
		return nil, err
	}
	s.compiled = compiled
	s.Shape = shapeOf(compiled)
	return s, nil
}

// Check returns what is wrong with doc, ordered by path. Values at or below the skipped paths are not checked, and
// may be absent.
func (s *Schema) Check(doc any, skipped []string) []*jsondoc.Error {
	if s.limitCost && s.tooCostly(doc) {
		return []*jsondoc.Error{{Problem: "is past the cost limit, because its schema checks the same values too often"}}
	}
	err := s.compiled.Validate(doc)
	if err == nil {
		return nil
	}
	failure, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return []*jsondoc.Error{{Problem: err.Error()}}
	}
	c := explainer{doc: doc, shape: s.Shape, skipped: skipped}
	problems := c.explain(failure)
	slices.SortStableFunc(problems, func(a, b *jsondoc.Error) int { return strings.Compare(a.Path, b.Path) })
	return problems
}

type explainer struct {
	doc     any
	shape   *Shape
	skipped []string
}

func (c explainer) explain(failure *jsonschema.ValidationError) []*jsondoc.Error {
	path, value, shape := c.locate(failure.InstanceLocation)
	if slices.ContainsFunc(c.skipped, func(parent string) bool { return fieldpath.Within(path, parent) }) {
		return nil
	}
	var problems []*jsondoc.Error
	add := func(path, problem string) { problems = append(problems, &jsondoc.Error{Path: path, Problem: problem}) }
	switch k := failure.ErrorKind.(type) {
	case *kind.AdditionalProperties:
		for _, name := range k.Properties {
			add(fieldpath.Key(path, name), "unknown field"+suggest.DidYouMean(name, shape.Fields()))
		}
	case *kind.Required:
		for _, name := range k.Missing {
			if missing := fieldpath.Key(path, name); !slices.Contains(c.skipped, missing) {
				add(missing, "is required")
			}
		}
	case *kind.Type:
		add(path, wrongType(k.Want, value))
	case *kind.Enum:
		add(path, fmt.Sprintf("must be one of %s, not %s", jsondoc.Encode(k.Want), jsondoc.Encode(value)))
	case *kind.Minimum:
		add(path, fmt.Sprintf("must be at least %s, not %s", k.Want.RatString(), jsondoc.Encode(value)))
	case *kind.Maximum:
		add(path, fmt.Sprintf("must be at most %s, not %s", k.Want.RatString(), jsondoc.Encode(value)))
	case *kind.Pattern:
		// The value is not quoted, because a pattern may exist to keep credentials out of a URL.
		add(path, fmt.Sprintf("must match the pattern %s; setpoint explain describes the field", k.Want))
	case *kind.Format:
		add(path, "must have the format "+k.Want)
	case *kind.AnyOf, *kind.OneOf:
		return c.explainAlternatives(failure, path)
	default:
		if len(failure.Causes) == 0 {
			add(path, k.LocalizedString(message.NewPrinter(language.English)))
		}
		for _, cause := range failure.Causes {
			problems = append(problems, c.explain(cause)...)
		}
	}
	return problems
}

// explainAlternatives reports the problems of the alternative that has the fewest. An alternative that fails only at
// skipped paths has none.
func (c explainer) explainAlternatives(failure *jsonschema.ValidationError, path string) []*jsondoc.Error {
	nearest := []*jsondoc.Error{{Path: path, Problem: "matches more than one of the allowed forms"}}
	for i, cause := range failure.Causes {
		if problems := c.explain(cause); i == 0 || len(problems) < len(nearest) {
			nearest = problems
		}
	}
	return nearest
}

func (c explainer) locate(location []string) (path string, value any, shape *Shape) {
	value = c.doc
	shape = c.shape
	for _, step := range location {
		switch parent := value.(type) {
		case []any:
			if i, err := strconv.Atoi(step); err == nil && i < len(parent) {
				path = fieldpath.Index(path, i)
				value = parent[i]
				shape = shape.Element()
			}
		case map[string]any:
			path = fieldpath.Key(path, step)
			value = parent[step]
			shape = shape.Member(step)
		}
	}
	return path, value, shape
}

func wrongType(want []string, got any) string {
	names := map[string]string{
		"array": "a list", "boolean": "true or false", "integer": "a whole number",
		"number": "a number", "object": "an object", "string": "a string",
	}
	var wanted []string
	for _, t := range want {
		if name, ok := names[t]; ok {
			wanted = append(wanted, name)
		}
	}
	if len(wanted) == 0 {
		wanted = want
	}
	return fmt.Sprintf("must be %s, not %s", strings.Join(wanted, " or "), jsondoc.TypeName(got))
}
