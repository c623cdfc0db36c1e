package output

import (
	"testing"
	"unicode/utf8"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/input"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

func FuzzWhatIsPrintedReadsBackTheSame(f *testing.F) {
	for _, seed := range []string{"<<", "0x1F", " a\n\tb\n\n", "\ufeff", "a\r\n\u2028", "- #: ", "\x00\x7f"} {
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, key, value string) {
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return
		}
		v := map[string]any{key: value, "list": []any{value, map[string]any{key: []any{value}}}}
		for _, format := range []string{"yaml", "json"} {
			printed := encoded(t, format, v)
			if got, err := input.ReadValue("out", []byte(printed)); err != nil || got != jsondoc.Encode(v) {
				t.Errorf("%s\nreads as %q, %v\nwant     %q", printed, got, err, jsondoc.Encode(v))
			}
		}
	})
}
