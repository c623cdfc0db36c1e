package postgres

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/setpoint/setpoint/libs/provider"
)

// maxListed is how many names a message spells out.
const maxListed = 5

// fieldTest is a predicate on the field with these keys, such as Resource.Removed or Mutation.Changed.
type fieldTest = func(keys ...string) bool

func everything(...string) bool { return true }

// differs reports whether a value is declared and is not the current one.
func differs[T comparable](desired *T, current T) bool {
	return desired != nil && *desired != current
}

func difference(path string, desired, observed any) provider.Difference {
	want, _ := json.Marshal(desired) // Strings, booleans and lists of them always encode.
	got, _ := json.Marshal(observed)
	return provider.Difference{Path: path, Desired: string(want), Observed: string(got)}
}

// sorted returns the names in order and once each. It never returns nil.
func sorted(names []string) []string {
	set := append([]string{}, names...)
	slices.Sort(set)
	return slices.Compact(set)
}

// quotedList formats the first few names for a message.
func quotedList(names []string) string {
	var quoted []string
	for _, name := range names[:min(len(names), maxListed)] {
		quoted = append(quoted, strconv.Quote(name))
	}
	if len(names) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), len(names)-maxListed)
	}
	return strings.Join(quoted, ", ")
}

// withDifference makes sure that a field is reported, so that an update follows although its value is right.
func withDifference(found []provider.Difference, path string, value any) []provider.Difference {
	if slices.ContainsFunc(found, func(d provider.Difference) bool { return d.Path == path }) {
		return found
	}
	return append(found, difference(path, value, value))
}

// announcesLoss reports whether the difference in a field was destructive, and so has consent by the time of an update.
func announcesLoss(differences []provider.Difference, path string) bool {
	return slices.ContainsFunc(differences, func(d provider.Difference) bool { return d.Path == path && d.Destructive })
}

// errUnannounced refuses an update whose loss has appeared since the observation.
func errUnannounced(loss string) error {
	return provider.Retry(fmt.Errorf("it would now take over %s, which needs consent; nothing was changed", loss))
}
