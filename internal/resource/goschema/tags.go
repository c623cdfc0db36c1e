package goschema

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

// tags is what a struct field's tags say about its values.
type tags struct {
	required, immutable, identity, unordered, noDiff, noLateInit bool
	// keywords go into the schema as they are.
	keywords map[string]any
	pattern  *regexp.Regexp
	// fallback is the default as JSON text, or "". Each use parses it anew, so
	// that no two documents share it.
	fallback string
}

func (s *Type) readTags(tag reflect.StructTag) error {
	s.keywords = map[string]any{}
	if text := tag.Get("description"); text != "" {
		s.keywords["description"] = text
	}
	return errors.Join(s.readMarks(tag), s.readBounds(tag), s.readPattern(tag), s.readValues(tag))
}

func (s *Type) readMarks(tag reflect.StructTag) error {
	for mark := range strings.SplitSeq(tag.Get("setpoint"), ",") {
		switch mark {
		case "":
		case "required":
			s.required = true
		case "immutable":
			s.immutable = true
		case "identity":
			s.identity, s.immutable = true, true
		case "nolateinit":
			s.noLateInit = true
		case "nodiff":
			s.noDiff = true
		case "unordered":
			if s.form != formList {
				return errors.New("only a slice can be unordered")
			}
			s.unordered = true
		default:
			return fmt.Errorf(
				"the setpoint tag has %q; use required, immutable, identity, unordered, nodiff or nolateinit", mark)
		}
	}
	return nil
}

func (s *Type) readBounds(tag reflect.StructTag) error {
	numbers := []form{formInt, formUint, formFloat, formNumber}
	texts := []form{formString, formText}
	for keyword, forms := range map[string][]form{
		"minimum": numbers, "maximum": numbers,
		"minLength": texts, "maxLength": texts,
		"minItems": {formList}, "maxItems": {formList},
	} {
		text, found := tag.Lookup(keyword)
		if !found {
			continue
		}
		parsed, _ := jsondoc.Parse(text) // What does not parse is not a number.
		bound, ok := parsed.(json.Number)
		if !ok || !slices.Contains(forms, s.form) {
			return fmt.Errorf("%s:%q is not a bound on a %s", keyword, text, s.goType)
		}
		s.keywords[keyword] = bound
	}
	return nil
}

func (s *Type) readPattern(tag reflect.StructTag) error {
	pattern, found := tag.Lookup("pattern")
	if !found {
		return nil
	}
	if s.form != formString && s.form != formText {
		return errors.New("only a string can have a pattern")
	}
	var err error
	if s.pattern, err = regexp.Compile(pattern); err != nil {
		return fmt.Errorf("the pattern tag: %w", err)
	}
	s.keywords["pattern"] = pattern
	return nil
}

func (s *Type) readValues(tag reflect.StructTag) error {
	if text, found := tag.Lookup("default"); found {
		v, err := s.literal(text)
		if err != nil {
			return fmt.Errorf("the default tag: %w", err)
		}
		s.keywords["default"] = v
		s.fallback = jsondoc.Encode(v)
	}
	text, found := tag.Lookup("enum")
	if !found {
		return nil
	}
	limited := s
	if s.form == formList {
		limited = s.elem
		limited.keywords = map[string]any{}
	}
	var choices []any
	for choice := range strings.SplitSeq(text, ",") {
		v, err := limited.literal(choice)
		if err != nil {
			return fmt.Errorf("the enum tag: %w", err)
		}
		choices = append(choices, v)
	}
	limited.keywords["enum"] = choices
	return nil
}

// literal reads a value from a tag, where a string needs no quotes.
func (s *Type) literal(text string) (any, error) {
	var v any = text
	switch s.form {
	case formSecret:
		return nil, errors.New("a secret cannot be given in a tag")
	case formString, formDuration, formText:
	default:
		var err error
		if v, err = jsondoc.Parse(text); err != nil {
			return nil, fmt.Errorf("%q %w", text, err)
		}
	}
	if err := s.decode(v, reflect.New(s.goType).Elem()); err != nil {
		return nil, fmt.Errorf("%q %w", text, err)
	}
	return v, nil
}
