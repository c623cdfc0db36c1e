package output

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"k8s.io/client-go/util/jsonpath"
)

func newJSONPath(template string) (Encoder, error) {
	if template == "" {
		return nil, errors.New("-o jsonpath needs a template, as in -o jsonpath='{.metadata.name}'")
	}
	if strings.HasPrefix(template, ".") && !strings.Contains(template, "{") {
		template = "{" + template + "}" // Without braces it would only print itself.
	}
	parse := func() (*jsonpath.JSONPath, error) {
		path := jsonpath.New("output").AllowMissingKeys(true)
		if err := path.Parse(template); err != nil {
			return nil, fmt.Errorf("read the JSONPath template %s: %w", template, err)
		}
		return path, nil
	}
	if _, err := parse(); err != nil {
		return nil, err
	}
	return func(w io.Writer, v any) error {
		// Parse again, because running a template with a range modifies it.
		path, err := parse()
		if err != nil {
			return err
		}
		if items, isList := v.(Items); isList {
			if v, err = items.whole(); err != nil {
				return err
			}
		}
		var b bytes.Buffer
		if err := path.Execute(&b, withNativeNumbers(v)); err != nil {
			return fmt.Errorf("run the JSONPath template %s: %w", template, err)
		}
		_, err = b.WriteTo(w)
		return err
	}, nil
}

// withNativeNumbers lets filters compare numbers. One that would not print with
// the same digits stays text.
func withNativeNumbers(v any) any {
	switch v := v.(type) {
	case json.Number:
		if i, err := v.Int64(); err == nil && strconv.FormatInt(i, 10) == string(v) {
			return i
		}
		if f, err := v.Float64(); err == nil && fmt.Sprint(f) == string(v) && !strings.Contains(string(v), "e") {
			return f
		}
	case []any:
		list := make([]any, len(v))
		for i, element := range v {
			list[i] = withNativeNumbers(element)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(v))
		for key, member := range v {
			object[key] = withNativeNumbers(member)
		}
		return object
	}
	return v
}
