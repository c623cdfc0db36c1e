package schema_test

import (
	"slices"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/services/state/internal/model/schema"
)

func FuzzAnySchemaReportsTheSameErrorsEachTime(f *testing.F) {
	f.Add(`{"properties":{"a":{"$ref":"#"},"b":{"enum":[1],"x-setpoint-immutable":true}},`+
		`"required":["c"],"additionalProperties":false}`, `{"a":{"b":2},"d":1}`)
	f.Add(`{"items":{"anyOf":[{"type":"string","pattern":"^a"},{"minimum":3}]}}`, `["b",1]`)
	f.Fuzz(func(t *testing.T, text, document string) {
		s, err := schema.Compile(text)
		doc, docErr := jsondoc.Parse(document)
		if err != nil || docErr != nil {
			return
		}
		paths := func() (all []string) {
			for _, fault := range s.Check(doc, nil) {
				if _, err := fieldpath.Parse(fault.Path); err != nil || fault.Problem == "" {
					t.Errorf("the error %+v has an invalid path or no message", fault)
				}
				all = append(all, fault.Path)
			}
			return all
		}
		if first, second := paths(), paths(); !slices.Equal(first, second) {
			t.Errorf("the errors are at %q, and then at %q", first, second)
		}
	})
}
