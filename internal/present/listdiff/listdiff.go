// Package listdiff compares two lists of objects element by element, for display.
//
// Elements are matched by their whole value, so one that was edited is removed and added. An empty
// field matches an absent one, since targets fill those in.
package listdiff

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

// Diff has the elements, as JSON text, that only one of two lists has.
type Diff struct {
	Removed, Added []string
	// Unchanged counts the elements that both have, and Reordered says that their order differs.
	Unchanged int
	Reordered bool
}

// Is reports whether compact JSON text starts as a list of objects.
func Is(text string) bool { return strings.HasPrefix(text, "[{") }

// Of compares two values, given as JSON text or "" for none. It returns nil unless one is
// a list of objects, and the other is a list or absent.
func Of(before, after string) *Diff {
	had, wasList := elements(before)
	has, isList := elements(after)
	isObject := func(e element) bool { return strings.HasPrefix(e.text, "{") }
	if !wasList || !isList || !slices.ContainsFunc(had, isObject) && !slices.ContainsFunc(has, isObject) {
		return nil
	}
	removed, keptBefore := split(had, has)
	added, keptAfter := split(has, had)
	if len(removed)+len(added) == 0 {
		return &Diff{Removed: texts(had), Added: texts(has)} // The difference is in the order, or in an empty field.
	}
	sameOrder := slices.EqualFunc(keptBefore, keptAfter, func(a, b element) bool { return a.key == b.key })
	return &Diff{Removed: texts(removed), Added: texts(added), Unchanged: len(keptAfter), Reordered: !sameOrder}
}

// Rest describes the unchanged elements, or returns "" if there are none.
func (d *Diff) Rest() string {
	switch {
	case d.Unchanged == 0:
		return ""
	case d.Reordered:
		return fmt.Sprintf("(%d unchanged, in another order)", d.Unchanged)
	default:
		return fmt.Sprintf("(%d unchanged)", d.Unchanged)
	}
}

// element is one of a list. Two match if their keys are equal.
type element struct{ text, key string }

func texts(list []element) (all []string) {
	for _, e := range list {
		all = append(all, e.text)
	}
	return all
}

func elements(text string) (all []element, ok bool) {
	if text == "" || text == "null" {
		return nil, true
	}
	if !strings.HasPrefix(text, "[") {
		return nil, false
	}
	v, err := jsondoc.Parse(text)
	list, _ := v.([]any)
	for _, item := range list {
		e := element{text: jsondoc.Encode(item)}
		dropEmpty(item)
		e.key = jsondoc.Encode(item)
		all = append(all, e)
	}
	return all, err == nil
}

// dropEmpty removes the empty members of the objects in v, and reports whether v is then empty itself.
func dropEmpty(v any) bool {
	switch v := v.(type) {
	case map[string]any:
		maps.DeleteFunc(v, func(_ string, member any) bool { return dropEmpty(member) })
		return len(v) == 0
	case []any:
		for _, item := range v {
			dropEmpty(item)
		}
		return len(v) == 0
	default:
		return v == nil || v == ""
	}
}

// split divides a list into the elements that have no match in other, and those that have one.
func split(list, other []element) (only, shared []element) {
	unmatched := map[string]int{}
	for _, e := range other {
		unmatched[e.key]++
	}
	for _, e := range list {
		if unmatched[e.key] == 0 {
			only = append(only, e)
			continue
		}
		unmatched[e.key]--
		shared = append(shared, e)
	}
	return only, shared
}
