package compose

import (
	"fmt"
	"strings"
)

// segment is a part of a string: plain text, or the source of an expression.
type segment struct {
	text         string
	isExpression bool
}

// scan splits a string at its ${…}. In plain text, $${ stands for ${.
func scan(text string) ([]segment, error) {
	var segments []segment
	var plain strings.Builder
	flush := func() {
		if plain.Len() > 0 {
			segments = append(segments, segment{text: plain.String()})
			plain.Reset()
		}
	}
	for {
		before, after, found := strings.Cut(text, "${")
		plain.WriteString(before)
		if !found {
			flush()
			return segments, nil
		}
		if strings.HasSuffix(before, "$") {
			plain.WriteString("{")
			text = after
			continue
		}
		end := closingBrace(after)
		if end < 0 {
			return nil, fmt.Errorf("a brace or a quote is not closed in %s; for a literal ${, write $${", truncate("${"+after))
		}
		flush()
		segments = append(segments, segment{after[:end], true})
		text = after[end+1:]
	}
}

// closingBrace returns the position of the brace that ends the expression at the start of source, or -1. It
// skips CEL's strings and comments, which may contain braces.
func closingBrace(source string) int {
	depth := 0
	for i := 0; i < len(source); i++ {
		switch c := source[i]; {
		case c == '{':
			depth++
		case c == '}' && depth == 0:
			return i
		case c == '}':
			depth--
		case c == '"' || c == '\'':
			i = endOfString(source, i)
		case c == '`':
			i = endOf(source, i+1, "`")
		case strings.HasPrefix(source[i:], "//"):
			i = endOf(source, i, "\n")
		}
	}
	return -1
}

// endOfString returns the position of the last quote of the string that opens at start.
func endOfString(source string, start int) int {
	quote := source[start : start+1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(source[start:], triple) {
		quote = triple
	}
	prefix := strings.ToLower(source[max(0, start-2):start])
	raw := strings.HasSuffix(prefix, "r") || prefix == "rb"
	for i := start + len(quote); i < len(source); i++ {
		if strings.HasPrefix(source[i:], quote) {
			return i + len(quote) - 1
		}
		if source[i] == '\\' && !raw {
			i++
		}
	}
	return len(source)
}

func endOf(source string, from int, mark string) int {
	if i := strings.Index(source[from:], mark); i >= 0 {
		return from + i
	}
	return len(source)
}
