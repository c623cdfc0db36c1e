// Package expiry tells whether a change makes a target discard stored data sooner than before.
//
// It does no I/O, and works on values as a manifest has them.
package expiry

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/mapping"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// Tightens reports whether the state after has a rule that removes data which no rule of the state before removed.
func Tightens(e mapping.Expiry, before, after any) bool {
	old, fresh := rulesIn(e, before), rulesIn(e, after)
	uncovered := func(r rule) bool { return !slices.ContainsFunc(old, r.coveredBy) }
	// A rule of higher priority shields its data from later rules, so removing it can expose that data.
	exposes := func(r rule) bool {
		stays := slices.ContainsFunc(fresh, func(next rule) bool { return r.within(next) && next.priority <= r.priority })
		return !stays && slices.ContainsFunc(fresh, func(next rule) bool { return next.priority >= r.priority })
	}
	return slices.ContainsFunc(fresh, uncovered) || e.Priority != "" && slices.ContainsFunc(old, exposes)
}

// rule is an enabled expiry rule.
type rule struct {
	// scope has, by path, the conditions that data must all meet.
	scope    map[string]string
	limits   []float64
	priority float64
}

func rulesIn(e mapping.Expiry, state any) (rules []rule) {
	for _, element := range valuesAt(state, e.Rules) {
		r := rule{scope: map[string]string{}}
		for _, path := range e.Scope {
			for _, v := range valuesAt(element, path) {
				eachLeaf(path, v, func(path string, leaf any) {
					if text := textOf(leaf); !slices.Contains([]string{"", "0", "false"}, text) {
						r.scope[path] += text + "\n"
					}
				})
			}
		}
		for _, path := range e.Limits {
			r.limits = append(r.limits, number(element, path))
		}
		if e.Priority != "" {
			r.priority = number(element, e.Priority)
		}
		if meets(element, e.When) && (len(r.limits) == 0 || r.limits[0] > 0) {
			rules = append(rules, r)
		}
	}
	return rules
}

func meets(element any, conditions map[string]string) bool {
	for path, pattern := range conditions {
		matches := func(v any) bool {
			matched, _ := regexp.MatchString(pattern, textOf(v)) // The catalog has compiled it.
			return matched
		}
		if !slices.ContainsFunc(valuesAt(element, path), matches) {
			return false
		}
	}
	return true
}

// coveredBy reports whether old removes all that r does, and no later.
func (r rule) coveredBy(old rule) bool {
	for i, limit := range r.limits {
		if limit < old.limits[i] {
			return false
		}
	}
	return r.within(old)
}

// within reports whether other applies to all the data that r applies to.
func (r rule) within(other rule) bool {
	for path, condition := range other.scope {
		longerPrefix := strings.HasSuffix(path, "prefix") &&
			strings.HasPrefix(r.scope[path], strings.TrimSuffix(condition, "\n"))
		if r.scope[path] != condition && !longerPrefix {
			return false
		}
	}
	return true
}

// valuesAt returns the values at a dotted path of the plugin's attribute names. The path may lead through lists and
// into JSON text.
func valuesAt(v any, path string) (found []any) {
	name, rest, _ := strings.Cut(path, ".")
	switch v := v.(type) {
	case nil:
		return nil
	case []any:
		for _, element := range v {
			found = append(found, valuesAt(element, path)...)
		}
		return found
	case map[string]any:
		if path != "" {
			return valuesAt(v[tfschema.CamelCase(name)], rest)
		}
	case string:
		if path != "" {
			doc, _ := jsondoc.ParseObject(v) // Other text has no members.
			return valuesAt(doc, path)
		}
	}
	if path != "" {
		return nil
	}
	return []any{v}
}

// eachLeaf visits the single values within v. Their paths have no list indexes.
func eachLeaf(path string, v any, visit func(path string, leaf any)) {
	switch v := v.(type) {
	case nil:
	case []any:
		for _, element := range v {
			eachLeaf(path, element, visit)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			eachLeaf(path+"."+name, v[name], visit)
		}
	default:
		visit(path, v)
	}
}

func textOf(v any) string {
	if text, ok := v.(string); ok {
		return text
	}
	return jsondoc.Text(v)
}

// number returns the least amount at a path, or zero if there is none.
func number(element any, path string) (least float64) {
	for i, v := range valuesAt(element, path) {
		if n, _ := parseAmount(v); i == 0 || n < least {
			least = n
		}
	}
	return least
}

var isoDuration = regexp.MustCompile(`^P(?:(\d+)D)?(?:T([\dHMS.]+))?$`)

// parseAmount parses a number, a duration or a date. Durations and dates are returned in seconds.
func parseAmount(v any) (float64, bool) {
	if n, ok := v.(json.Number); ok {
		v = n.String()
	}
	text, _ := v.(string)
	if n, err := strconv.ParseFloat(text, 64); err == nil {
		return n, true
	}
	if d, err := time.ParseDuration(text); err == nil {
		return d.Seconds(), true
	}
	if parts := isoDuration.FindStringSubmatch(text); parts != nil {
		days, _ := parseAmount(parts[1] + "h")
		rest, _ := parseAmount(strings.ToLower(parts[2]))
		return 24*days + rest, true
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return float64(t.Unix()), true
		}
	}
	return 0, false
}
