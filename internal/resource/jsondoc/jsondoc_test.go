package jsondoc_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

func nested(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }

func TestEncodeIsCanonicalAndKeepsMeaning(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"sorts keys and drops spaces", " {\"b\" : [ true,\tfalse , null ],\r\n\"a\":{ }} ",
			`{"a":{},"b":[true,false,null]}`},
		{"keeps every digit", `[9007199254740993,1.10,-0,1E+2]`, `[9007199254740993,1.10,-0,1E+2]`},
		{"escapes only what it must", `"\u003c\/\u00e7\ud83d\ude00"`, `"</ç😀"`},
		{"keeps quotes, backslashes and NUL", `["\\","\"","\u0000\n"]`, `["\\","\"","\u0000\n"]`},
		{"reads a bare number", `7`, `7`},
		{"nests up to the limit", nested(64), nested(64)},
	} {
		t.Run(c.name, func(t *testing.T) {
			v, err := jsondoc.Parse(c.text)
			if got := jsondoc.Encode(v); err != nil || got != c.want {
				t.Errorf("got %s, %v; want %s", got, err, c.want)
			}
		})
	}
}

func TestParseObjectRefusesAndSaysWhere(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"a repeated key, however spelt", `{"l":[{"a":1,"\u0061":2}]}`, "l[0].a: is given twice"},
		{"text that is not UTF-8", "{\"a\":\"\xff\"}", "not UTF-8"},
		{"a second value", `{} {}`, "not JSON"},
		{"half a surrogate pair", `{"a":"\ud800"}`, "surrogate"},
		{"a cut document", `{"a":`, "not JSON"},
		{"a list", `[]`, "must be an object, not a list"},
		{"deep nesting", `{"a":` + nested(64) + `}`, "64 levels"},
		{"a huge exponent", `{"a":1e999999999}`, "a: is a number past the limit"},
		{"a tiny exponent", `{"a":1e-999999999}`, "a: is a number past the limit"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if _, err := jsondoc.ParseObject(c.text); !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestLookup(t *testing.T) {
	doc, err := jsondoc.Parse(`{"a":[{"b.c":1}],"":2,"n":null}`)
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		`a[0]["b.c"]`: "1", `[""]`: "2", "n": "null", "[0]": "", "a[1]": "", "a.0": "", "n.x": "", "a[": "",
	} {
		if v, found := jsondoc.Lookup(doc, path); found != (want != "") || found && jsondoc.Encode(v) != want {
			t.Errorf("%s: got %v, %v; want %q", path, v, found, want)
		}
	}
}

func FuzzEncodeAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{`{"a":[1,"\\\"",{"":null}]}`, `-1.5e3`, `"\t\u2028"`, `[,]`, ``} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, err := jsondoc.Parse(text)
		if err != nil {
			return
		}
		for _, spelling := range []string{text, jsondoc.Encode(v)} {
			var want any
			decoder := json.NewDecoder(strings.NewReader(spelling))
			decoder.UseNumber()
			if err := decoder.Decode(&want); err != nil || !cmp.Equal(v, want) {
				t.Errorf("%q: got %v, want %v, %v", spelling, v, want, err)
			}
		}
	})
}

func FuzzCanonicalObjectIsParseAndEncode(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,true,false,null,{},[]],"b":{"":"x y"}}`, `{"b":1,"a":2}`, `{"a":1,"a":1}`, `{ }`, `{"a" :1}`, `{"a": 1}`,
		`{"a":1 }`, `{"a":[ ]}`,
		`{"a":1, "b":2}`, `{} `, `{"a":1e999}`, `{"a":"\u0041"}`, `{"a":` + nested(63) + `}`, `{"a":` + nested(64) + `}`,
		`{"a":`, `null`, `[]`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := jsondoc.CanonicalObject(text)
		object, wantErr := jsondoc.ParseObject(text)
		if fmt.Sprint(err) != fmt.Sprint(wantErr) || err == nil && got != jsondoc.Encode(object) {
			t.Errorf("%q: got %q, %v; want %q, %v", text, got, err, jsondoc.Encode(object), wantErr)
		}
	})
}
