package input

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const (
	first  = "apiVersion: sim.setpoint.dev/v1\nkind: Widget\nmetadata:\n  name: a\nspec:\n  text: |\n    çay\n    😀\n"
	second = "apiVersion: sim.setpoint.dev/v1\nkind: Widget\nmetadata:\n  name: b\nspec:\n  n: 9007199254740993\n"
	clean  = first + "---\n" + second

	firstJSON = `{"apiVersion":"sim.setpoint.dev\/v1","kind":"Widget","metadata":{"name":"a"},` +
		`"spec":{"text":"çay\n\ud83d\ude00\n"}}`
	secondJSON = `{"apiVersion":"sim.setpoint.dev/v1","kind":"Widget","metadata":{"name":"b"},` +
		`"spec":{"n":9007199254740993}}`

	// What follows header starts on line 5.
	header = "apiVersion: sim.setpoint.dev/v1\nkind: Widget\nmetadata: {name: a}\nspec:\n"
)

func readText(text string, options Options) ([]Document, error) {
	options.Stdin = strings.NewReader(text)
	return Read([]string{"-"}, options)
}

func mustRead(t *testing.T, text string) []*apiv1.Resource {
	t.Helper()
	documents, err := readText(text, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return Resources(documents)
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var raw []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		raw = order.AppendUint16(raw, unit)
	}
	return string(raw)
}

func item(text string) string {
	return "- " + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n  ") + "\n"
}

