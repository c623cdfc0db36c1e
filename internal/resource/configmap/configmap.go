// Package configmap has the fields of a ConfigMap, which the state service and the node agent share.
package configmap

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
)

// Spec has the fields that a ConfigMap's manifest shows at its top level.
type Spec struct {
	Data       map[string]string `json:"data,omitempty" description:"The values, as text."`
	BinaryData map[string]string `json:"binaryData,omitempty" description:"Values in base64, which only volumes use."`
	Immutable  bool              `json:"immutable,omitempty" description:"If true, the values can no longer be changed."`
}

// Parse reads the spec of a ConfigMap.
func Parse(text string) (spec Spec, err error) {
	if err := json.Unmarshal([]byte(cmp.Or(text, "{}")), &spec); err != nil {
		return Spec{}, fmt.Errorf("read a ConfigMap: %w", err)
	}
	return spec, nil
}

// Text returns the values in data.
func (s Spec) Text() map[string][]byte {
	values := make(map[string][]byte, len(s.Data))
	for name, text := range s.Data {
		values[name] = []byte(text)
	}
	return values
}

// Values returns the values in both data and binaryData.
func (s Spec) Values() (_ map[string][]byte, err error) {
	values := s.Text()
	for name, encoded := range s.BinaryData {
		if values[name], err = base64.StdEncoding.DecodeString(encoded); err != nil {
			return nil, fmt.Errorf("read the key %q of a ConfigMap: %w", name, err)
		}
	}
	return values, nil
}
