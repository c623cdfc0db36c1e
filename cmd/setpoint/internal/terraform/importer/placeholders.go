package importer

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/terraform/tfconfig"
)

// To find the references in a configuration, its expressions are evaluated with a placeholder for each string and
// number of a resource. Those that reach a result show what it is built from, through any locals, modules and loops.
// A result that does not give the state's value again, once they are replaced, is not used.

// placeholderPattern matches a placeholder, which is a number between two characters for private use.
var placeholderPattern = regexp.MustCompile("\uE000([0-9]{1,9})\uE001")

// placeholder is an attribute of an instance, the text of a sensitive variable, or the result of jsonencode.
type placeholder struct {
	// source and steps are set for an attribute.
	source *instance
	steps  []string
	// value is a string or a json.Number. For jsonencode it is the argument, which may contain placeholders.
	value  any
	isJSON bool
}

// placeholders is a tfconfig.Source.
type placeholders struct {
	instances map[string][]*instance
	all       []*placeholder
}

func (p *placeholders) add(entry *placeholder) string {
	p.all = append(p.all, entry)
	return fmt.Sprintf("\uE000%d\uE001", len(p.all)-1)
}

func (p *placeholders) Instances(address string) map[any]cty.Value {
	byKey := map[any]cty.Value{}
	for _, in := range p.instances[address] {
		byKey[in.Key] = expressionValue(in.attributes, nil, func(steps []string, v any) cty.Value {
			return cty.StringVal(p.add(&placeholder{source: in, steps: steps, value: v}))
		})
	}
	return byKey
}

// expressionValue converts a JSON value at a path for use in expressions. It leaves numbers, and strings that are not
// empty, to leaf.
func expressionValue(v any, steps []string, leaf func(steps []string, v any) cty.Value) cty.Value {
	switch v := v.(type) {
	case nil:
		return cty.NullVal(cty.DynamicPseudoType)
	case bool:
		return cty.BoolVal(v)
	case []any:
		elements := make([]cty.Value, len(v))
		for i, element := range v {
			elements[i] = expressionValue(element, below(steps, strconv.Itoa(i)), leaf)
		}
		return cty.TupleVal(elements)
	case map[string]any:
		members := make(map[string]cty.Value, len(v))
		for name, member := range v {
			members[name] = expressionValue(member, below(steps, name), leaf)
		}
		return cty.ObjectVal(members)
	}
	if v == "" {
		return cty.StringVal("")
	}
	return leaf(steps, v)
}

func (p *placeholders) Conceal(text string) string {
	if p.only(text) != nil {
		return text
	}
	return p.add(&placeholder{value: p.Plain(text)})
}

func (p *placeholders) Encode(document any) string {
	return p.add(&placeholder{value: document, isJSON: true})
}

func (p *placeholders) Plain(text string) string {
	var plain strings.Builder
	for _, part := range p.split(text) {
		switch {
		case part.placeholder == nil:
			plain.WriteString(part.text)
		case part.isJSON:
			plain.WriteString(actualValues{}.Encode(p.plainValue(part.value)))
		default:
			fmt.Fprint(&plain, part.value)
		}
	}
	return plain.String()
}

// plainValue is Plain for any value. A string that is only the placeholder of a number becomes that number.
func (p *placeholders) plainValue(v any) any {
	switch v := v.(type) {
	case string:
		if only := p.only(v); only != nil && !only.isJSON {
			return only.value
		}
		return p.Plain(v)
	case []any:
		list := make([]any, len(v))
		for i, element := range v {
			list[i] = p.plainValue(element)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(v))
		for name, member := range v {
			object[p.Plain(name)] = p.plainValue(member)
		}
		return object
	default:
		return v
	}
}

// part is a placeholder, or else the text between two.
type part struct {
	*placeholder
	text string
}

func (p *placeholders) split(text string) (parts []part) {
	from := 0
	for _, match := range placeholderPattern.FindAllStringSubmatchIndex(text, -1) {
		number, _ := strconv.Atoi(text[match[2]:match[3]])
		if number >= len(p.all) {
			continue
		}
		if match[0] > from {
			parts = append(parts, part{text: text[from:match[0]]})
		}
		parts, from = append(parts, part{placeholder: p.all[number]}), match[1]
	}
	if from < len(text) {
		parts = append(parts, part{text: text[from:]})
	}
	return parts
}

// only returns the placeholder that a text consists of, or nil.
func (p *placeholders) only(text string) *placeholder {
	if parts := p.split(text); len(parts) == 1 {
		return parts[0].placeholder
	}
	return nil
}

// within returns the attributes and sensitive variables that a value is built from.
func (p *placeholders) within(v any) (found []*placeholder) {
	if unknown, isUnknown := v.(tfconfig.Unknown); isUnknown {
		v = unknown.From
	}
	eachString(v, nil, func(_ []string, text string) {
		for _, part := range p.split(text) {
			if part.placeholder != nil && part.isJSON {
				found = append(found, p.within(part.value)...)
			} else if part.placeholder != nil {
				found = append(found, part.placeholder)
			}
		}
	})
	return found
}

func isUnknown(v any) bool {
	_, unknown := v.(tfconfig.Unknown)
	return unknown
}
