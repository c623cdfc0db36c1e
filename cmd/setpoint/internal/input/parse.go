package input

import (
	"errors"
	"io"
	"iter"
	"path/filepath"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// parse yields the top-level values of a file, without the empty ones. A fault
// ends the sequence. Each may hold that many millions of values.
func parse(file string, raw []byte, millions int) iter.Seq2[*yaml.Node, *Fault] {
	return func(yield func(*yaml.Node, *Fault) bool) {
		text, fault := decode(file, raw)
		if fault != nil {
			yield(nil, fault)
			return
		}
		if isJSON(file, text) {
			parseJSON(file, text, millions, yield)
			return
		}
		var excess emptyExcess
		for root, err := range yamlDocuments(text, millions) {
			if errors.Is(err, errTooManyValues) {
				yield(nil, &Fault{File: file, Line: root.Line, Problem: tooManyValues(millions)})
				return
			}
			if err != nil {
				yield(nil, yamlFault(file, text, err))
				return
			}
			if excess.add(len(root.Content) == 0) {
				yield(nil, &Fault{File: file, Line: root.Line, Problem: errTooManyEmpty.Error()})
				return
			}
			if !isNull(root) && !yield(root, nil) {
				return
			}
		}
	}
}

// isJSON decides which parser to use. The YAML parser cannot replace the JSON parser: it rejects some tabs, some
// escapes and consecutive values, and reads a mistyped `tru` as a string.
func isJSON(file, text string) bool {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") {
		return false
	}
	if strings.EqualFold(filepath.Ext(file), ".json") && !strings.Contains(text, "\n---") {
		return true
	}
	_, err := splitJSON(text)
	return err == nil || errors.Is(err, errTooManyEmpty)
}

// yamlDocuments yields each document. With errTooManyValues, it yields a node with the line where reading stopped.
func yamlDocuments(text string, millions int) iter.Seq2[*yaml.Node, error] {
	return func(yield func(*yaml.Node, error) bool) {
		source := strings.NewReader(text)
		metered := &meter{source: source}
		decoder := yaml.NewDecoder(metered)
		for {
			var document yaml.Node
			metered.left = millions * million
			err := decoder.Decode(&document)
			if metered.left < 0 {
				yield(&yaml.Node{Line: 1 + strings.Count(text[:len(text)-source.Len()], "\n")}, errTooManyValues)
				return
			}
			if err != nil && !errors.Is(err, io.EOF) {
				yield(nil, err)
			}
			if err != nil || len(document.Content) > 0 && !yield(document.Content[0], nil) {
				return
			}
		}
	}
}

var (
	yamlError   = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	pastedSpace = regexp.MustCompile(`(?m)(?:^ *|:)\x{a0}`)
)

func yamlFault(file, text string, err error) *Fault {
	parts := yamlError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	problem := parts[2]
	if strings.Contains(problem, "exceeded max depth") {
		return &Fault{File: file, Line: max(line, 1), Problem: tooDeep()}
	}
	line, previous, source := failingLine(text, err, max(line, 1))
	indentation := source[:len(source)-len(strings.TrimLeft(source, " \t"))]
	switch {
	case strings.Contains(problem, "unknown anchor"):
		// The library quotes the name, which may be a password that starts with a star.
		problem = "an alias names no anchor; put a value that starts with * in quotes"
	case strings.HasPrefix(source, "```"):
		problem = "the line is a Markdown fence; remove it"
	case strings.HasPrefix(strings.TrimSpace(source), "//"), strings.HasPrefix(strings.TrimSpace(previous), "//"):
		problem = "a comment starts with #, not //, and JSON has none"
	case pastedSpace.MatchString(previous + source):
		problem = "this line or the one above has a no-break space, as text from a web page may; use plain spaces"
	case strings.Contains(indentation, "\t"):
		problem = "the line is indented with a tab; use spaces"
	case strings.Contains(problem, "mapping values are not allowed"):
		problem += `; check the indentation, and put a value that contains ": " in quotes`
	case strings.Contains(problem, "did not find expected key"), strings.Contains(problem, "'-' indicator"):
		problem += "; check the indentation and the quotes"
	case strings.Contains(problem, "cannot start any token"):
		problem += "; put the value in quotes"
	case strings.Contains(problem, "unexpected end of stream"), strings.Contains(problem, "unexpected document indicator"):
		problem = "a quote is never closed"
	}
	return &Fault{File: file, Line: line, Problem: "invalid YAML: " + problem}
}

// failingLine finds the first line at which parsing text fails with err. The library reports the line where the
// enclosing block starts, or none, and that can be far from the mistake.
func failingLine(text string, err error, reported int) (line int, previous, source string) {
	const affordable = 1 << 20
	if len(text) > affordable {
		return reported, "", ""
	}
	ends := []int{0}
	for l := range strings.Lines(text) {
		ends = append(ends, ends[len(ends)-1]+len(l))
	}
	line = 1 + sort.Search(len(ends)-2, func(i int) bool {
		for _, partial := range yamlDocuments(text[:ends[i+1]], atomicMillions) {
			if partial != nil {
				return partial.Error() == err.Error()
			}
		}
		return false
	})
	return line, text[ends[max(line-2, 0)]:ends[line-1]], text[ends[line-1]:ends[line]]
}
