package output

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

// Encoder prints a jsondoc value, or Items, in a machine-readable format.
type Encoder func(w io.Writer, v any) error

// Typed prints any value that encoding/json can write, or Items of such values. Numbers keep their digits.
func (encode Encoder) Typed(w io.Writer, v any) error {
	if items, isList := v.(Items); isList {
		return encode(w, items.converted(untyped))
	}
	doc, err := untyped(v)
	if err != nil {
		return err
	}
	return encode(w, doc)
}

func untyped(v any) (doc any, err error) {
	text, err := json.Marshal(v)
	if err != nil {
		return nil, fmt.Errorf("write JSON: %w", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&doc); err != nil {
		return nil, fmt.Errorf("write JSON: %w", err)
	}
	return doc, nil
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

// JSON is the Encoder of indented JSON.
func JSON(w io.Writer, v any) error {
	if items, isList := v.(Items); isList {
		return items.write(w, jsonList())
	}
	text, err := toJSON(v, "")
	if err == nil {
		_, err = io.WriteString(w, text+"\n")
	}
	return err
}

// toJSON starts each line but the first with prefix.
func toJSON(v any, prefix string) (string, error) {
	var b bytes.Buffer
	if err := json.Indent(&b, []byte(jsondoc.Encode(v)), prefix, "    "); err != nil {
		return "", fmt.Errorf("write JSON: %w", err)
	}
	return b.String(), nil
}

func yamlStream() Encoder {
	next := ""
	return func(w io.Writer, v any) error {
		separator := next
		next = "---\n"
		if items, isList := v.(Items); isList {
			return items.write(w, yamlList(separator))
		}
		text, err := toYAML(v)
		if err == nil {
			_, err = io.WriteString(w, separator+text)
		}
		return err
	}
}
