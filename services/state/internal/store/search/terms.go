package search

import (
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// longestNames keeps a term of label names within the size that an index entry can have.
const longestNames = 1000

// healthTerm returns the term for a health, or "" for Ready, which is not indexed. The term has no equals sign, so
// it cannot be mistaken for a label's.
func healthTerm(h apiv1.Health) string {
	if h == health.Ready || h == apiv1.Health_HEALTH_UNSPECIFIED {
		return ""
	}
	return health.Name(h)
}

// healthyConditions is the conditions column of a healthy managed resource. The stored terms depend on this value.
var healthyConditions = ConditionsColumn([]status.Condition{
	{Type: status.Ready, Status: status.True, Reason: status.Available},
	{Type: status.Synced, Status: status.True, Reason: status.ReconcileSuccess},
	{Type: status.UpToDate, Status: status.True, Reason: status.Matched},
})

// ConditionTerm returns the term for a ConditionWord, or "" for the conditions of a healthy resource, which are not
// indexed. The term starts with a character that no label can start with.
func ConditionTerm(word string) string {
	if word == "" || strings.Contains(healthyConditions, " "+word+" ") {
		return ""
	}
	return "?" + word
}

// StatusTerms returns the terms for a health and a value of the conditions column.
func StatusTerms(h apiv1.Health, conditions string) []string {
	if h == health.Ready && conditions == healthyConditions {
		return nil
	}
	terms := []string{healthTerm(h)}
	for word := range strings.FieldsSeq(conditions) {
		terms = append(terms, ConditionTerm(word))
	}
	slices.Sort(terms)
	return slices.DeleteFunc(slices.Compact(terms), func(term string) bool { return term == "" })
}

// namesTerm returns a term that lists the names of a resource's labels, such as " env team ". It is used to find the
// resources that lack a label. A resource with too many labels is listed as having none, which only makes it a
// candidate in more searches.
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
		terms = append(terms, LabelTerm(label, value))
	}
	return terms
}

// LabelTerm returns the term of the resources in which a label has a value.
func LabelTerm(label, value string) string { return label + "=" + value }

// ConditionsColumn returns the value of a resource's conditions column, such as " ready=true ready=available ".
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

// ConditionWord joins a condition's type with its status or reason, in the form that a Range searches by. A
// controller may write any text in those fields, so it returns "" unless both are short words.
func ConditionWord(conditionType, value string) string {
	const longest = 100
	notInWord := func(c rune) bool { return c <= ' ' || c > '~' || c == '=' }
	for _, word := range [...]string{conditionType, value} {
		if word == "" || len(word) > longest || strings.ContainsFunc(word, notInWord) {
			return ""
		}
	}
	return strings.ToLower(conditionType + "=" + value)
}
