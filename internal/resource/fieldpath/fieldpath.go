// Package fieldpath formats and parses the path of a value in a JSON document:
// spec.rules[0].tags["a.b"].
//
// A path has only one form, so paths can be compared as strings.
package fieldpath

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Key returns the path of a member of the object at parent. The root is "".
func Key(parent, key string) string {
	switch {
	case !plain(key):
		return parent + "[" + strconv.Quote(key) + "]"
	case parent == "":
		return key
	default:
		return parent + "." + key
	}
}

// Index returns the path of an element of the array at parent.
func Index(parent string, i int) string {
	return parent + "[" + strconv.Itoa(i) + "]"
}

// Join returns the path that leads through parent and then child.
func Join(parent, child string) string {
	if parent == "" || child == "" || child[0] == '[' {
		return parent + child
	}
	return parent + "." + child
}

// Within reports whether path is parent or lies below it.
func Within(path, parent string) bool {
	rest, ok := strings.CutPrefix(path, parent)
	return ok && (parent == "" || rest == "" || rest[0] == '.' || rest[0] == '[')
}

// WithinAny reports whether path is one of parents or lies below one.
func WithinAny(path string, parents []string) bool {
	return slices.ContainsFunc(parents, func(parent string) bool { return Within(path, parent) })
}

// Step is one step of a path: an object's key or an array's index.
type Step struct {
	Key     string
	Index   int
	IsIndex bool
}

// Every is the Index of the step "[*]", which stands for each element of an array.
const Every = -1

// Parse splits a path into its steps.
func Parse(path string) ([]Step, error) { return parse(path, false) }

// ParsePattern is Parse for a path that may have "[*]" in it.
func ParsePattern(path string) ([]Step, error) { return parse(path, true) }

// WithoutIndexes returns a path or a pattern with only its keys.
func WithoutIndexes(path string) string {
	if !strings.Contains(path, "[") {
		return path
	}
	steps, err := ParsePattern(path)
	if err != nil {
		return path
	}
	keys := ""
	for _, step := range steps {
		if !step.IsIndex {
			keys = Key(keys, step.Key)
		}
	}
	return keys
}

func parse(path string, pattern bool) ([]Step, error) {
	var steps []Step
	for rest := path; rest != ""; {
		step, after, ok := next(rest, len(steps) == 0)
		if !ok || step.Index == Every && !pattern {
			return nil, fmt.Errorf(`%q is not a field path like a.b[0]["c.d"]`, path)
		}
		steps = append(steps, step)
		rest = after
	}
	return steps, nil
}

func next(s string, first bool) (step Step, rest string, ok bool) {
	if inner, found := strings.CutPrefix(s, "["); found {
		return bracketed(inner)
	}
	if !first {
		if s, ok = strings.CutPrefix(s, "."); !ok {
			return Step{}, "", false
		}
	}
	end := strings.IndexAny(s, ".[")
	if end < 0 {
		end = len(s)
	}
	return Step{Key: s[:end]}, s[end:], plain(s[:end])
}

func bracketed(s string) (step Step, rest string, ok bool) {
	if quoted, err := strconv.QuotedPrefix(s); err == nil {
		key, err := strconv.Unquote(quoted)
		rest, ok = strings.CutPrefix(s[len(quoted):], "]")
		return Step{Key: key}, rest, ok && err == nil
	}
	digits, rest, ok := strings.Cut(s, "]")
	if digits == "*" {
		return Step{Index: Every, IsIndex: true}, rest, ok
	}
	i, err := strconv.ParseUint(digits, 10, 31)
	return Step{Index: int(i), IsIndex: true}, rest, ok && err == nil
}

func plain(key string) bool {
	for i := range len(key) {
		switch c := key[i]; {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '_', c == '-', c == '$':
		default:
			return false
		}
	}
	return key != ""
}
