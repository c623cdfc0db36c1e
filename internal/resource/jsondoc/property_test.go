package jsondoc_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/testkit/proptest"
)

func anyValue(depth int) *rapid.Generator[any] {
	text := rapid.OneOf(rapid.StringN(0, 4, -1),
		rapid.StringOfN(rapid.RuneFrom([]rune("\"\\/\x00\n\x1f\u2028\ufffd😀ufd")), 0, 6, -1))
	number := rapid.Map(rapid.StringMatching(`-?(0|[1-9][0-9]{0,20})(\.[0-9]{1,20})?([eE][-+]?[0-9]{1,2})?`),
		func(s string) any { return json.Number(s) })
	sorts := []*rapid.Generator[any]{text.AsAny(), number, rapid.SampledFrom([]any{nil, true, false})}
	if depth > 0 {
		inner := anyValue(depth - 1)
		sorts = append([]*rapid.Generator[any]{
			rapid.MapOfN(text, inner, 0, 4).AsAny(), rapid.SliceOfN(inner, 0, 3).AsAny(),
		}, sorts...)
	}
	return rapid.OneOf(sorts...)
}

// spell writes a value with any order of keys, any spaces and any escapes.
func spell(t *rapid.T, v any) string {
	space := rapid.SampledFrom([]string{"", " ", "\r\n\t"}).Draw(t, "space")
	var parts []string
	switch v := v.(type) {
	case map[string]any:
		for _, key := range rapid.Permutation(slices.Sorted(maps.Keys(v))).Draw(t, "order") {
			parts = append(parts, spell(t, key)+":"+spell(t, v[key]))
		}
		return "{" + space + strings.Join(parts, ",") + "}"
	case []any:
		for _, element := range v {
			parts = append(parts, spell(t, element))
		}
		return "[" + strings.Join(parts, ",") + space + "]"
	case string:
		if escape := rapid.SampledFrom([]string{"", `\u%04x`, `\u%04X`}).Draw(t, "escape"); escape != "" {
			for _, unit := range utf16.Encode([]rune(v)) {
				parts = append(parts, fmt.Sprintf(escape, unit))
			}
			return space + `"` + strings.Join(parts, "") + `"`
		}
	}
	text, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return space + string(text) + space
}

func TestPropertyEverySpellingOfAValueHasOneCanonicalForm(t *testing.T) {
	values := anyValue(3)
	proptest.Check(t, 500, func(t *rapid.T) {
		v := values.Draw(t, "value")
		canonical := jsondoc.Encode(v)
		for _, text := range []string{canonical, spell(t, v)} {
			parsed, err := jsondoc.Parse(text)
			if err != nil || !reflect.DeepEqual(parsed, v) {
				t.Fatalf("%s reads as %#v, %v; want %#v", text, parsed, err, v)
			}
			if got := jsondoc.Encode(parsed); got != canonical {
				t.Fatalf("%s encodes as %s, want %s", text, got, canonical)
			}
		}
	})
}

func FuzzParseRefusesValidJSONOnlyForAStatedReason(f *testing.F) {
	for _, seed := range []string{
		`{"a":1,"a":2}`, `"\ud800"`, `"\\ufffd\ud800"`, `"\ufffd"`, `1e401`, nested(65), "\"\xff\"", `{"a":hunter2}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, err := jsondoc.Parse(text)
		switch valid := json.Valid([]byte(text)); {
		case err == nil && !valid:
			t.Errorf("%q is not JSON, and was read", text)
		case err == nil:
			// A replacement character may come only from one that was written.
			written := strings.Count(text,
				"\ufffd") + strings.Count(strings.ToLower(strings.ReplaceAll(text, `\\`, "__")), `\ufffd`)
			if got := jsondoc.Encode(v); strings.Count(got, "\ufffd") != written {
				t.Errorf("%s was changed into %s", text, got)
			}
		case valid && !slices.ContainsFunc([]string{"twice", "UTF-8", "surrogate", "limit"},
			func(reason string) bool { return strings.Contains(err.Error(), reason) }):
			t.Errorf("%q is JSON, and was refused: %v", text, err)
		}
	})
}
