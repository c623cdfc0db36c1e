// Package listdiff compares two lists of objects element by element, for people to read.
//
// Elements are matched by their whole value, so one that was edited is removed and added.
package listdiff

import (
	"fmt"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/jsondoc"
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
	isObject := func(element string) bool { return strings.HasPrefix(element, "{") }
	if !wasList || !isList || !slices.ContainsFunc(had, isObject) && !slices.ContainsFunc(has, isObject) {
		return nil
	}
	removed, keptBefore := split(had, has)
	added, keptAfter := split(has, had)
	if len(removed)+len(added) == 0 {
		return &Diff{Removed: had, Added: has} // Only the order can show the difference.
	}
	return &Diff{Removed: removed, Added: added, Unchanged: len(keptAfter), Reordered: !slices.Equal(keptBefore, keptAfter)}
}

// Rest words what is left out, or returns "" if nothing is.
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

func elements(text string) (all []string, ok bool) {
	if text == "" || text == "null" {
		return nil, true
	}
	if !strings.HasPrefix(text, "[") {
		return nil, false
	}
	v, err := jsondoc.Parse(text)
	list, _ := v.([]any)
	for _, element := range list {
		all = append(all, jsondoc.Encode(element))
	}
	return all, err == nil
}

// split parts a list by whether each element has a counterpart of its own in other.
func split(list, other []string) (only, shared []string) {
	unmatched := map[string]int{}
	for _, element := range other {
		unmatched[element]++
	}
	for _, element := range list {
		if unmatched[element] == 0 {
			only = append(only, element)
			continue
		}
		unmatched[element]--
		shared = append(shared, element)
	}
	return only, shared
}
