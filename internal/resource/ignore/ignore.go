// Package ignore applies the paths of spec.ignoreFields.
//
// Positions in paths do not count: rules[*].port covers rules[2].port, and also rules.port
// where the one element of that list is written as an object.
package ignore

import (
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

// Paths are the ignored paths.
type Paths []string

// Covers reports whether path is ignored, or lies below one that is.
func (p Paths) Covers(path string) bool {
	return slices.ContainsFunc(p, func(ignored string) bool { return within(path, ignored) })
}

// Reaches reports whether path, or one below it, is ignored.
func (p Paths) Reaches(path string) bool {
	return slices.ContainsFunc(p, func(ignored string) bool { return within(ignored, path) })
}

func within(path, parent string) bool {
	return fieldpath.Within(fieldpath.WithoutIndexes(path), fieldpath.WithoutIndexes(parent))
}

// InList reports whether a path leads into a list.
func InList(path string) bool { return strings.Contains(path, "[*]") }

// InLists returns the paths that lead into lists. Those cannot be left out of a write, since a list is written whole.
func (p Paths) InLists() (inLists Paths) {
	for _, path := range p {
		if InList(path) {
			inLists = append(inLists, path)
		}
	}
	return inLists
}

// Keep returns the declared value at path with the observed values of what is ignored within it.
// An element of a list that has yet to be added keeps its declared values. It changes neither argument.
func (p Paths) Keep(path string, declared, observed any) any {
	if !p.Reaches(path) {
		return declared
	}
	switch declared := declared.(type) {
	case []any:
		present, _ := observed.([]any)
		kept := slices.Clone(declared)
		for i, j := range p.Pair(path, declared, present) {
			if j >= 0 {
				kept[i] = p.Keep(path, declared[i], present[j])
			}
		}
		return kept
	case map[string]any:
		present, _ := observed.(map[string]any)
		kept := map[string]any{}
		for key, v := range declared {
			if inner := fieldpath.Key(path, key); !p.Covers(inner) {
				kept[key] = p.Keep(inner, v, present[key])
			}
		}
		for key, v := range present {
			if p.Covers(fieldpath.Key(path, key)) {
				kept[key] = v
			}
		}
		return kept
	default:
		return declared
	}
}

// Pair returns, for each declared element of the list at path, the index of the corresponding observed element, or
// -1. A target may keep a list in any order, so the most similar elements are paired first.
func (p Paths) Pair(path string, declared, observed []any) []int {
	type candidate struct{ declared, observed, score int }
	var candidates []candidate
	wanted := p.summarize(path, declared)
	present := p.summarize(path, observed)
	for i, want := range wanted {
		for j, got := range present {
			score := 2 * likeness(want, got)
			if i == j && len(declared) == len(observed) {
				score++
			}
			if score > 0 {
				candidates = append(candidates, candidate{i, j, score})
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return b.score - a.score })
	pairs := slices.Repeat([]int{-1}, len(declared))
	taken := make([]bool, len(observed))
	for _, c := range candidates {
		if pairs[c.declared] < 0 && !taken[c.observed] {
			pairs[c.declared] = c.observed
			taken[c.observed] = true
		}
	}
	return pairs
}

// summarize returns the JSON text of each element's members, without what is ignored.
func (p Paths) summarize(path string, elements []any) []map[string]string {
	summaries := make([]map[string]string, len(elements))
	for i, element := range elements {
		members, _ := element.(map[string]any)
		summaries[i] = map[string]string{}
		for key := range members {
			if inner := fieldpath.Key(path, key); !p.Covers(inner) && members[key] != nil {
				summaries[i][key] = jsondoc.Encode(p.Keep(inner, members[key], nil))
			}
		}
	}
	return summaries
}

// likeness counts the members in which two elements agree. It is negative if their names differ.
func likeness(want, got map[string]string) (count int) {
	for key, text := range want {
		switch {
		case got[key] == text:
			count++
		case got[key] != "" && (key == "name" || key == "id" || key == "key"):
			return -1
		}
	}
	// Prefer an element that needs no change over one that only has more members.
	if count == len(want) {
		count += len(got) + 1
	}
	return count
}
