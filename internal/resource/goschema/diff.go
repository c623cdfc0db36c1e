package goschema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

// Difference is one field that does not match. Its values are JSON text, or ""
// for none.
type Difference struct {
	Path              string
	Desired, Observed string
	RequiresReplace   bool
}

// Comparable returns an error if a field of a spec could never be seen to match,
// because the observed type has no field of its name.
func (s *Type) Comparable(observed *Type) error {
	if s.skipped() || observed.form == formAny {
		return nil
	}
	if s.elem != nil && observed.elem != nil {
		return s.elem.Comparable(observed.elem)
	}
	for _, f := range s.fields {
		counterpart := observed.member(f.name)
		if counterpart == nil && !f.skipped() {
			return fmt.Errorf(`%s has no field %q to compare with; add one, or tag the spec's field setpoint:"nodiff"`,
				observed.goType, f.name)
		}
		if err := f.Comparable(counterpart); err != nil {
			return err
		}
	}
	return nil
}

func (s *Type) skipped() bool {
	return s.noDiff || s.form == formSecret || s.elem != nil && s.elem.skipped()
}

// Diff compares the declared fields of a spec with the observed values, and returns the differences ordered by
// path. Equivalent values, such as 60s and 1m, match. The spec and removed must come from Restore. A removed entry
// of a map must be gone.
func (s *Type) Diff(spec, observed map[string]any, removed []string) []Difference {
	var c comparison
	c.object(s, place{}, spec, observed)
	for _, path := range removed {
		c.removed(s, path, spec, observed)
	}
	if len(c.found) == 0 {
		return nil
	}
	return slices.SortedFunc(maps.Values(c.found), func(a, b Difference) int { return cmp.Compare(a.Path, b.Path) })
}

type comparison struct {
	found map[string]Difference // By path.
}

type place struct {
	path      string
	immutable bool
}

func (p place) enter(key string, member *Type) place {
	return place{fieldpath.Key(p.path, key), p.immutable || member.immutable}
}

func (c *comparison) object(s *Type, at place, want, got map[string]any) {
	for key, desired := range want {
		member := s.member(key)
		if member == nil || member.skipped() || desired == nil && s.form == formStruct {
			continue
		}
		observed, exists := got[key]
		wantObject, _ := desired.(map[string]any)
		gotObject, _ := observed.(map[string]any)
		switch {
		case wantObject != nil && (gotObject != nil || member.form == formStruct):
			c.object(member, at.enter(key, member), wantObject, gotObject)
		case !exists || !member.matches(desired, observed):
			c.add(at.enter(key, member), member.show(desired, true), member.show(observed, exists))
		}
	}
}

// removed reports a value that remains at a removed path. The comparison of declared values misses it, because
// that skips the keys that the spec does not have.
func (c *comparison) removed(s *Type, path string, spec, observed map[string]any) {
	left, exists := jsondoc.Lookup(observed, path)
	if !exists {
		return
	}
	steps, _ := fieldpath.Parse(path) // Lookup has parsed it.
	at := place{}
	inMap := false
	for _, step := range steps {
		member := s.member(step.Key)
		if step.IsIndex || member == nil || member.skipped() {
			return
		}
		at = at.enter(step.Key, member)
		inMap = s.form != formStruct
		s = member
		if _, reported := c.found[at.path]; reported {
			return
		}
	}
	desired, restored := jsondoc.Lookup(spec, path)
	if restored {
		c.leftovers(s, at, desired, left)
	} else if inMap {
		c.add(at, "", s.show(left, true))
	}
}

// leftovers reports the entries of maps in got that the default, want, lacks.
func (c *comparison) leftovers(s *Type, at place, want, got any) {
	wantObject, isObject := want.(map[string]any)
	gotObject, _ := got.(map[string]any)
	for key, left := range gotObject {
		member := s.member(key)
		if !isObject || member == nil || member.skipped() {
			continue
		}
		if desired, found := wantObject[key]; found {
			c.leftovers(member, at.enter(key, member), desired, left)
		} else if s.form != formStruct {
			c.add(at.enter(key, member), "", member.show(left, true))
		}
	}
}

func (c *comparison) add(at place, desired, observed string) {
	if c.found == nil {
		c.found = map[string]Difference{}
	}
	c.found[at.path] = Difference{at.path, desired, observed, at.immutable}
}

func (s *Type) show(v any, exists bool) string {
	if !exists || s.sensitive {
		return ""
	}
	return jsondoc.Encode(v)
}

// matches compares whole values. Only a struct may have more than was declared.
func (s *Type) matches(want, got any) bool {
	switch want := want.(type) {
	case json.Number:
		got, ok := got.(json.Number)
		return ok && (want == got || plainDigits(want) == plainDigits(got) || s.sameWhenDecoded(want, got))
	case string:
		got, ok := got.(string)
		return ok && (want == got || s.sameWhenDecoded(want, got))
	case []any:
		got, ok := got.([]any)
		return ok && s.listMatches(want, got)
	case map[string]any:
		got, ok := got.(map[string]any)
		return ok && s.objectMatches(want, got)
	default:
		return want == got
	}
}

// sameWhenDecoded compares values of a type that has several notations, such as 60s and 1m.
func (s *Type) sameWhenDecoded(want, got any) bool {
	if s.form != formDuration && s.form != formText && s.form != formFloat {
		return false
	}
	var spelled [2]any
	for i, v := range []any{want, got} {
		decoded := reflect.New(s.goType).Elem()
		if s.decode(v, decoded) != nil {
			return false
		}
		var err error
		if spelled[i], err = s.encode(decoded); err != nil {
			return false
		}
	}
	return spelled[0] == spelled[1]
}

func (s *Type) listMatches(want, got []any) bool {
	elem := cmp.Or(s.elem, s)
	if !s.unordered {
		return slices.EqualFunc(want, got, elem.matches)
	}
	// Only the elements that have no identical counterpart are compared with all the others.
	for _, w := range withoutCopies(want, got) {
		if !slices.ContainsFunc(got, func(g any) bool { return elem.matches(w, g) }) {
			return false
		}
	}
	for _, g := range withoutCopies(got, want) {
		if !slices.ContainsFunc(want, func(w any) bool { return elem.matches(w, g) }) {
			return false
		}
	}
	return true
}

// withoutCopies returns the elements of list that are not in other.
func withoutCopies(list, other []any) []any {
	texts := make(map[string]bool, len(other))
	for _, v := range other {
		texts[jsondoc.Encode(v)] = true
	}
	return slices.DeleteFunc(slices.Clone(list), func(v any) bool { return texts[jsondoc.Encode(v)] })
}

func (s *Type) objectMatches(want, got map[string]any) bool {
	for key, desired := range want {
		member := s.member(key)
		if member == nil || member.skipped() || desired == nil && s.form == formStruct {
			continue
		}
		if observed, exists := got[key]; !exists || !member.matches(desired, observed) {
			return false
		}
	}
	return s.form == formStruct || len(want) == len(got)
}
