package environ

import "strings"

// expand replaces each $(NAME) that has a value, as Kubernetes does: $$ is one $, and
// all else stays as it is. It gives up once the result is longer than limit.
func expand(text string, values map[string]string, limit int) (string, bool) {
	var b strings.Builder
	for b.Len() <= limit {
		before, after, found := strings.Cut(text, "$")
		b.WriteString(before)
		if !found {
			return b.String(), b.Len() <= limit
		}
		name := ""
		rest := ""
		closed := false
		if strings.HasPrefix(after, "(") {
			name, rest, closed = strings.Cut(after[1:], ")")
		}
		switch value, known := values[name]; {
		case !closed:
			b.WriteByte('$')
			text = strings.TrimPrefix(after, "$")
		case known:
			b.WriteString(value)
			text = rest
		default:
			b.WriteString("$(" + name + ")")
			text = rest
		}
	}
	return "", false
}