func TestFilesAsPeopleSaveThemReadLikeCleanOnes(t *testing.T) {
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	want := mustRead(t, clean)
	for name, text := range map[string]string{
		"a byte order mark":     bom + clean,
		"marks of joined files": bom + first + bom + "---\n" + bom + second,
		"CRLF":                  crlf,
		"CR":                    strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16 LE":             inUTF16(bom+crlf, binary.LittleEndian),
		"UTF-16 BE":             inUTF16(bom+crlf, binary.BigEndian),
		"empty documents":       "# top\n---\n---\n# only a comment\n---\n" + clean + "...\n---\nnull\n---\n",
		"a List": "apiVersion: v1\nkind: List\nmetadata: {resourceVersion: ''}\nitems:\n" +
			item(first) + item(second),
		"a WidgetList":           "kind: WidgetList\nitems:\n" + item(first) + item(second) + "---\nkind: List\nitems: []\n",
		"a YAML array":           item(first) + item(second),
		"JSON values in a row":   firstJSON + secondJSON,
		"joined JSON files":      bom + firstJSON + bom + secondJSON + "\n",
		"a JSON array with tabs": "[\n\t" + firstJSON + ",\n\t" + strings.ReplaceAll(secondJSON, `":`, "\":\t") + "\n]",
		"JSON among YAML":        first + "---\n" + secondJSON,
		"an exported status":     first + "status: {ratio: .inf}\n---\n" + second,
		"anchors and merge keys": "- &a\n  apiVersion: sim.setpoint.dev/v1\n  kind: Widget\n  metadata: {name: a}\n" +
			"  spec: {text: \"çay\\n😀\\n\"}\n" +
			"- metadata: {name: b}\n  <<: [*a, {kind: Other}]\n  spec: {n: 9007199254740993}\n",
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(want, mustRead(t, text), protocmp.Transform()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestScalarsArriveAsWritten(t *testing.T) {
	for written, want := range map[string]string{
		"9007199254740993": "9007199254740993", "123456789012345678901234567890": "123456789012345678901234567890",
		"1.10": "1.10", "-0.0": "-0.0", "1E+3": "1E+3", "+5": "5", ".5": "0.5", "5.": "5.0", "0x1F": "31", "0o17": "15",
		"2024-01-02": `"2024-01-02"`, "2024-01-02T03:04:05.60+01:00": `"2024-01-02T03:04:05.60+01:00"`,
		"12:30": `"12:30"`, "1.2.3": `"1.2.3"`, "off": `"off"`, "True": "true", "~": "null", "-": `"-"`,
		`"0755"`: `"0755"`, "'true'": `"true"`, "!!str 0755": `"0755"`, `!!int "7"`: "7", "{80: http}": `{"80":"http"}`,
	} {
		if got := mustRead(t, header+"  v: ["+written+"]\n")[0].GetSpec(); got != `{"v":[`+want+`]}` {
			t.Errorf("%s reads as %s, want %s", written, got, want)
		}
	}
}

func TestFaultsNameTheirPlace(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"infinity", header + "  v: .inf\n", "stdin:5: widget/a: spec.v: is infinite"},
		{
			"a namesake of a core kind", "{apiVersion: kubernetes.setpoint.dev/v1, kind: Secret, metadata: {name: a}, v: .inf}",
			"stdin:1: secret.kubernetes/a: ",
		},
		{"a leading zero", header + "  v: [1, 0755]\n", "stdin:5: widget/a: spec.v[1]: has a leading zero"},
		{"underscores", header + "  v: 1_000\n", "stdin:5: widget/a: spec.v: is a number to some"},
		{"a hash like a huge number", header + "  v: 12e45678\n", "stdin:5: widget/a: spec.v: is a number past the limit"},
		{"a foreign tag", header + "  v: !Ref x\n", "stdin:5: widget/a: spec.v: has a YAML tag"},
		{"an unrendered template", header + "  v: {{ x }}\n", "stdin:5: widget/a: spec.v: has a key that is not text"},
		{"a repeated key", header + "  v: 1\n  v: 2\n", "stdin:6: widget/a: spec.v: is given twice (a duplicate of line 5)"},
		{"a repeated JSON key", "{\"kind\":\"Widget\",\"spec\":{\"v\":1,\n\"v\":2}}",
			"stdin:2: widget: spec.v: is given twice"},
		{"a missing separator", first + second,
			"stdin:9: widget/a: apiVersion: is given twice (a duplicate of line 1); is a --- missing"},
		{"two Lists joined", "kind: List\nitems: []\nitems: []\n", "stdin:3: items: is given twice"},
		{"a List without items", "kind: List\nitem: []\n", "stdin:1: items: is required"},
		{"a repeated resource", clean + "---\n" + first, "stdin:17: widget/a: is given twice (a duplicate of stdin:1)"},
		{"an unknown field", first + "sepc: {}\n", "stdin:9: widget/a: sepc: unknown field; did you mean spec?"},
		{"a number as a label", "kind: W\nmetadata:\n  name: a\n  labels:\n    v: 1\n",
			"stdin:5: w/a: metadata.labels.v: must be a string"},
		{"no name", "apiVersion: v1\nkind: Secret\nmetadata: {}\n", "stdin:3: secret: metadata.name: is required"},
		{"prose", "\nhello\n", "stdin:2: is not a manifest"},
		{"Latin-1", header + "  v: \xe7ay\n", "stdin:5: is not UTF-8"},
		{"half a UTF-16 character", inUTF16(bom+"a: 1\nb", binary.LittleEndian) + "x", "stdin:2: is not UTF-8 or UTF-16"},
		{"half a surrogate pair", inUTF16(bom+"a: 1\nb: ", binary.BigEndian) + "\xd8\x00\x00x", "stdin:2: is not UTF-8"},
		{"UTF-16 without a byte order mark", inUTF16(clean, binary.LittleEndian), "stdin:1: is not UTF-8 or UTF-16"},
		{"Latin-1 after a byte order mark", bom + header + "  v: \xe7ay\n", "stdin:5: is not UTF-8"},
		{"a tab", header + "  a: 1\n\tb: 2\n", "stdin:6: invalid YAML: the line is indented with a tab"},
		{"bad indentation", header + "  a:\n    x: 1\n    y: 2\n   z: 3\n  b: 1\n", "stdin:8: invalid YAML"},
		{"an open quote", header + "  a: \"x\n  b: 1\n", "stdin:5: invalid YAML: a quote is never closed"},
		{"a control character", header + "  a: \x07\n  b: 1\n", "stdin:5: invalid YAML: control characters"},
		{"an unknown anchor", header + "  a: *x\n  b: 1\n", "stdin:5: invalid YAML: an alias names no anchor"},
		{"an alias in itself", header + "  a: &a [*a]\n", "has an alias that contains itself"},
		{"a merge in itself", header + "  a: &a {<<: *a}\n", "has an alias that contains itself"},
		{"a Markdown fence", "```yaml\n" + first, "stdin:1: invalid YAML: the line is a Markdown fence"},
		{"a no-break space", "apiVersion:\u00a0v1\nkind: Secret\n", "has a no-break space"},
		{"only comments", "# nothing\n---\n", "no resources in stdin"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if _, err := readText(c.text, Options{}); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v\nwant %s", err, c.want)
			}
		})
	}
}

func TestNoFaultQuotesASecretsValue(t *testing.T) {
	for _, body := range []string{
		"stringData: {p: *hunter2}", "stringData: {p: !hunter2 x}", "stringData: {p: 0123123}", "stringData: {p: 123123}",
		"stringData: {p:hunter2}", "stringData: {p=hunter2}", "stringData: {p: [hunter2]}", "stringData: hunter2",
		"data: {p: hunter2!}", "stringData: {p: !!int hunter2}", "stringData: {p: hunter2, p: hunter2}",
		"stringData:\n  p: @hunter2",
	} {
		_, err := readText("apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"+body+"\n", Options{})
		if err == nil || strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "123123") {
			t.Errorf("%s: got %v", body, err)
		}
	}
}

