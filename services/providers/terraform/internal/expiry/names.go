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

// These match the end of a path that has no positions in it.
var (
	retention = regexp.MustCompile(`(?i)(retention|retain|recoveryPeriod)\w*(\.(days|count|interval|value))?$`)
	// retentionBound is a limit on what may be asked for or deleted, and removes nothing.
	retentionBound = regexp.MustCompile(`(^|\.)(min|max)\w*$|Minimum|Lock|snaplock|defaultRetention\.`)
	// offAtZero keeps nothing at zero. Any other retention is then unlimited.
	offAtZero = regexp.MustCompile(`(?i)(backup|snapshot|restore|recovery|softDelete|insights)\w*$|deleteRetentionPolicy\.days$`)
	// history is a switch that discards the recovery points when it is turned off.
	history = regexp.MustCompile(`(?i)(pointInTime(Recovery|Restore)|backupRetention|backupConfiguration)(\.?(enabled|enablement|status))?$`)

	position = regexp.MustCompile(`\[\d+\]`)
)

// ByName returns what closing a difference would lose, going by the names of the fields in it, or "".
func ByName(d *providerv1.Difference) string {
	if d.GetUnknown() {
		return ""
	}
	root := position.ReplaceAllString(d.GetPath(), "")
	before, after := leaves(root, d.GetObserved()), leaves(root, d.GetDesired())
	paths := slices.Concat(slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(after)))
	for _, path := range paths {
		// An element of a list that comes or goes is no change of a retention.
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
	doc, _ := jsondoc.Parse(text) // No text is no value.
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

// shortest returns the least of some retentions. It is NaN, which is neither more nor less than a value, if one is no amount.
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
