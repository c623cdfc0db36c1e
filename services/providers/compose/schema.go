package compose

import (
	"fmt"
	"slices"
	"strings"
)

// selfSchema returns the JSON Schema of self, given that of its spec.
func selfSchema(spec object) object {
	metadata := object{}
	const fields = "name namespace uid generation creationTimestamp labels annotations finalizers ownerReferences"
	for name := range strings.FieldsSeq(fields) {
		metadata[name] = true
	}
	return object{"properties": object{
		"apiVersion": true, "kind": true, "metadata": object{"properties": metadata}, "spec": spec, "status": true,
	}}
}

// checkPath refuses a path that no value of the schema can have. If the schema is not conclusive, it accepts
// the path.
func checkPath(schema object, p path) error {
	inconclusive := []string{
		"$ref", "$dynamicRef", "allOf", "anyOf", "oneOf", "if", "dependentSchemas", "patternProperties", "prefixItems",
	}
	spelled := p.variable
	for _, s := range p.steps {
		if slices.ContainsFunc(inconclusive, func(keyword string) bool { return schema[keyword] != nil }) {
			return nil
		}
		if !s.isField {
			schema, _ = schema["items"].(object)
			spelled += "[…]"
			continue
		}
		if kind, ok := schema["type"].(string); ok && kind != "object" {
			return fmt.Errorf("%s is of the type %s, and has no field %s", spelled, kind, s.field)
		}
		properties, listed := schema["properties"].(object)
		next, known := properties[s.field]
		if !known {
			next = schema["additionalProperties"]
			if next == false || next == nil && listed {
				return fmt.Errorf("%s has no field %s (it has %s)", spelled, s.field, fieldList(properties))
			}
		}
		schema, _ = next.(object)
		spelled += "." + s.field
	}
	return nil
}

func fieldList(properties object) string {
	if len(properties) == 0 {
		return "none"
	}
	return strings.Join(sortedKeys(properties), ", ")
}
