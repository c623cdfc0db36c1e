package providertest

import (
	"errors"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

const maxSchemaDepth = 254

// schema is a compiled JSON Schema. It is not safe for concurrent use.
type schema struct {
	compiled *jsonschema.Schema
	// identity has the fields that say where an external resource is.
	identity []string
	// collected collects the sensitive values of the document that is being validated.
	collected *sensitiveValues
}

// sensitiveValues implements the keyword "x-setpoint-sensitive". Because the validator walks the document, such
// values are also found behind $ref, allOf and similar keywords.
type sensitiveValues []string

func (s *sensitiveValues) Validate(_ *jsonschema.ValidatorContext, v any) {
	if text, ok := v.(string); ok {
		*s = append(*s, text)
	}
}

func compile(text string) (*schema, error) {
	parsed, err := jsondoc.ParseDepth(text, maxSchemaDepth)
	if err != nil {
		return nil, err
	}
	doc, ok := parsed.(map[string]any)
	if !ok {
		return nil, errors.New("must be an object")
	}
	s := &schema{collected: &sensitiveValues{}}
	const url = "setpoint:///schema"
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.RegisterVocabulary(&jsonschema.Vocabulary{
		URL: "setpoint:///vocabulary",
		Compile: func(_ *jsonschema.CompilerContext, keywords map[string]any) (jsonschema.SchemaExt, error) {
			if keywords["x-setpoint-sensitive"] == true {
				return s.collected, nil
			}
			return nil, nil
		},
	})
	compiler.AssertVocabs()
	// Without a loader, a $ref can read no file and fetch nothing.
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(url, doc); err != nil {
		return nil, err
	}
	if s.compiled, err = compiler.Compile(url); err != nil {
		return nil, errors.New(strings.Join(strings.Fields(err.Error()), " "))
	}
	properties, _ := doc["properties"].(map[string]any)
	for name, property := range properties {
		if keywords, _ := property.(map[string]any); keywords["x-setpoint-identity"] == true {
			s.identity = append(s.identity, name)
		}
	}
	slices.Sort(s.identity)
	return s, nil
}

// check validates doc, and returns the problems as a one-line error.
func (s *schema) check(doc map[string]any) error {
	err := s.compiled.Validate(doc)
	if err == nil {
		return nil
	}
	// The first line has only the schema's placeholder URL.
	_, causes, _ := strings.Cut(err.Error(), "\n")
	var problems []string
	for line := range strings.Lines(causes) {
		problems = append(problems, strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(line), "- "), "at '': "))
	}
	return errors.New("does not fit its schema: " + strings.Join(problems, "; "))
}

// sensitive returns the values in doc that must come from Secrets.
func (s *schema) sensitive(doc map[string]any) []string {
	*s.collected = nil
	_ = s.compiled.Validate(doc) // An invalid document has secrets too.
	return *s.collected
}
