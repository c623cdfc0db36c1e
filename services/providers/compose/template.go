package compose

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/types"
)

// template is a JSON value whose strings may hold expressions.
type template interface {
	// render returns a JSON value or omitted. Its error is a *waiting if a value that it
	// needs is not there for now.
	render(scope) (any, error)
}

func (c *compiler) template(at location, v any) (template, error) {
	switch v := v.(type) {
	case string:
		return c.text(at, v)
	case []any:
		list := listTemplate{at: at}
		for i, element := range v {
			t, err := c.template(at.index(i), element)
			if err != nil {
				return nil, err
			}
			list.elements = append(list.elements, t)
		}
		return list, nil
	case object:
		return c.object(at, v)
	default:
		return constant{at, v}, nil
	}
}

// typed compiles a template whose value must be of one type, and checks that as far as possible before
// rendering.
func (c *compiler) typed(at location, v any, kind types.Kind, noun string) (template, error) {
	t, err := c.template(at, v)
	if err != nil {
		return nil, err
	}
	switch e, isExpression := t.(*expression); {
	case isExpression && !slices.Contains([]types.Kind{kind, types.DynKind, types.OpaqueKind}, e.result.Kind()):
		return nil, e.errorAt(common.NoLocation, fmt.Sprintf("must be %s, not of the type %s", noun, e.result))
	case !isExpression && typeName(v) != noun:
		return nil, at.errorf("must be %s, or one ${…} that gives one, not %s", noun, typeName(v))
	default:
		return t, nil
	}
}

func (c *compiler) text(at location, text string) (template, error) {
	segments, err := scan(text)
	if err != nil {
		return nil, at.errorf("%w", err)
	}
	var parts textTemplate
	for _, s := range segments {
		var part template = constant{at, s.text}
		if s.isExpression {
			if part, err = c.expression(at, s.text); err != nil {
				return nil, err
			}
		}
		parts = append(parts, part)
	}
	switch len(parts) {
	case 0:
		return constant{at, ""}, nil
	case 1:
		return parts[0], nil
	default:
		return parts, nil
	}
}

func (c *compiler) object(at location, o object) (objectTemplate, error) {
	t := objectTemplate{at: at}
	for _, key := range sortedKeys(o) {
		segments, err := scan(key)
		if err != nil || slices.ContainsFunc(segments, func(s segment) bool { return s.isExpression }) {
			return t, at.key(key).errorf(
				"a key cannot hold an expression; make the whole object in one, as in ${{self.metadata.name: 1}}")
		}
		value, err := c.template(at.key(key), o[key])
		if err != nil {
			return t, err
		}
		t.fields = append(t.fields, field{strings.ReplaceAll(key, "$${", "${"), value})
	}
	return t, nil
}

type constant struct {
	at    location
	value any
}

func (t constant) render(s scope) (any, error) {
	text, _ := t.value.(string)
	digits, _ := t.value.(json.Number)
	return t.value, s.countOutput(t.at, len(text)+len(digits))
}

// textTemplate is a string of several parts. Their results are never scanned for further expressions.
type textTemplate []template

func (t textTemplate) render(s scope) (any, error) {
	var text strings.Builder
	for _, part := range t {
		v, err := renderPart(s, part)
		if err != nil {
			return nil, err
		}
		fmt.Fprint(&text, v)
	}
	return text.String(), nil
}

func renderPart(s scope, part template) (any, error) {
	e, ok := part.(*expression)
	if !ok {
		return part.render(s)
	}
	v, source, err := e.evaluate(s)
	if err != nil {
		return nil, err
	}
	switch v.(type) {
	case string, json.Number, bool:
		return v, nil
	}
	err = e.errorAt(common.NoLocation, typeName(v)+" cannot be part of a string")
	if (v == nil || isOmitted(v)) && (source != "" || s.forStatus) {
		return nil, lacksValue(source, err)
	}
	return nil, err
}

type listTemplate struct {
	at       location
	elements []template
}

func (t listTemplate) render(s scope) (any, error) {
	list := []any{}
	for _, element := range t.elements {
		v, err := element.render(s)
		if err != nil {
			return nil, err
		}
		if !isOmitted(v) {
			list = append(list, v)
		}
	}
	return list, s.countOutput(t.at, 0)
}

type objectTemplate struct {
	at     location
	fields []field
}

type field struct {
	name  string
	value template
}

func (t objectTemplate) render(s scope) (any, error) { return t.renderObject(s) }

func (t objectTemplate) renderObject(s scope) (object, error) {
	o := object{}
	for _, f := range t.fields {
		if err := s.countOutput(t.at, len(f.name)); err != nil {
			return nil, err
		}
		switch v, err := f.value.render(s); {
		case s.forStatus && asWaiting(err) != nil:
		case err != nil:
			return nil, err
		case !isOmitted(v):
			o[f.name] = v
		}
	}
	return o, s.countOutput(t.at, 0)
}
