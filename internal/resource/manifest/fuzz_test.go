package manifest_test

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
)

// withTexts replaces every string value, and no key.
func withTexts(v any, text string) any {
	switch v := v.(type) {
	case string:
		return text
	case []any:
		for i := range v {
			v[i] = withTexts(v[i], text)
		}
	case map[string]any:
		for key := range v {
			v[key] = withTexts(v[key], text)
		}
	}
	return v
}

func FuzzDecodeSurvivesAnExportAndQuotesNoValue(f *testing.F) {
	f.Add(`{"apiVersion":"v1","kind":"Secret","type":"Opaque","metadata":{"name":"s",` +
		`"labels":{"a":""}},"data":{"k":"/w=="},"stringData":{"p":"x"}}`)
	f.Add(`{"kind":"K","metadata":{"finalizers":["f"],"ownerReferences":[{"uid":"u"}]},` +
		`"spec":{"n":9007199254740993},"status":1}`)
	f.Add(`{"knid":"x","data":{"k":"!"},"metadata":"m"}`)
	f.Fuzz(func(t *testing.T, text string) {
		const secret = "s3cr3t!"
		v, err := jsondoc.Parse(text)
		if err != nil {
			return
		}
		if r, faults := manifest.Decode(v); len(faults) == 0 {
			exported, err := manifest.Encode(r)
			if again, faults := manifest.Decode(exported); err != nil || len(faults) > 0 || !proto.Equal(again, r) {
				t.Errorf("%v is exported as %v, %v, which reads as %v, %v", r, exported, err, again, faults)
			}
		}
		inKeys := strings.Contains(jsondoc.Encode(withTexts(v, "")), secret)
		if _, faults := manifest.Decode(withTexts(v, secret)); !inKeys && strings.Contains(fmt.Sprint(faults), secret) {
			t.Errorf("a value is quoted in %v", faults)
		}
	})
}
