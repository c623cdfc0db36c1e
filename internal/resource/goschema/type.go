// Package goschema analyses once how a Go type maps to JSON. From that, it generates the type's schema, and
// decodes, encodes and compares its values.
//
// Documents are jsondoc values. A type or a tag that the package does not support is an error from Of, and is
// never ignored.
package goschema

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

type form int

const (
	formAny form = iota
	formBool
	formInt
	formUint
	formFloat
	formNumber // json.Number
	formString
	formSecret
	formDuration
	formText // A type that reads and writes itself as text.
	formList
	formMap
	formStruct
)

// Type is the JSON form of a Go type, with what its field's tags say.
type Type struct {
	form   form
	goType reflect.Type // Without its pointer, if it has one.
	elem   *Type        // Of a list or a map.
	fields []field      // Of a struct.
	// sensitive is true if there is a secret here or anywhere below.
	sensitive bool
	tags
}

type field struct {
	name  string
	index []int
	*Type
}

// Of analyses a struct type. Values of the type secret are sensitive.
func Of(t, secret reflect.Type) (*Type, error) {
	s, err := compiler{secret: secret}.shape(t)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t, err)
	}
	if s.form != formStruct || t.Kind() == reflect.Pointer {
		return nil, fmt.Errorf("%s is not a struct", t)
	}
	return s, nil
}

// Sensitive reports whether a value of this type can hold a secret.
func (s *Type) Sensitive() bool { return s.sensitive }

// member returns the Type of an object's member, or nil if it has no such member.
func (s *Type) member(key string) *Type {
	switch s.form {
	case formAny:
		return s
	case formMap:
		return s.elem
	default:
		if f := s.field(key); f != nil {
			return f.Type
		}
		return nil
	}
}

func (s *Type) field(name string) *field {
	for i := range s.fields {
		if s.fields[i].name == name {
			return &s.fields[i]
		}
	}
	return nil
}

type compiler struct {
	secret reflect.Type
	inside []reflect.Type
}

func (c compiler) shape(t reflect.Type) (*Type, error) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if slices.Contains(c.inside, t) {
		return nil, fmt.Errorf("%s contains itself; use any for the nested part", t)
	}
	c.inside = append(slices.Clip(c.inside), t)

	f, err := c.formOf(t)
	if err != nil {
		return nil, err
	}
	s := &Type{form: f, goType: t, sensitive: f == formSecret}
	switch f {
	case formList, formMap:
		if s.elem, err = c.shape(t.Elem()); err != nil {
			return nil, err
		}
		s.sensitive = s.elem.sensitive
	case formStruct:
		err = c.addFields(s, t, nil)
	default:
	}
	return s, err
}

func (c compiler) formOf(t reflect.Type) (form, error) {
	pointer := reflect.PointerTo(t)
	switch kind := t.Kind(); {
	case t == c.secret:
		return formSecret, nil
	case t == reflect.TypeFor[time.Duration]():
		return formDuration, nil
	case t == reflect.TypeFor[json.Number]():
		return formNumber, nil
	case pointer.Implements(reflect.TypeFor[textual]()):
		return formText, nil
	case pointer.Implements(reflect.TypeFor[json.Marshaler]()), pointer.Implements(reflect.TypeFor[json.Unmarshaler]()):
		return 0, fmt.Errorf("%s has a JSON form of its own, whose schema is unknown; "+
			"use any, or MarshalText and UnmarshalText", t)
	case kind == reflect.Interface && t.NumMethod() == 0:
		return formAny, nil
	case kind == reflect.Bool:
		return formBool, nil
	case kind >= reflect.Int && kind <= reflect.Int64:
		return formInt, nil
	case kind >= reflect.Uint && kind <= reflect.Uint64:
		return formUint, nil
	case kind == reflect.Float32, kind == reflect.Float64:
		return formFloat, nil
	case kind == reflect.String:
		return formString, nil
	case kind == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		return formList, nil
	case kind == reflect.Map && t.Key().Kind() == reflect.String:
		return formMap, nil
	case kind == reflect.Struct:
		return formStruct, nil
	default:
		return 0, fmt.Errorf("%s has no JSON form", t)
	}
}

type textual interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

func (c compiler) addFields(s *Type, t reflect.Type, prefix []int) error {
	for i := range t.NumField() {
		f := t.Field(i)
		if err := c.addField(s, f, append(slices.Clip(prefix), i)); err != nil {
			return fmt.Errorf("field %s: %w", f.Name, err)
		}
	}
	return nil
}

func (c compiler) addField(s *Type, f reflect.StructField, index []int) error {
	name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	switch {
	case f.Anonymous && name == "" && f.Type.Kind() == reflect.Struct && f.Type != c.secret:
		return c.addFields(s, f.Type, index)
	case !f.IsExported(), name == "-":
		return nil
	case name == "":
		return errors.New("has no name; give it a json tag")
	case s.field(name) != nil:
		return fmt.Errorf("another field is named %q too", name)
	}
	member, err := c.shape(f.Type)
	if err != nil {
		return err
	}
	if err := member.readTags(f.Tag); err != nil {
		return err
	}
	if member.identity && (len(c.inside) > 1 || member.sensitive) {
		return errors.New("only a top-level field that is no secret can be part of the identity")
	}
	s.fields = append(s.fields, field{name: name, index: index, Type: member})
	s.sensitive = s.sensitive || member.sensitive
	return nil
}
