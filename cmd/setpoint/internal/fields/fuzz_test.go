package fields_test

import (
	"testing"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/fields"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func FuzzTheFieldsOfAnySchemaEnd(f *testing.F) {
	f.Add(`{"properties":{"a":{"$ref":"#"},"b":{"items":{"$ref":"#/$defs/c"}}},` +
		`"$defs":{"c":{"allOf":[{"$ref":"#/properties/b"}]}}}`)
	f.Add(`{"type":["object"],"properties":{"forProvider":null,"a":true}}`)
	f.Fuzz(func(t *testing.T, schema string) {
		root, err := fields.Of(&apiv1.Kind{Kind: "K", SpecSchema: schema})
		if err != nil {
			return
		}
		count := 0
		for depth, field := range root.All() {
			if depth > len(schema)+5 {
				t.Fatalf("%s is deeper than its schema is long", field.Path)
			}
			count++
			if count > 1000 {
				break
			}
		}
	})
}
