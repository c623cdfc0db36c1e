package importer

import (
	"encoding/json"
	"fmt"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/terraform/tfconfig"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/terraform/tfstate"
	"github.com/setpoint/setpoint/services/providers/terraform/exchange"
)

// evaluator evaluates each block twice. A placeholder misleads any condition that looks at it, so the real values
// decide what a block sets, and the placeholders only show where that has come from.
type evaluator struct {
	placeholders   *placeholders
	actual, traced *tfconfig.Evaluator
}

func newEvaluator(config *tfconfig.Config, p *placeholders) *evaluator {
	return &evaluator{p, tfconfig.NewEvaluator(config, actualValues(p.instances)), tfconfig.NewEvaluator(config, p)}
}

// evaluate returns what a block sets, with placeholders, and also with the real values.
func (e *evaluator) evaluate(
	b *tfconfig.Block, modules tfstate.ModulePath, key any, schema *exchange.Node,
) (given, actual map[string]any) {
	actual = e.actual.Evaluate(b, modules, key, schema)
	given, _ = e.combine(actual, e.traced.Evaluate(b, modules, key, schema)).(map[string]any)
	return given, actual
}

// combine returns a value with the shape of the actual one, and the placeholders of the traced one where those give
// the same. Any other string is unknown, since nothing shows that it has no secret in it.
func (e *evaluator) combine(actual, traced any) any {
	switch actual := actual.(type) {
	case map[string]any:
		members, _ := traced.(map[string]any)
		byName := map[string]any{}
		for name, member := range members {
			byName[e.placeholders.Plain(name)] = member
		}
		object := make(map[string]any, len(actual))
		for name, member := range actual {
			object[name] = e.combine(member, byName[name])
		}
		return object
	case []any:
		elements, _ := traced.([]any)
		return e.combineLists(actual, elements)
	case nil, bool:
		return actual
	}
	template, isText := traced.(string)
	_, isNumber := actual.(json.Number)
	switch {
	case isText && e.placeholders.Plain(template) == fmt.Sprint(actual):
		return template
	case actual == "" || isNumber && !isText:
		return actual
	default:
		return tfconfig.Unknown{From: template}
	}
}

// combineLists pairs elements by their values if it can, because placeholders are sorted in another order.
func (e *evaluator) combineLists(actual, traced []any) []any {
	byValue := map[string][]any{}
	for _, element := range traced {
		value := fmt.Sprint(e.placeholders.plainValue(element))
		byValue[value] = append(byValue[value], element)
	}
	list := make([]any, len(actual))
	for i, element := range actual {
		var counterpart any
		if value := fmt.Sprint(element); len(byValue[value]) > 0 {
			counterpart, byValue[value] = byValue[value][0], byValue[value][1:]
		} else if i < len(traced) {
			counterpart = traced[i]
		}
		list[i] = e.combine(element, counterpart)
	}
	return list
}

// actualValues is a tfconfig.Source without placeholders. It has the instances of each resource.
type actualValues map[string][]*instance

func (a actualValues) Instances(address string) map[any]cty.Value {
	byKey := map[any]cty.Value{}
	for _, in := range a[address] {
		byKey[in.Key] = expressionValue(in.attributes, nil, func(_ []string, v any) cty.Value {
			if number, isNumber := v.(json.Number); isNumber {
				if parsed, err := cty.ParseNumberVal(number.String()); err == nil {
					return parsed
				}
			}
			return cty.StringVal(fmt.Sprint(v))
		})
	}
	return byKey
}

func (actualValues) Conceal(text string) string { return text }

func (actualValues) Plain(text string) string { return text }

// Encode sorts keys and escapes HTML, as jsonencode does.
func (actualValues) Encode(document any) string {
	encoded, _ := json.Marshal(document) // It is a JSON value.
	return string(encoded)
}
