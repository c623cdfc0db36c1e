// Package jsondoc reads and writes schemaless JSON without changing its meaning.
//
// A value is nil, bool, string, json.Number, []any or map[string]any. Numbers
// keep their digits, and equal values encode to equal bytes.
package jsondoc

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/limits"
)

// Exact arithmetic on 1e999999999 would take all the memory there is.
const (
	maxNumberBytes = 400
	maxExponent    = 400
)

// Error is a problem at one path in a document.
type Error struct {
	Path    string
	Problem string
}

func (e *Error) Error() string {
	if e.Path == "" {
		return e.Problem
	}
	return e.Path + ": " + e.Problem
}

// Parse reads one JSON value. Unlike encoding/json it refuses a repeated key,
// text that is not UTF-8, and nesting past limits.Depth. Its errors are *Error.
func Parse(text string) (any, error) {
	return ParseDepth(text, limits.Depth)
}

// ParseDepth is Parse with another limit on nesting.
func ParseDepth(text string, depth int) (any, error) {
	if !utf8.ValidString(text) {
		return nil, &Error{Problem: "is not UTF-8 text"}
	}
	if !Valid(text) {
		problem := json.Unmarshal([]byte(text), new(json.RawMessage)).Error()
		if strings.HasSuffix(problem, "exceeded max depth") {
			return nil, tooDeep()
		}
		return nil, &Error{Problem: "is not JSON: " + problem}
	}
	p := parser{rest: text}
	v, err := p.value(depth)
	if err != nil {
		return nil, err
	}
	if p.mangled {
		return nil, &Error{Problem: `has half of a surrogate pair, such as \ud800, which is no character`}
	}
	return v, nil
}

// Valid reports whether text is well formed, as encoding/json would.
func Valid(text string) bool {
	// gjson is several times faster, but it recurses, so it gets only text that is too short to nest deeply.
	const longest = 8 << 10
	return len(text) <= longest && gjson.Valid(text) || json.Valid([]byte(text))
}

// ValidObject is like Valid, for a value that must be an object. Like ParseObject, it accepts empty text and null.
func ValidObject(text string) bool {
	return text == "" || Valid(text) && strings.ContainsAny(strings.TrimSpace(text)[:1], "{n")
}

// ParseObject is like Parse, for a value that must be an object. Empty text and null are read as an empty object.
func ParseObject(text string) (map[string]any, error) {
	if text == "" {
		return map[string]any{}, nil
	}
	v, err := Parse(text)
	if err != nil {
		return nil, err
	}
	switch v := v.(type) {
	case nil:
		return map[string]any{}, nil
	case map[string]any:
		return v, nil
	default:
		return nil, &Error{Problem: "must be an object, not " + TypeName(v)}
	}
}

// AsError returns the place and the problem of an error from Parse.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Problem: err.Error()}
}

func tooDeep() *Error {
	return &Error{Problem: fmt.Sprintf("nests deeper than the limit of %d levels", limits.Depth)}
}

// parser walks text that is known to be well formed.
type parser struct {
	rest string
	// mangled says that a string could not be read as it was written.
	mangled bool
}

func (p *parser) peek() byte {
	for p.rest[0] <= ' ' || p.rest[0] == ',' || p.rest[0] == ':' {
		p.rest = p.rest[1:]
	}
	return p.rest[0]
}

func (p *parser) take(n int) string {
	s := p.rest[:n]
	p.rest = p.rest[n:]
	return s
}

func (p *parser) value(depth int) (any, *Error) {
	c := p.peek()
	if depth == 0 && (c == '{' || c == '[') {
		return nil, tooDeep()
	}
	switch c {
	case '{':
		return p.object(depth - 1)
	case '[':
		return p.array(depth - 1)
	case '"':
		return p.text(), nil
	case 't':
		p.take(len("true"))
		return true, nil
	case 'f':
		p.take(len("false"))
		return false, nil
	case 'n':
		p.take(len("null"))
		return nil, nil
	default:
		return p.number()
	}
}

func (p *parser) object(depth int) (any, *Error) {
	p.take(1)
	object := map[string]any{}
	for p.peek() != '}' {
		key := p.text()
		v, err := p.value(depth)
		if _, repeated := object[key]; repeated {
			err = &Error{Problem: "is given twice"}
		}
		if err != nil {
			err.Path = fieldpath.Join(fieldpath.Key("", key), err.Path)
			return nil, err
		}
		object[key] = v
	}
	p.take(1)
	return object, nil
}

func (p *parser) array(depth int) (any, *Error) {
	p.take(1)
	array := []any{}
	for p.peek() != ']' {
		v, err := p.value(depth)
		if err != nil {
			err.Path = fieldpath.Join(fieldpath.Index("", len(array)), err.Path)
			return nil, err
		}
		array = append(array, v)
	}
	p.take(1)
	return array, nil
}

func (p *parser) text() string {
	end := 1 + strings.IndexByte(p.rest[1:], '"')
	if strings.IndexByte(p.rest[:end], '\\') < 0 {
		return p.take(end + 1)[1:end]
	}
	for end = 1; p.rest[end] != '"'; end++ {
		if p.rest[end] == '\\' {
			end++
		}
	}
	quoted := p.take(end + 1)
	var s string
	_ = json.Unmarshal([]byte(quoted), &s) // Parse has checked the syntax.
	if replaced := strings.Count(s, "\ufffd"); replaced > 0 {
		// After an escaped backslash, ufffd is five letters.
		escapes := strings.ToLower(strings.ReplaceAll(quoted, `\\`, " "))
		p.mangled = p.mangled || replaced > strings.Count(quoted, "\ufffd")+strings.Count(escapes, `\ufffd`)
	}
	return s
}

func (p *parser) number() (any, *Error) {
	end := 0
	for end < len(p.rest) && strings.IndexByte("+-.0123456789eE", p.rest[end]) >= 0 {
		end++
	}
	digits := p.take(end)
	tooLarge := len(digits) > maxNumberBytes
	if i := strings.IndexAny(digits, "eE"); i >= 0 && !tooLarge {
		exponent, err := strconv.Atoi(digits[i+1:])
		tooLarge = err != nil || exponent > maxExponent || exponent < -maxExponent
	}
	if tooLarge {
		return nil, &Error{Problem: fmt.Sprintf("is a number past the limit of %d digits; quote it", maxNumberBytes)}
	}
	return json.Number(digits), nil
}
