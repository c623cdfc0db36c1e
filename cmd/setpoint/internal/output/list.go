package output

import (
	"bufio"
	"cmp"
	"io"
	"iter"
)

// Items are printed as a List, as kubectl does, which apply can read back. YAML and JSON are written one item at a
// time. An error ends the sequence.
type Items iter.Seq2[any, error]

// List returns the Items of a slice.
func List[T any](items []T) Items {
	return func(yield func(any, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

func (items Items) converted(convert func(any) (any, error)) Items {
	return func(yield func(any, error) bool) {
		for item, err := range items {
			if err == nil {
				item, err = convert(item)
			}
			if !yield(item, err) {
				return
			}
		}
	}
}

// whole returns the List as one value.
func (items Items) whole() (any, error) {
	all := []any{}
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return map[string]any{"apiVersion": "v1", "kind": "List", "items": all}, nil
}

// listSyntax is the text around the items of a List.
type listSyntax struct {
	empty, start, between, end string
	// broken ends a List after an error. It keeps the items so far from being read as the whole List, since a prune would
	// then delete the rest.
	broken string
	item   func(any) (string, error)
}

func jsonList() listSyntax {
	const (
		before = "{\n    \"apiVersion\": \"v1\",\n    \"items\": ["
		after  = "],\n    \"kind\": \"List\"\n}\n"
		indent = "        "
	)
	return listSyntax{
		empty: before + after, start: before + "\n" + indent, between: ",\n" + indent, end: "\n    " + after, broken: "\n",
		item: func(v any) (string, error) { return toJSON(v, indent) },
	}
}

func yamlList(separator string) listSyntax {
	before := separator + "apiVersion: v1\nkind: List\nitems:"
	return listSyntax{
		empty: before + " []\n", start: before + "\n", broken: "- [this List is incomplete, because of an error\n",
		item: func(v any) (string, error) { return toYAML([]any{v}) },
	}
}

// write prints nothing if the first item fails.
func (items Items) write(w io.Writer, syntax listSyntax) error {
	out := bufio.NewWriter(w)
	before := syntax.start
	end := syntax.empty
	broken := ""
	for item, err := range items {
		var text string
		if err == nil {
			text, err = syntax.item(item)
		}
		if err == nil {
			_, err = out.WriteString(before + text)
		}
		if err != nil {
			_, _ = out.WriteString(broken) // Flush reports a failure.
			return cmp.Or(err, out.Flush())
		}
		before = syntax.between
		end = syntax.end
		broken = syntax.broken
	}
	_, _ = out.WriteString(end) // Flush reports a failure.
	return out.Flush()
}
