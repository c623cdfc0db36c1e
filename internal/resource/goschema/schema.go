package goschema

import (
	"encoding/json"
	"maps"
	"math"
	"strconv"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

// durationPattern matches the durations of time.ParseDuration that have no sign.
const durationPattern = `^(0|([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+)$`

// Schema returns the type's JSON Schema as text.
func (s *Type) Schema() string { return jsondoc.Encode(s.schema()) }

func (s *Type) schema() map[string]any {
	schema := s.typeSchema()
	maps.Copy(schema, s.keywords)
	if s.immutable {
		schema["x-setpoint-immutable"] = true
	}
	if s.identity {
		schema["x-setpoint-identity"] = true
	}
	if s.unordered {
		schema["x-setpoint-unordered"] = true
	}
	return schema
}

func (s *Type) typeSchema() map[string]any {
	switch s.form {
	case formBool:
		return map[string]any{"type": "boolean"}
	case formInt, formUint:
		return s.integerSchema()
	case formFloat, formNumber:
		return map[string]any{"type": "number"}
	case formString, formText:
		return map[string]any{"type": "string"}
	case formSecret:
		return map[string]any{"type": "string", "x-setpoint-sensitive": true}
	case formDuration:
		return map[string]any{"type": "string", "pattern": durationPattern}
	case formList:
		return map[string]any{"type": "array", "items": s.elem.schema()}
	case formMap:
		if s.elem.form == formAny {
			return map[string]any{"type": "object"}
		}
		return map[string]any{"type": "object", "additionalProperties": s.elem.schema()}
	case formStruct:
		return s.structSchema()
	default:
		return map[string]any{}
	}
}

// integerSchema states the range of the Go type, so that a number that would not
// fit is refused at apply and not in every pass.
func (s *Type) integerSchema() map[string]any {
	unused := 64 - s.goType.Bits()
	least := int64(math.MinInt64) >> unused
	most := uint64(math.MaxInt64) >> unused
	if s.form == formUint {
		least = 0
		most = uint64(math.MaxUint64) >> unused
	}
	return map[string]any{
		"type":    "integer",
		"minimum": json.Number(strconv.FormatInt(least, 10)),
		"maximum": json.Number(strconv.FormatUint(most, 10)),
	}
}

func (s *Type) structSchema() map[string]any {
	properties := map[string]any{}
	var required []any
	for _, f := range s.fields {
		properties[f.name] = f.schema()
		if f.required {
			required = append(required, f.name)
		}
	}
	schema := map[string]any{"type": "object", "additionalProperties": false, "properties": properties}
	if required != nil {
		schema["required"] = required
	}
	return schema
}
