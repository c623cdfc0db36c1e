package schema

import (
	"encoding/base64"
	"encoding/json"
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

// kubernetesVocabularies enforce the keywords that Kubernetes adds for CustomResourceDefinitions. They record in s
// whether it has any rules.
func kubernetesVocabularies(s *Schema) []*jsonschema.Vocabulary {
	vocabulary := func(name string, compile func(keywords map[string]any) jsonschema.SchemaExt) *jsonschema.Vocabulary {
		return &jsonschema.Vocabulary{
			URL: "setpoint:///" + name,
			Compile: func(_ *jsonschema.CompilerContext, keywords map[string]any) (jsonschema.SchemaExt, error) {
				return compile(keywords), nil
			},
		}
	}
	return []*jsonschema.Vocabulary{
		vocabulary("rules", func(keywords map[string]any) jsonschema.SchemaExt {
			var compiled rules
			entries, _ := keywords[rulesKeyword].([]any)
			for _, entry := range entries {
				// Lint refuses an invalid rule in a new definition. In a stored definition, it is skipped so that
				// the kind stays usable.
				if r, err := compileRule(entry); err == nil {
					compiled = append(compiled, r)
					s.hasRules = true
				}
			}
			if len(compiled) == 0 {
				return nil
			}
			return compiled
		}),
		vocabulary("list-type", func(keywords map[string]any) jsonschema.SchemaExt {
			if listType := keywords["x-kubernetes-list-type"]; listType != "set" && listType != "map" {
				return nil
			}
			keys, _ := keywords["x-kubernetes-list-map-keys"].([]any)
			return uniqueBy(keys)
		}),
		vocabulary("int-or-string", func(keywords map[string]any) jsonschema.SchemaExt {
			if keywords["x-kubernetes-int-or-string"] != true {
				return nil
			}
			return intOrString{}
		}),
	}
}

// uniqueBy lists the members that must make each element of a list unique. If it is empty, whole elements are
// compared.
type uniqueBy []any

func (keys uniqueBy) Validate(ctx *jsonschema.ValidatorContext, v any) {
	list, _ := v.([]any)
	seen := make(map[string]int, len(list))
	for i, element := range list {
		if object, isObject := element.(map[string]any); isObject && len(keys) > 0 {
			values := make([]any, len(keys))
			for n, key := range keys {
				name, _ := key.(string)
				values[n] = object[name]
			}
			element = values
		}
		identity := jsondoc.Encode(element)
		if first, repeated := seen[identity]; repeated {
			ctx.AddError(&kind.UniqueItems{Duplicates: [2]int{first, i}})
			return
		}
		seen[identity] = i
	}
}

type intOrString struct{}

func (intOrString) Validate(ctx *jsonschema.ValidatorContext, v any) {
	number, _ := v.(json.Number)
	if _, isString := v.(string); !isString {
		if _, err := number.Int64(); err != nil {
			ctx.AddError(&kind.Type{Want: []string{"integer", "string"}})
		}
	}
}

// standardFormats are the formats of JSON Schema, and those of OpenAPI that accept every value.
var standardFormats = []string{
	"date", "date-time", "email", "hostname", "ipv4", "ipv6", "iri", "iri-reference", "json-pointer", "regex",
	"time", "uri", "uri-reference", "uri-template", "uuid", "semver", "float", "double", "password",
}

// kubernetesFormats are the formats that Kubernetes adds, and its syntax for durations.
var kubernetesFormats = []*jsonschema.Format{
	wholeFormat("int32", 32),
	wholeFormat("int64", 64),
	textFormat("byte", base64.StdEncoding.DecodeString),
	textFormat("cidr", netip.ParsePrefix),
	textFormat("mac", net.ParseMAC),
	textFormat("duration", time.ParseDuration),
}

func textFormat[T any](name string, parse func(string) (T, error)) *jsonschema.Format {
	return &jsonschema.Format{Name: name, Validate: func(v any) (err error) {
		if text, isText := v.(string); isText {
			_, err = parse(text)
		}
		return err
	}}
}

func wholeFormat(name string, bits int) *jsonschema.Format {
	return &jsonschema.Format{Name: name, Validate: func(v any) (err error) {
		if number, isNumber := v.(json.Number); isNumber {
			_, err = strconv.ParseInt(number.String(), 10, bits)
		}
		return err
	}}
}
