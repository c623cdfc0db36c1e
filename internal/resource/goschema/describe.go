package goschema

import (
	"encoding/json"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
)

// LateInit returns the observed values of the top-level scalar fields that a spec neither declares nor has
// removed, or nil if there are none.
func (s *Type) LateInit(spec, observed map[string]any, removed []string) map[string]any {
	var values map[string]any
	for _, f := range s.fields {
		_, declared := spec[f.name]
		if declared || f.skipped() || f.noLateInit || f.identity || slices.Contains(removed, fieldpath.Key("", f.name)) {
			continue
		}
		switch v := observed[f.name]; v.(type) {
		case nil, []any, map[string]any:
		default:
			if v == "" || !f.admits(v) {
				continue
			}
			if values == nil {
				values = map[string]any{}
			}
			values[f.name] = v
		}
	}
	return values
}

// SpecOf returns a spec that an observed external resource matches. It leaves out secrets, and
// the optional fields that are empty, are not compared or could not be declared.
func (s *Type) SpecOf(observed map[string]any) map[string]any {
	spec := map[string]any{}
	for _, f := range s.fields {
		v, whole := f.declarable(observed[f.name])
		if v != nil && (f.required || !empty(v) && (f.identity || whole && !f.skipped())) {
			spec[f.name] = v
		}
	}
	return spec
}

// declarable converts an observed value to its value in a spec, or nil, and reports whether all of it is valid
// there. An observed struct may have fields that the spec's struct lacks.
func (s *Type) declarable(observed any) (any, bool) {
	object, isObject := observed.(map[string]any)
	list, isList := observed.([]any)
	whole := true
	keep := func(member any) any {
		v, valid := s.elem.declarable(member)
		whole = whole && valid
		return v
	}
	switch {
	case s.form == formAny:
		return observed, true
	case observed == nil, s.form == formSecret, s.elem != nil && s.elem.form == formSecret:
		return nil, false
	case s.form == formStruct && isObject:
		return s.SpecOf(object), true
	case s.form == formList && isList:
		kept := make([]any, len(list))
		for i, element := range list {
			kept[i] = keep(element)
		}
		return kept, whole && s.within("minItems", "maxItems", big.NewRat(int64(len(kept)), 1))
	case s.form == formMap && isObject:
		kept := make(map[string]any, len(object))
		for key, member := range object {
			kept[key] = keep(member)
		}
		return kept, whole
	default:
		return observed, s.admits(observed)
	}
}

// admits reports whether apply would accept a scalar. A target may report a value that cannot be declared, such as
// 0 for "no limit", and a spec that showed it could not be applied again.
func (s *Type) admits(v any) bool {
	if s.decode(v, reflect.New(s.goType).Elem()) != nil {
		return false
	}
	if choices, limited := s.keywords["enum"].([]any); limited && !slices.Contains(choices, v) {
		return false
	}
	switch v := v.(type) {
	case json.Number:
		if s.keywords["minimum"] == nil && s.keywords["maximum"] == nil {
			return true
		}
		number, ok := new(big.Rat).SetString(string(v))
		return ok && s.within("minimum", "maximum", number)
	case string:
		return (s.form != formDuration || !strings.HasPrefix(v, "-")) && (s.pattern == nil || s.pattern.MatchString(v)) &&
			s.within("minLength", "maxLength", big.NewRat(int64(utf8.RuneCountInString(v)), 1))
	default:
		return true
	}
}

// within compares n with the bounds that two keywords give, where they are set.
func (s *Type) within(least, most string, n *big.Rat) bool {
	beyond := func(keyword string, side int) bool {
		text, bounded := s.keywords[keyword].(json.Number)
		if !bounded {
			return false
		}
		bound, ok := new(big.Rat).SetString(string(text))
		return ok && n.Cmp(bound) == side
	}
	return !beyond(least, -1) && !beyond(most, 1)
}

func empty(v any) bool {
	switch v := v.(type) {
	case []any:
		return len(v) == 0
	case map[string]any:
		return len(v) == 0
	default:
		return v == nil || v == ""
	}
}
