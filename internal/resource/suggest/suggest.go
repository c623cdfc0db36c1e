// Package suggest finds the name that a person probably meant to type.
package suggest

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// DidYouMean returns "; did you mean NAME?" for the nearest of names, or "" if
// none is near. Of equally near names it picks the first in sort order.
func DidYouMean(typed string, names []string) string {
	const longest = 128
	if len(typed) > longest {
		return ""
	}
	best := ""
	least := max(2, len(typed)/3) + 1
	for _, name := range names {
		d := levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(name))
		if d < least || d == least && name < best {
			best, least = name, d
		}
	}
	if best == "" {
		return ""
	}
	return OneOf([]string{best})
}

// ByWord suggests the names in CamelCase that have what was typed as whole words, as
// SqsQueue has "queue" or "queues". It returns "" if there is none.
func ByWord(typed string, names []string) string {
	word := strings.ToLower(typed)
	var found []string
	for _, name := range names {
		if strings.EqualFold(name, typed) {
			return OneOf([]string{name})
		}
		if hasWords(name, word) || hasWords(name, strings.TrimSuffix(word, "s")) {
			found = append(found, name)
		}
	}
	if len(found) == 0 {
		return ""
	}
	// Prefer a match of the last word, which says what a kind is: an SqsQueuePolicy is not a queue.
	rank := func(name string) int {
		if strings.HasSuffix(strings.ToLower(name), strings.TrimSuffix(word, "s")) {
			return 0
		}
		return 1
	}
	slices.SortFunc(found, func(a, b string) int { return cmp.Or(rank(a)-rank(b), len(a)-len(b), strings.Compare(a, b)) })
	return OneOf(slices.Compact(found))
}

// OneOf returns "; did you mean A, B or C?" for the first three of some choices, or "" for none.
func OneOf(choices []string) string {
	const most = 3
	choices = choices[:min(len(choices), most)]
	switch last := len(choices) - 1; last {
	case -1:
		return ""
	case 0:
		return "; did you mean " + choices[0] + "?"
	default:
		return "; did you mean " + strings.Join(choices[:last], ", ") + " or " + choices[last] + "?"
	}
}

// hasWords reports whether a run of the words of a name in CamelCase spells lower.
func hasWords(name, lower string) bool {
	boundary := func(i int) bool { return i == 0 || i == len(name) || unicode.IsUpper(rune(name[i])) }
	for start := 0; lower != "" && start+len(lower) <= len(name); start++ {
		if end := start + len(lower); boundary(start) && boundary(end) && strings.EqualFold(name[start:end], lower) {
			return true
		}
	}
	return false
}
