package jsondoc

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
)

// Text is Encode for a value that may be absent, which is "".
func Text(v any) string {
	if v == nil {
		return ""
	}
	return Encode(v)
}

// Encode returns the canonical text of a value: keys sorted, no spaces, and no
// escapes but those that JSON requires. It panics on a type that is not a value.
func Encode(v any) string {
	return string(appendValue(make([]byte, 0, 512), v))
}

func appendValue(b []byte, v any) []byte {
	switch v := v.(type) {
	case nil:
		return append(b, "null"...)
	case bool:
		return strconv.AppendBool(b, v)
	case json.Number:
		return append(b, v...)
	case string:
		return appendString(b, v)
	case []any:
		b = append(b, '[')
		for i, element := range v {
			if i > 0 {
				b = append(b, ',')
			}
			b = appendValue(b, element)
		}
		return append(b, ']')
	case map[string]any:
		b = append(b, '{')
		keys := make([]string, 0, 8) // This many fit on the stack.
		for key := range v {
			keys = append(keys, key)
		}
		slices.Sort(keys)
		for i, key := range keys {
			if i > 0 {
				b = append(b, ',')
			}
			b = appendValue(append(appendString(b, key), ':'), v[key])
		}
		return append(b, '}')
	default:
		panic(fmt.Sprintf("jsondoc: %T is not a JSON value", v))
	}
}

func appendString(b []byte, s string) []byte {
	b = append(b, '"')
	copied := 0
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		b = append(b, s[copied:i]...)
		copied = i + 1
		switch c {
		case '"', '\\':
			b = append(b, '\\', c)
		case '\n':
			b = append(b, `\n`...)
		default:
			b = fmt.Appendf(b, `\u%04x`, c)
		}
	}
	return append(append(b, s[copied:]...), '"')
}
