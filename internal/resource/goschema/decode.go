package goschema

import (
	"encoding"
	"encoding/json"
	"maps"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/suggest"
)

// Decode fills the struct that into points at. It refuses an unknown field and a
// value that does not fit, and its errors never quote a value. Schemaless parts
// of the result share memory with document.
func (s *Type) Decode(document map[string]any, into any) error {
	if err := s.decode(document, reflect.ValueOf(into).Elem()); err != nil {
		return err
	}
	return nil
}

func (s *Type) decode(v any, into reflect.Value) *jsondoc.Error {
	if v == nil {
		return nil
	}
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(s.goType))
		into = into.Elem()
	}
	if s.form == formAny {
		into.Set(reflect.ValueOf(v))
		return nil
	}
	switch v := v.(type) {
	case bool:
		if s.form == formBool {
			into.SetBool(v)
			return nil
		}
	case json.Number:
		return s.decodeNumber(v, into)
	case string:
		return s.decodeString(v, into)
	case []any:
		if s.form == formList {
			return s.decodeList(v, into)
		}
	case map[string]any:
		if s.form == formMap {
			return s.decodeMap(v, into)
		}
		if s.form == formStruct {
			return s.decodeStruct(v, into)
		}
	}
	return s.mismatch(v)
}

func (s *Type) mismatch(v any) *jsondoc.Error {
	wanted, _ := s.typeSchema()["type"].(string)
	return &jsondoc.Error{Problem: "must be of type " + wanted + ", not " + jsondoc.TypeName(v)}
}

func (s *Type) decodeNumber(n json.Number, into reflect.Value) *jsondoc.Error {
	var err error
	switch s.form {
	case formNumber:
		into.SetString(string(n))
	case formInt:
		var i int64
		i, err = strconv.ParseInt(plainDigits(n), 10, s.goType.Bits())
		into.SetInt(i)
	case formUint:
		var u uint64
		u, err = strconv.ParseUint(plainDigits(n), 10, s.goType.Bits())
		into.SetUint(u)
	case formFloat:
		var f float64
		f, err = strconv.ParseFloat(string(n), s.goType.Bits())
		into.SetFloat(f)
	default:
		return s.mismatch(n)
	}
	if err != nil {
		return &jsondoc.Error{Problem: "does not fit the type " + s.goType.Kind().String()}
	}
	return nil
}

// plainDigits formats a number so that equal numbers have equal text, and a whole number has only digits. In JSON
// Schema, 5.0 and 5e0 are integers.
func plainDigits(n json.Number) string {
	if i, err := n.Int64(); err == nil && i != 0 {
		return string(n)
	}
	if exact, ok := new(big.Rat).SetString(string(n)); ok {
		return exact.RatString()
	}
	return string(n)
}

func (s *Type) decodeString(text string, into reflect.Value) *jsondoc.Error {
	switch s.form {
	case formString:
		into.SetString(text)
	case formDuration:
		d, err := time.ParseDuration(text)
		if err != nil {
			return &jsondoc.Error{Problem: "must be a duration such as 1m30s"}
		}
		into.SetInt(int64(d))
	case formSecret, formText:
		reader, _ := reflect.TypeAssert[encoding.TextUnmarshaler](into.Addr())
		if err := reader.UnmarshalText([]byte(text)); err != nil {
			return &jsondoc.Error{Problem: "is not a valid " + s.goType.Name()}
		}
	default:
		return s.mismatch(text)
	}
	return nil
}

func (s *Type) decodeList(list []any, into reflect.Value) *jsondoc.Error {
	into.Set(reflect.MakeSlice(s.goType, len(list), len(list)))
	for i, v := range list {
		if err := s.elem.decode(v, into.Index(i)); err != nil {
			return below(fieldpath.Index("", i), err)
		}
	}
	return nil
}

func (s *Type) decodeMap(object map[string]any, into reflect.Value) *jsondoc.Error {
	if s.goType == reflect.TypeFor[map[string]any]() {
		into.Set(reflect.ValueOf(object))
		return nil
	}
	into.Set(reflect.MakeMapWithSize(s.goType, len(object)))
	// In order, so that the same document gives the same error.
	for _, key := range slices.Sorted(maps.Keys(object)) {
		member := reflect.New(s.goType.Elem()).Elem()
		if err := s.elem.decode(object[key], member); err != nil {
			return below(fieldpath.Key("", key), err)
		}
		into.SetMapIndex(reflect.ValueOf(key).Convert(s.goType.Key()), member)
	}
	return nil
}

func (s *Type) decodeStruct(object map[string]any, into reflect.Value) *jsondoc.Error {
	known := 0
	for _, f := range s.fields {
		v, found := object[f.name]
		if !found {
			continue
		}
		known++
		if err := f.decode(v, into.FieldByIndex(f.index)); err != nil {
			return below(fieldpath.Key("", f.name), err)
		}
	}
	if known == len(object) {
		return nil
	}
	names := make([]string, len(s.fields))
	for i, f := range s.fields {
		names[i] = f.name
	}
	unknown := slices.Min(slices.DeleteFunc(slices.Collect(maps.Keys(object)),
		func(key string) bool { return s.field(key) != nil }))
	return &jsondoc.Error{Path: fieldpath.Key("", unknown), Problem: "unknown field" + suggest.DidYouMean(unknown, names)}
}

func below(parent string, err *jsondoc.Error) *jsondoc.Error {
	err.Path = fieldpath.Join(parent, err.Path)
	return err
}

// Secrets appends the sensitive values in a document to found. It does not need
// the document to be valid.
func (s *Type) Secrets(found []string, v any) []string {
	if s == nil || !s.sensitive {
		return found
	}
	switch v := v.(type) {
	case string:
		return append(found, v)
	case []any:
		for _, element := range v {
			found = s.elem.Secrets(found, element)
		}
	case map[string]any:
		for key, member := range v {
			found = s.member(key).Secrets(found, member)
		}
	}
	return found
}
