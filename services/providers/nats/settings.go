package nats

import (
	"encoding/json"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"time"
)

// settings is the configuration of a stream or a consumer, or an object within one,
// as the server spells it. An absent key means the same as its zero value.
//
// A spec's field stands for the key that its `nats` tag names. Such a field is a
// pointer, a slice or a map, and nil where it is not declared.
type settings map[string]json.RawMessage

// valueOf returns the value of a key, or the zero value if it has none of that type.
func valueOf[T any](s settings, key string) (value T) {
	_ = json.Unmarshal(s[key], &value)
	return value
}

// set leaves a zero value out, so that a server never sees a key that is newer than
// itself unless the setting is in use.
func (s settings) set(key string, value any) {
	text, _ := json.Marshal(value) // Only plain values come here.
	switch string(text) {
	case "null", "false", "0", `""`, "[]", "{}":
		delete(s, key)
	default:
		s[key] = text
	}
}

// with returns s with more keys.
func (s settings) with(values map[string]any) settings {
	for key, value := range values {
		s.set(key, value)
	}
	return s
}

// text is equal for equal settings that were made by set.
func (s settings) text() string {
	text, _ := json.Marshal(s) // Its values are JSON already.
	return string(text)
}

// instant is a time that is always written in UTC, so that equal times have equal text.
type instant struct{ at time.Time }

func (i instant) MarshalText() ([]byte, error)     { return i.at.UTC().MarshalText() }
func (i *instant) UnmarshalText(text []byte) error { return i.at.UnmarshalText(text) }

// field is a field of a spec that stands for a setting.
type field struct {
	name, key string
	reflect.Value
}

func fieldsOf(object reflect.Value) iter.Seq[field] {
	return func(yield func(field) bool) {
		for f, value := range object.Fields() {
			if f.Anonymous {
				for inner := range fieldsOf(value) {
					if !yield(inner) {
						return
					}
				}
			} else if key := f.Tag.Get("nats"); key != "" && !yield(field{f.Tag.Get("json"), key, value}) {
				return
			}
		}
	}
}

// nested reports whether the field holds objects that have settings of their own.
func (f field) nested() bool {
	return f.Type().Elem().Kind() == reflect.Struct && f.Type().Elem() != reflect.TypeFor[instant]()
}

// decode fills a struct from s. At the top, a single value that the server left out
// is given as zero, so that status shows it.
func (s settings) decode(object reflect.Value, top bool) error {
	for f := range fieldsOf(object) {
		text, found := s[f.key]
		var err error
		switch {
		case found && f.nested():
			err = f.decodeNested(text)
		case found:
			err = json.Unmarshal(text, f.Addr().Interface())
		case top && f.Kind() == reflect.Pointer && f.Type().Elem().Kind() != reflect.Struct:
			f.Set(reflect.New(f.Type().Elem()))
		}
		if err != nil {
			return fmt.Errorf("the setting %s: %w", f.key, err)
		}
	}
	return nil
}

func (f field) decodeNested(text json.RawMessage) error {
	if f.Kind() == reflect.Pointer {
		var inner settings
		if err := json.Unmarshal(text, &inner); err != nil || len(inner) == 0 {
			return err
		}
		f.Set(reflect.New(f.Type().Elem()))
		return inner.decode(f.Elem(), false)
	}
	var list []settings
	if err := json.Unmarshal(text, &list); err != nil {
		return err
	}
	f.Set(reflect.MakeSlice(f.Type(), len(list), len(list)))
	for i, inner := range list {
		if err := inner.decode(f.Index(i), false); err != nil {
			return err
		}
	}
	return nil
}

// selector says whether to write the field that these names lead to.
type selector func(names ...string) bool

func everything(...string) bool { return true }

// encode returns the settings that a struct declares.
func encode(object any) settings {
	s := settings{}
	s.patch(reflect.Indirect(reflect.ValueOf(object)), everything)
	return s
}

// patch writes the declared fields that are selected, and leaves every other key,
// at any depth, as it is.
func (s settings) patch(object reflect.Value, selected selector, path ...string) {
	for f := range fieldsOf(object) {
		path := append(slices.Clip(path), f.name)
		switch {
		case f.IsNil() || !selected(path...):
		case f.Kind() == reflect.Map:
			entries := valueOf[map[string]string](s, f.key)
			if entries == nil {
				entries = map[string]string{}
			}
			for key, value := range f.Seq2() {
				entries[key.String()] = value.String()
			}
			s.set(f.key, entries)
		case !f.nested():
			s.set(f.key, f.Interface())
		case f.Kind() == reflect.Pointer:
			inner := valueOf[settings](s, f.key)
			if inner == nil {
				inner = settings{}
			}
			inner.patch(f.Elem(), selected, path...)
			s.set(f.key, inner)
		default:
			s.set(f.key, f.encodeList(valueOf[[]settings](s, f.key)))
		}
	}
}

// encodeList returns the field's list as settings. It reuses each current element that still matches the spec,
// which preserves the keys that the spec has no field for.
func (f field) encodeList(current []settings) []settings {
	list := make([]settings, f.Len())
	for i := range list {
		list[i] = encode(f.Index(i).Interface())
		kept := slices.IndexFunc(current, func(element settings) bool {
			known := reflect.New(f.Type().Elem())
			return element.decode(known.Elem(), false) == nil && encode(known.Interface()).text() == list[i].text()
		})
		if kept >= 0 {
			list[i] = current[kept]
		}
	}
	return list
}

// encodeAsSpec is encode with the names of the spec in place of the server's keys.
func encodeAsSpec(object reflect.Value) settings {
	s := settings{}
	for f := range fieldsOf(object) {
		switch {
		case f.IsNil():
		case !f.nested():
			s.set(f.name, f.Interface())
		case f.Kind() == reflect.Pointer:
			s.set(f.name, encodeAsSpec(f.Elem()))
		default:
			list := make([]settings, f.Len())
			for i := range list {
				list[i] = encodeAsSpec(f.Index(i))
			}
			s.set(f.name, list)
		}
	}
	return s
}
