// Package output prints resources, events and progress.
//
// Machine-readable output (YAML, JSON, JSONPath) parses back to the same values. Text output contains no control
// characters, so text from a user or a provider cannot control the terminal or forge a row.
package output

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/setpoint/setpoint/internal/present/human"
)

// Clean returns text as one line without control characters.
func Clean(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n', r == '\t', r == '\u2028', r == '\u2029':
			return ' '
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return -1
		default:
			return r
		}
	}, text)
}

// CleanLines is Clean for text that keeps its line breaks.
func CleanLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Clean(line)
	}
	return strings.Join(lines, "\n")
}

func ageOf(t *timestamppb.Timestamp, now time.Time) string {
	if t == nil {
		return ""
	}
	return human.Age(now.Sub(t.AsTime()))
}

// joinPresent is strings.Join for the parts that are not empty.
func joinPresent(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
