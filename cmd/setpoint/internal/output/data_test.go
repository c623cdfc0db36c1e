package output

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/input"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/testkit/proptest"
)

func encoded(t rapid.TB, format string, v any) string {
	t.Helper()
	encode, err := NewEncoder(format)
	if err != nil {
		t.Fatal(err)
	}
	var b strings.Builder
	if err := encode(&b, v); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func parsed(t *testing.T, text string) any {
	t.Helper()
	v, err := jsondoc.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestWhatIsPrintedReadsBackTheSame(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"0", "1", "7", ".", "e", "x", "_", "-", "+", ":", " ", "\n", "\t", "\r", "#", "'", `"`, `\`, "*", "&", "!", "|",
		">", "%", "?", ",", "[", "{",
		"true", "null", "~", "no", ".inf", "<<", "---", "...", "2024-01-02", "\uFEFF", "\u0085", "\u2028", "\u00a0",
		"\x1b", "\x00", "\x7f", "😀",
	})
	text := rapid.Map(rapid.SliceOfN(pieces, 0, 5), func(parts []string) string { return strings.Join(parts, "") })
	number := rapid.SampledFrom([]json.Number{"9007199254740993", "123456789012345678901234567890", "1.10", "-0", "1e400"})
	proptest.Check(t, 100, func(t *rapid.T) {
		v := map[string]any{
			text.Draw(t, "key"): text.Draw(t, "value"),
			"list": []any{
				text.Draw(t, "element"), map[string]any{"z": text.Draw(t, "nested")}, number.Draw(t, "number"), nil, true, []any{},
			},
		}
		for _, format := range []string{"yaml", "json"} {
			printed := encoded(t, format, v)
			if got, err := input.ReadValue("out", []byte(printed)); err != nil || got != jsondoc.Encode(v) {
				t.Fatalf("%s\nreads as %s, %v\nwant     %s", printed, got, err, jsondoc.Encode(v))
			}
		}
	})
}

func TestYAMLQuotesWhatOtherReadersWouldConvert(t *testing.T) {
	for _, s := range []string{
		"yes", "Off", "y", "12:30", "1_000", "0755", "2024-01-02", "2024-01-02T03:04:05Z", "1e3", "", "0b1",
	} {
		if got := encoded(t, "yaml", []any{s}); got != `- "`+s+"\"\n" {
			t.Errorf("%q is printed as %s", s, got)
		}
	}
}

func TestAManifestStartsWithWhatItIs(t *testing.T) {
	got := encoded(t, "yaml",
		parsed(t, `{"status":{},"stringData":{},"spec":{},"data":{},"metadata":{},"kind":"K","apiVersion":"v1"}`))
	if want := "apiVersion: v1\nkind: K\nmetadata: {}\ndata: {}\nspec: {}\nstringData: {}\nstatus: {}\n"; got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestJSONPathFiltersAndKeepsDigits(t *testing.T) {
	v := parsed(t, `{"items":[{"type":"Ready","status":"True","n":2},{"type":"Synced","status":"False","n":3}],
		"numbers":[9007199254740993,123456789012345678901234567890,1.10,1e3,0.5,-0],"a.b":"dotted"}`)
	for template, want := range map[string]string{
		`{.items[?(@.type=="Ready")].status}`: "True",
		`{.items[?(@.n>2)].type}`:             "Synced",
		`{range .items[*]}{.type}{"\n"}{end}`: "Ready\nSynced\n",
		`{.numbers[*]}`:                       "9007199254740993 123456789012345678901234567890 1.10 1e3 0.5 -0",
		`{.numbers}`:                          "[9007199254740993,123456789012345678901234567890,1.10,1e3,0.5,-0]",
		`{.a\.b}{.absent.x}`:                  "dotted",
		`.items[0].type`:                      "Ready",
	} {
		encode, err := NewEncoder("jsonpath=" + template)
		if err != nil {
			t.Fatal(err)
		}
		for range 2 { // A watch runs one template many times.
			var b strings.Builder
			if err := encode(&b, v); err != nil || b.String() != want {
				t.Errorf("%s gives %q, %v; want %q", template, &b, err, want)
			}
		}
	}
}
