package search

import (
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// longestNames keeps a term within what an index can hold.
const longestNames = 1000

// healthTerm has no equals sign, and so is no label's. It is "" for what nearly all resources have.
func healthTerm(h apiv1.Health) string {
	if h == health.Ready || h == apiv1.Health_HEALTH_UNSPECIFIED {
		return ""
	}
	return health.Name(h)
}

// atRest is the column conditions of a managed resource with which all is well. Stored terms depend on it.
var atRest = ConditionsColumn([]status.Condition{
	{Type: status.Ready, Status: status.True, Reason: status.Available},
	{Type: status.Synced, Status: status.True, Reason: status.ReconcileSuccess},
	{Type: status.UpToDate, Status: status.True, Reason: status.Matched},
})

// ConditionTerm takes a ConditionWord, and starts as no label does. It is "" for what nearly all resources have.
func ConditionTerm(word string) string {
	if word == "" || strings.Contains(atRest, " "+word+" ") {
		return ""
	}
	return "?" + word
}

// StatusTerms returns the terms of a health and of the column conditions.
func StatusTerms(h apiv1.Health, conditions string) []string {
	if h == health.Ready && conditions == atRest {
		return nil
	}
	terms := []string{healthTerm(h)}
	for word := range strings.FieldsSeq(conditions) {
		terms = append(terms, ConditionTerm(word))
	}
	slices.Sort(terms)
	return slices.DeleteFunc(slices.Compact(terms), func(term string) bool { return term == "" })
}

// namesTerm reads " env team ", and so tells which labels a resource lacks. One with too many
// passes for having none, which only makes it a candidate.
func namesTerm(labels map[string]string) string {
	if len(labels) > 0 {
		if term := " " + strings.Join(slices.Sorted(maps.Keys(labels)), " ") + " "; len(term) <= longestNames {
			return term
		}
	}
	return " "
}

// LabelTerms returns the terms of a resource's labels.
func LabelTerms(labels map[string]string) []string {
	terms := []string{namesTerm(labels)}
	for label, value := range labels {
		terms = append(terms, label+"="+value)
	}
	return terms
}

// ConditionsColumn returns the column conditions of a resource, such as " ready=true ready=available ".
func ConditionsColumn(conditions []status.Condition) string {
	column := []byte{' '}
	for _, c := range conditions {
		for _, value := range [...]string{c.Status, c.Reason} {
			if word := ConditionWord(c.Type, value); word != "" {
				column = append(append(column, word...), ' ')
			}
		}
	}
	return string(column)
}

// ConditionWord spells a condition's type with its status or its reason, for a Range to
// search by. A controller may write any text there; for what is no short word, it returns "".
func ConditionWord(conditionType, value string) string {
	const longest = 100
	for _, word := range [...]string{conditionType, value} {
		if word == "" || len(word) > longest || strings.ContainsFunc(word, func(c rune) bool { return c <= ' ' || c > '~' || c == '=' }) {
			return ""
		}
	}
	return strings.ToLower(conditionType + "=" + value)
}
