package compose

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/setpoint/setpoint/libs/provider"
)

func FuzzScan(f *testing.F) {
	for _, seed := range []string{
		"a${b}c", "$${", "$$${a}", "${", `{'}': "{"}`, `r'\' + '}'`, `bR"\" + b'\'}'`,
		`'''}'}''' + ''`, "1 // }'", "a.`b//c`", `r"""\"""`,
	} {
		f.Add(seed)
	}
	lang := must(newLanguage())
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = scan(text)

		escaped, err := scan(strings.ReplaceAll(text, "${", "$${"))
		if text != "" && (err != nil || !slices.Equal(escaped, []segment{{text: text}})) {
			t.Fatalf("escaped, it scans as %+v, %v", escaped, err)
		}

		// CEL's own parser is the judge of where an expression ends.
		source := text + "\n"
		if _, issues := lang.env.Parse(source); issues.Err() != nil {
			return
		}
		got, err := scan("'{${" + source + "}'}")
		if err != nil || !slices.Equal(got, []segment{{text: "'{"}, {source, true}, {text: "'}"}}) {
			t.Fatalf("as an expression, it scans as %+v, %v", got, err)
		}
	})
}

func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{
		"${self.spec.free.map(k, k)}", "x${self.spec.n + 1}", "${a.status.?x.orValue([1])[0]}",
		"${'a'.replace('', 'b', 1).split('')}",
	} {
		f.Add(seed)
	}
	lang := must(newLanguage())
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			return
		}
		config := fromYAML("resources:" + entry("a", "A", "x", "") + entry("b", "A", "y", "")).(object)
		config["resources"].([]any)[1].(object)["template"].(object)["spec"] = object{"v": text}
		outcome := func() string {
			c, err := compile(lang, provider.KindDefinition{
				Schema: []byte(testSchema), Config: []byte(encode(config)), Children: []provider.KindName{kind("A")},
			})
			if err != nil {
				return err.Error()
			}
			desired, err := (&rig{t: t, composition: c, spec: testSpec}).with(stored("A/x", "a", true, "{p: 1, q: [2]}")).try()
			return fmt.Sprint(encode(desired), err)
		}
		if first, second := outcome(), outcome(); first != second {
			t.Fatalf("it gave\n%s\nand then\n%s", first, second)
		}
	})
}
