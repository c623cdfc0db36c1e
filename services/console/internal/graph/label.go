package graph

import (
	"slices"
	"strings"
)

// Label shortens a name to at most the given number of characters, and keeps the parts that distinguish it
// from each of the other names. The result is longer only if those parts alone need more. Names are ASCII.
func Label(most int, name string, others []string) string {
	if len(name) <= most {
		return name
	}
	kept := make([]bool, len(name))
	var distinguishing []int
	for _, other := range others {
		if other != name {
			distinguishing = append(distinguishing, firstDifference(name, other))
		}
	}
	// The latest difference is the one from the most similar name.
	slices.Sort(distinguishing)
	slices.Reverse(distinguishing)
	distinguishing = slices.Compact(distinguishing)
	for _, i := range distinguishing {
		kept[i] = true
	}
	// keep adds the characters of name[from:to], if they fit.
	keep := func(from, to int) bool {
		more := slices.Clone(kept)
		for i := from; i < to; i++ {
			more[i] = true
		}
		fits := len(elide(name, more)) <= most
		if fits {
			kept = more
		}
		return fits
	}
	const separators = "-._"
	for _, i := range distinguishing {
		from := strings.LastIndexAny(name[:i], separators) + 1
		to := len(name)
		if length := strings.IndexAny(name[i:], separators); length >= 0 {
			to = i + length
		}
		if !keep(from, to) {
			keep(max(i-2, from), min(i+3, to))
		}
	}
	for n := 1; n < most; n++ {
		keep(0, n)
		keep(len(name)-n, len(name))
	}
	return string(elide(name, kept))
}

// firstDifference returns the first index at which name differs from other, or its last index if it is a
// prefix of other.
func firstDifference(name, other string) (i int) {
	for i < len(name)-1 && i < len(other) && name[i] == other[i] {
		i++
	}
	return i
}

// elide puts an ellipsis for each run of characters that are not kept.
func elide(name string, kept []bool) (label []rune) {
	for i := range len(name) {
		if kept[i] {
			label = append(label, rune(name[i]))
		} else if i == 0 || kept[i-1] {
			label = append(label, '…')
		}
	}
	return label
}
