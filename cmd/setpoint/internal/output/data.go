package output

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

// Encoder prints a jsondoc value in a machine-readable format.
type Encoder func(w io.Writer, v any) error

// Typed prints any value that encoding/json can write. Numbers keep their digits.
func (encode Encoder) Typed(w io.Writer, v any) error {
	text, err := json.Marshal(v)
	if err != nil {
		return fmt.Errorf("write JSON: %w", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var doc any
	if err := decoder.Decode(&doc); err != nil {
		return fmt.Errorf("write JSON: %w", err)
	}
	return encode(w, doc)
}

// NewEncoder returns the encoder for "yaml", "json" or "jsonpath=TEMPLATE", and
// nil for any other format.
func NewEncoder(format string) (Encoder, error) {
	switch name, template, _ := strings.Cut(format, "="); {
	case format == "json":
		return JSON, nil
	case format == "yaml":
		return yamlStream(), nil
	case name == "jsonpath":
		return newJSONPath(template)
	default:
		return nil, nil
	}
}

// List wraps items in a List as kubectl does. apply can read it back.
func List[T any](items []T) map[string]any {
	if items == nil {
		items = []T{}
	}
	return map[string]any{"apiVersion": "v1", "kind": "List", "items": items}
}

// JSON is the Encoder of indented JSON.
func JSON(w io.Writer, v any) error {
	var b bytes.Buffer
	if err := json.Indent(&b, []byte(jsondoc.Encode(v)), "", "    "); err != nil {
		return fmt.Errorf("write JSON: %w", err)
	}
	b.WriteByte('\n')
	_, err := b.WriteTo(w)
	return err
}

func yamlStream() Encoder {
	separator := ""
	return func(w io.Writer, v any) error {
		text, err := toYAML(v)
		if err == nil {
			_, err = io.WriteString(w, separator+text)
		}
		separator = "---\n"
		return err
	}
}
