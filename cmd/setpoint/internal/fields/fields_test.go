package fields

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// A provider in another language writes its schema by hand, with more of JSON
// Schema than the Go SDK uses.
const handWritten = `{"properties": {"forProvider": {
  "$id": "setpoint:///forProvider",
  "$defs": {
    "rule": {"type": "object", "required": ["port"], "properties": {
      "port": {"type": ["integer", "null"], "minimum": 1, "maximum": 2147483647, "x-setpoint-identity": true},
      "except": {"type": "array", "items": {"$ref": "#/$defs/rule"}}
    }},
    "nest": {"type": "array", "items": {"$ref": "#/$defs/nest"}}
  },
  "allOf": [{"required": ["rules"]}],
  "oneOf": [{"required": ["size"]}, {"required": ["free"]}],
  "properties": {
    "rules": {"type": "array", "items": {"$ref": "#/$defs/rule"}, "x-setpoint-unordered": true},
    "size": {"anyOf": [{"type": "integer"}, {"enum": ["small"]}], "default": 9007199254740993},
    "tags": {"type": "object", "additionalProperties": {"type": "string"}},
    "nest": {"$ref": "#/$defs/nest"},
    "lost": {"$ref": "#/$defs/absent"},
    "free": true
  }
}}}`

func TestReferencesCombinationsAndCyclesAreFollowed(t *testing.T) {
	root, err := Of(&apiv1.Kind{Class: apiv1.KindClass_KIND_CLASS_MANAGED, SpecSchema: handWritten})
	if err != nil {
		t.Fatal(err)
	}
	settings, _ := root.Settings()
	var got []string
	for _, f := range settings.All() {
		words := append(append([]string{
			strings.TrimPrefix(f.Path, "spec.forProvider."), f.Type(), f.Range(), f.Default(),
		}, f.Attributes()...), f.Enum()...)
		got = append(got, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
	want := []string{
		"free any",
		"lost any",
		"nest [][]any",
		"rules []object required unordered",
		"rules.except []object",
		"rules.except.except []object",
		"rules.except.port integer at least 1 required identity",
		"rules.port integer at least 1 required identity",
		`size integer or string 9007199254740993 "small"`,
		"tags map[string]string",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
