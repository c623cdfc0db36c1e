// Package selector parses and evaluates label and field selectors in Kubernetes syntax. It refuses any text that it
// cannot parse exactly, so a mistyped selector never matches more than was meant.
package selector

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	setTerm      = regexp.MustCompile(`^([\w./-]+)\s+(in|notin)\s*\(([\w.,\s-]*)\)$`)
	equalityTerm = regexp.MustCompile(`^([\w./-]+)\s*(==|=|!=)\s*([\w.-]*)$`)
	presenceTerm = regexp.MustCompile(`^(!?)\s*([\w./-]+)$`)
)

// Selector is a list of requirements, all of which must hold. The empty one
// matches everything.
type Selector []Requirement

// Requirement matches if Key is present and, if there are Values, has one of them. Negated inverts that.
type Requirement struct {
	Key     string
	Values  []string
	Negated bool
}

// Parse reads a selector such as "env=prod,team in (a,b),!legacy".
func Parse(text string) (Selector, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	var s Selector
	for _, term := range terms(text) {
		r, ok := parseTerm(strings.TrimSpace(term))
		if !ok {
			return nil, fmt.Errorf("%q is not like key=value, key!=value, key in (a,b), key notin (a,b), key or !key", term)
		}
		s = append(s, r)
	}
	return s, nil
}

// terms splits at the commas that are not in parentheses.
func terms(text string) []string {
	var all []string
	start := 0
	inSet := false
	for i, c := range text {
		switch {
		case c == '(' || c == ')':
			inSet = c == '('
		case c == ',' && !inSet:
			all = append(all, text[start:i])
			start = i + 1
		}
	}
	return append(all, text[start:])
}

func parseTerm(term string) (Requirement, bool) {
	if m := setTerm.FindStringSubmatch(term); m != nil {
		values := strings.Split(m[3], ",")
		for i := range values {
			// A space means a missing comma, and notin would then exclude nothing.
			values[i] = strings.TrimSpace(values[i])
			if strings.ContainsFunc(values[i], unicode.IsSpace) {
				return Requirement{}, false
			}
		}
		return Requirement{Key: m[1], Values: values, Negated: m[2] == "notin"}, true
	}
	if m := equalityTerm.FindStringSubmatch(term); m != nil {
		return Requirement{Key: m[1], Values: []string{m[3]}, Negated: m[2] == "!="}, true
	}
	if m := presenceTerm.FindStringSubmatch(term); m != nil {
		return Requirement{Key: m[2], Negated: m[1] == "!"}, true
	}
	return Requirement{}, false
}

// Matches reports whether every requirement holds.
func (s Selector) Matches(values map[string]string) bool {
	for _, r := range s {
		value, present := values[r.Key]
		if held := present && (r.Values == nil || slices.Contains(r.Values, value)); held == r.Negated {
			return false
		}
	}
	return true
}

// Equalities returns the pairs that every match must have, which a store can use to narrow its search.
func (s Selector) Equalities() map[string]string {
	pairs := map[string]string{}
	for _, r := range s {
		if len(r.Values) == 1 && !r.Negated {
			pairs[r.Key] = r.Values[0]
		}
	}
	return pairs
}

// Narrowest returns the requirement by which matches are best looked up: one that asks for certain values, or else for
// the presence of a label. It reports false if a resource without any labels would match.
func (s Selector) Narrowest() (narrowest Requirement, found bool) {
	for _, r := range s {
		if !r.Negated && (!found || narrowest.Values == nil) {
			narrowest, found = r, true
		}
	}
	return narrowest, found
}