func numbered(count int, format string) string {
	var b strings.Builder
	for i := range count {
		fmt.Fprintf(&b, format, i)
	}
	return b.String()
}

func TestLimitsAreNamed(t *testing.T) {
	bomb := header + "  a0: &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("  a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	const widget = "- {apiVersion: v1, kind: W, metadata: {name: w%d}, spec: *s}\n"
	shared := func(bytes int) string {
		return "- {apiVersion: v1, kind: W, metadata: {name: s}, spec: &s {v: " + strings.Repeat("x", bytes) + "}}\n"
	}
	mustRead(t, header+"  v: "+nested(63))
	for _, c := range []struct {
		name, text string
		atomic     bool
		want       string
	}{
		{"an alias bomb", bomb, false, "limit of 1 MiB a resource once its aliases are expanded"},
		{"a bomb spread over resources", shared(900_000) + numbered(5000, widget), false,
			"aliases expand the input past the limit of 32 MiB"},
		{"one level too many", header + "  v: " + nested(64), false,
			"stdin:5: widget/a: spec.v[0]: nests deeper than the limit of 64"},
		{"more levels than the parser takes", header + "  v: " + nested(20_000), false, "limit of 64 levels"},
		{"deep JSON", nested(20_000), false, "limit of 64 levels"},
		{"a large resource", header + "  v: " + strings.Repeat("x", 1<<20), false,
			"stdin:1: widget/a: is larger than the limit of 1 MiB"},
		{"too many resources", shared(1) + numbered(10_000, widget), true,
			"stdin:10001: w/w9999: is past the limit of 10,000 resources"},
		{"too many bytes", shared(900_000) + numbered(37, widget), true, "limit of 32 MiB in one atomic apply"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if _, err := readText(c.text, Options{Atomic: c.atomic}); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v\nwant %s", err, c.want)
			}
		})
	}
}

func TestANamespaceIsFilledInButNeverOverridden(t *testing.T) {
	documents, err := readText(first, Options{Namespace: "x"})
	if err != nil || documents[0].Resource.GetMetadata().GetNamespace() != "x" {
		t.Errorf("got %v, %v", documents, err)
	}
	_, err = readText(strings.Replace(first, "name: a", "name: a\n  namespace: y", 1), Options{Namespace: "x"})
	want := `stdin:5: widget/a: metadata.namespace: is "y", but -n says "x"`
	if err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %v", err)
	}
}

func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestFoldersAreReadInOrderAndEachFileOnce(t *testing.T) {
	named := func(name string) string { return strings.Replace(first, "name: a", "name: "+name, 1) }
	dir := writeFiles(t, map[string]string{
		"c.YML": named("c"), "b.json": secondJSON, "a.yaml": first, "empty.yaml": "", "sub/d.yaml": named("d"),
		"README.md": "# not a manifest: [", "._a.yaml": "\x00\x05", ".github/ci.yaml": "on: push",
	})
	for recursive, want := range map[bool]string{false: "abc", true: "abcd"} {
		documents, err := Read([]string{dir, filepath.Join(dir, "a.yaml")}, Options{Recursive: recursive})
		got := ""
		for _, d := range documents {
			got += d.Resource.GetMetadata().GetName()
		}
		if err != nil || got != want {
			t.Errorf("recursive %v: got %q, %v; want %q", recursive, got, err, want)
		}
	}
}

func TestAJSONFileIsNotRescuedAsYAML(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"spec\": {\"on\": tru}\n}\n": "a.json:2: invalid JSON: unexpected character in literal true",
		"{\n\"a\": 1,\n}\n":               "a.json:2: invalid JSON: a comma follows",
		"{\n// why\n}\n":                  "a.json:2: invalid JSON: it cannot hold comments",
		"{\n\"a\": NaN}":                  "a.json:2: invalid JSON: a value is infinite",
		"{\n\"a\": 1\n":                   "a.json:2: invalid JSON: unexpected EOF",
	} {
		_, err := Read([]string{writeFiles(t, map[string]string{"a.json": text})}, Options{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v\nwant %s", err, want)
		}
	}
}

func TestReadingStopsAtTheLimitOfEmptyDocuments(t *testing.T) {
	t.Parallel()
	for _, document := range []string{"---\n", "--- []\n", "[]\n"} {
		_, err := readText(strings.Repeat(document, 2*maxEmptyDocuments), Options{})
		faults, _ := errors.AsType[Faults](err)
		if len(faults) != 1 || faults[0].Problem != errTooManyEmpty.Error() || faults[0].Line > maxEmptyDocuments+2 {
			t.Errorf("for %q, got %v", document, err)
		}
	}
}
