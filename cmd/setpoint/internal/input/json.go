package input

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

type span struct{ start, end int }

// splitJSON returns the position of each top-level value in text. After an error, the last span ends at the error.
func splitJSON(text string) ([]span, error) {
	var spans []span
	var excess emptyExcess
	for at := 0; ; {
		rest := strings.TrimLeft(text[at:], " \t\n"+bom)
		if rest == "" {
			return spans, nil
		}
		at = len(text) - len(rest)
		decoder := json.NewDecoder(strings.NewReader(rest))
		if err := decoder.Decode(new(json.RawMessage)); err != nil {
			end := len(strings.TrimRight(text, " \t\n"))
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
				end = at + max(int(syntax.Offset)-1, 0)
			}
			return append(spans, span{at, end}), err
		}
		spans = append(spans, span{at, at + int(decoder.InputOffset())})
		// A value without a colon has no fields.
		if excess.add(!strings.Contains(rest[:decoder.InputOffset()], ":")) {
			return spans, errTooManyEmpty
		}
		at += int(decoder.InputOffset())
	}
}

var quotedCharacter = regexp.MustCompile(`^invalid character '(?:\\.[0-9a-f]*|.)'`)

func jsonFault(file, text string, at int, err error) *Fault {
	fault := &Fault{File: file, Line: 1 + strings.Count(text[:at], "\n")}
	before := strings.TrimSpace(text[:at])
	rest := text[at:]
	switch {
	case errors.Is(err, errTooManyEmpty):
		fault.Problem = err.Error()
	case strings.Contains(err.Error(), "exceeded max depth"):
		fault.Problem = tooDeep()
	case strings.HasSuffix(before, ",") && strings.IndexAny(rest, "}]") == 0:
		fault.Line = 1 + strings.Count(before, "\n")
		fault.Problem = "invalid JSON: a comma follows the last element; remove it"
	case strings.IndexAny(rest, "/#") == 0:
		fault.Problem = "invalid JSON: it cannot hold comments; remove this one, or write YAML"
	case strings.HasPrefix(rest, "NaN"), strings.HasPrefix(rest, "Infinity"):
		fault.Problem = "invalid JSON: a value is infinite or not a number; put it in quotes if it is text"
	default:
		fault.Problem = "invalid JSON: " + quotedCharacter.ReplaceAllString(err.Error(), "unexpected character")
	}
	return fault
}

// parseJSON yields JSON values as YAML nodes, so that both are checked and
// located by the same code.
func parseJSON(file, text string, millions int, yield func(*yaml.Node, *Fault) bool) {
	spans, err := splitJSON(text)
	if err != nil {
		yield(nil, jsonFault(file, text, spans[len(spans)-1].end, err))
		return
	}
	w := jsonWalker{line: 1}
	for _, s := range spans {
		w.line += strings.Count(text[w.at:s.start], "\n")
		if countValues(text[s.start:s.end]) > millions*million {
			yield(nil, &Fault{File: file, Line: w.line, Problem: tooManyValues(millions)})
			return
		}
		w.text, w.at = text[:s.end], s.start
		root := w.node()
		if w.fault != nil {
			w.fault.File = file
			yield(nil, w.fault)
			return
		}
		if !isNull(root) && !yield(root, nil) {
			return
		}
	}
}

// jsonWalker walks text that is known to be well formed.
type jsonWalker struct {
	text     string
	at, line int
	// fault is the first string that cannot be read as it was written.
	fault *Fault
}

func (w *jsonWalker) peek() byte {
	for ; strings.IndexByte(" \t\n,:", w.text[w.at]) >= 0; w.at++ {
		if w.text[w.at] == '\n' {
			w.line++
		}
	}
	return w.text[w.at]
}

func (w *jsonWalker) node() *yaml.Node {
	first := w.peek()
	n := &yaml.Node{Kind: yaml.ScalarNode, Line: w.line}
	start := w.at
	w.at++
	switch first {
	case '{', '[':
		n.Kind = yaml.MappingNode
		if first == '[' {
			n.Kind = yaml.SequenceNode
		}
		for c := w.peek(); c != '}' && c != ']'; c = w.peek() {
			n.Content = append(n.Content, w.node())
		}
		w.at++
	case '"':
		for ; w.text[w.at] != '"'; w.at++ {
			if w.text[w.at] == '\\' {
				w.at++
			}
		}
		w.at++
		n.Style = yaml.DoubleQuotedStyle
		n.Value = w.text[start+1 : w.at-1]
		if strings.Contains(n.Value, `\`) {
			v, err := jsondoc.Parse(w.text[start:w.at])
			n.Value, _ = v.(string)
			if err != nil && w.fault == nil {
				w.fault = &Fault{Line: w.line, Problem: "a string " + err.Error()}
			}
		}
	default:
		for w.at < len(w.text) && strings.IndexByte("+-.0123456789Eaelrsu", w.text[w.at]) >= 0 {
			w.at++
		}
		n.Value = w.text[start:w.at]
	}
	return n
}
