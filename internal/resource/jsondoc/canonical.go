package jsondoc

import (
	"strings"
	"unicode/utf8"

	"github.com/setpoint/setpoint/internal/resource/limits"
)

// CanonicalObject is equivalent to ParseObject followed by Encode. It skips both for most text that is already
// canonical.
func CanonicalObject(text string) (string, error) {
	if strings.HasPrefix(text, "{") && !strings.Contains(text, `\`) && utf8.ValidString(text) && Valid(text) {
		if p := (parser{rest: text}); p.canonical(limits.Depth) && p.rest == "" {
			return text, nil
		}
	}
	object, err := ParseObject(text)
	if err != nil {
		return "", err
	}
	return Encode(object), nil
}

// canonical consumes a value that has no escapes, and reports whether Encode would write the same text.
func (p *parser) canonical(depth int) bool {
	switch c := p.rest[0]; c {
	case '{', '[':
		return depth > 0 && p.canonicalMembers(c == '{', depth-1)
	case '"':
		p.text()
	case 't', 'n':
		p.take(len("true"))
	case 'f':
		p.take(len("false"))
	default:
		_, err := p.number()
		return err == nil && c > ' '
	}
	return true
}

func (p *parser) canonicalMembers(named bool, depth int) bool {
	var last string
	for first := true; ; first = false {
		switch separator := p.take(1)[0]; {
		case separator <= ' ':
			return false
		case separator == '}' || separator == ']':
			return true
		case first && (p.rest[0] == '}' || p.rest[0] == ']'):
			continue
		case named && p.rest[0] != '"':
			return false
		case named:
			key := p.text()
			if !first && key <= last || p.take(1) != ":" {
				return false
			}
			last = key
		}
		if !p.canonical(depth) {
			return false
		}
	}
}
