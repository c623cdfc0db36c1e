package goschema

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

// Encode returns the document of the struct that from points at. Only nil
// pointers and interfaces are left out, and unordered lists are sorted, so that
// an unchanged external resource gives an unchanged document.
func (s *Type) Encode(from any) (map[string]any, error) {
	return s.encodeStruct(reflect.ValueOf(from).Elem())
}

func (s *Type) encode(v reflect.Value) (any, error) {
	if v.Kind() == reflect.Pointer {
		if v.IsNil() {
			return nil, nil
		}
		v = v.Elem()
	}
	switch s.form {
	case formBool:
		return v.Bool(), nil
	case formInt:
		return json.Number(strconv.FormatInt(v.Int(), 10)), nil
	case formUint:
		return json.Number(strconv.FormatUint(v.Uint(), 10)), nil
	case formString:
		return v.String(), nil
	case formDuration:
		return time.Duration(v.Int()).String(), nil
	case formText:
		addressable := reflect.New(s.goType)
		addressable.Elem().Set(v)
		writer, _ := reflect.TypeAssert[encoding.TextMarshaler](addressable)
		text, err := writer.MarshalText()
		return string(text), err
	case formList:
		return s.encodeList(v)
	case formMap:
		return s.encodeMap(v)
	case formStruct:
		return s.encodeStruct(v)
	default:
		return schemaless(v.Interface())
	}
}

func (s *Type) encodeList(v reflect.Value) ([]any, error) {
	list := make([]any, v.Len())
	for i := range list {
		var err error
		if list[i], err = s.elem.encode(v.Index(i)); err != nil {
			return nil, err
		}
	}
	if s.unordered {
		slices.SortFunc(list, func(a, b any) int { return cmp.Compare(jsondoc.Encode(a), jsondoc.Encode(b)) })
	}
	return list, nil
}

func (s *Type) encodeMap(v reflect.Value) (map[string]any, error) {
	if object, ok := reflect.TypeAssert[map[string]any](v); ok && object != nil && isDocument(object) {
		return object, nil
	}
	object := make(map[string]any, v.Len())
	for key, member := range v.Seq2() {
		var err error
		object[key.String()], err = s.elem.encode(member)
		if err != nil {
			return nil, err
		}
	}
	return object, nil
}

func (s *Type) encodeStruct(v reflect.Value) (map[string]any, error) {
	object := make(map[string]any, len(s.fields))
	for _, f := range s.fields {
		member, err := f.encode(v.FieldByIndex(f.index))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.name, err)
		}
		if member != nil {
			object[f.name] = member
		}
	}
	return object, nil
}

// schemaless turns any Go value into a document, at no cost if it is one.
func schemaless(v any) (any, error) {
	if isDocument(v) {
		return v, nil
	}
	text, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	return jsondoc.Parse(string(text))
}

func isDocument(v any) bool {
	switch v := v.(type) {
	case nil, bool, string:
		return true
	case json.Number:
		const short = 18
		if 0 < len(v) && len(v) <= short && v[0] != '0' &&
			!strings.ContainsFunc(string(v), func(c rune) bool { return c < '0' || c > '9' }) {
			return true
		}
		_, err := v.Float64()
		return err == nil && jsondoc.Valid(string(v))
	case []any:
		return !slices.ContainsFunc(v, func(element any) bool { return !isDocument(element) })
	case map[string]any:
		for _, member := range v {
			if !isDocument(member) {
				return false
			}
		}
		return true
	default:
		return false
	}
}
