package expiry

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// These match the end of a path from which list indexes have been removed.
var (
	retention = regexp.MustCompile(`(?i)(retention|retain|recoveryPeriod)\w*(\.(days|count|interval|value))?$`)
	// retentionBound matches limits on which retention may be set, and locks against deletion. Neither removes data.
	retentionBound = regexp.MustCompile(`(^|\.)(min|max)\w*$|Minimum|Lock|snaplock|defaultRetention\.`)
	// offAtZero matches the retentions for which zero means that nothing is kept. For all others, zero means unlimited.
	offAtZero = regexp.MustCompile(
		`(?i)(backup|snapshot|restore|recovery|softDelete|insights)\w*$|deleteRetentionPolicy\.days$`)
	// history matches the switches that discard recovery points when they are turned off.
	history = regexp.MustCompile(
		`(?i)(pointInTime(Recovery|Restore)|backupRetention|backupConfiguration)(\.?(enabled|enablement|status))?$`)

	position = regexp.MustCompile(`\[\d+\]`)
)

// ByName returns what closing a difference would lose, judging by the names of its fields. It returns "" if nothing is
// lost.
func ByName(d *providerv1.Difference) string {
	if d.GetUnknown() {
		return ""
	}
	root := position.ReplaceAllString(d.GetPath(), "")
	before, after := leaves(root, d.GetObserved()), leaves(root, d.GetDesired())
	paths := slices.Concat(slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(after)))
	for _, path := range paths {
		// Adding or removing an element of a list does not count as a change of its retention.
		paired := path == root || len(before[path]) > 0 && len(after[path]) > 0
		switch {
		case history.MatchString(path) && switchedOn(after[path]) < switchedOn(before[path]):
			return "the recovery points that " + path + " keeps"
		case paired && retention.MatchString(path) && !retentionBound.MatchString(path) &&
			shortest(path, after[path]) < shortest(path, before[path]):
			return "the data that is older than the new " + path + " allows"
		}
	}
	return ""
}

func leaves(root, text string) map[string][]any {
	all := map[string][]any{}
	doc, _ := jsondoc.Parse(text) // Empty text parses as nil.
	eachLeaf(root, doc, func(path string, leaf any) { all[path] = append(all[path], leaf) })
	return all
}

func switchedOn(values []any) (count int) {
	for _, v := range values {
		if text := textOf(v); text == "true" || strings.HasSuffix(text, "ENABLED") {
			count++
		}
	}
	return count
}

// shortest returns the shortest of some retentions. If one cannot be parsed, it returns NaN, so that every comparison
// is false.
func shortest(path string, values []any) float64 {
	if len(values) == 0 {
		values = []any{""}
	}
	least := math.Inf(1)
	for _, v := range values {
		n, ok := parseAmount(v)
		switch {
		case !ok && v != "":
			return math.NaN()
		case n > 0 || n == 0 && offAtZero.MatchString(path):
			least = min(least, n)
		}
	}
	return least
}
