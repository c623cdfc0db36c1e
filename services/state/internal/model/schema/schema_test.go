package schema_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/services/state/internal/model/schema"
)

func TestCheckNamesTheFieldAndTheProblem(t *testing.T) {
	s, err := schema.Compile(`{"type":"object","additionalProperties":false,"properties":{
		"limit":{"type":"integer","minimum":-1,"maximum":9007199254740992},
		"mode":{"enum":["a","b"]},
		"either":{"anyOf":[{"type":"object","required":["x","y"]},{"type":"object","properties":{"z":{"type":"string"}}}]},
		"rules":{"type":"array","items":{"$ref":"#/$defs/rule"}}},
		"$defs":{"rule":{"type":"object","additionalProperties":false,"required":["port"],
			"properties":{"port":{"type":"integer"}}}}}`)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ name, doc, skipped, want string }{
		{"accepts what is valid", `{"limit":9007199254740992}`, "", ""},
		{"suggests the nearest name", `{"limt":1}`, "", "limt: unknown field; did you mean limit?"},
		{"suggests through a $ref", `{"rules":[{"port":1,"prot":1}]}`, "",
			"rules[0].prot: unknown field; did you mean port?"},
		{"names a missing field", `{"rules":[{"port":1},{}]}`, "", "rules[1].port: is required"},
		{"names types in plain words", `{"limit":"5"}`, "", "limit: must be a whole number, not a string"},
		{"compares every digit", `{"limit":9007199254740993}`, "",
			"limit: must be at most 9007199254740992, not 9007199254740993"},
		{"reports all, by path", `{"mode":"c","limit":-2}`, "",
			`limit: must be at least -1, not -2|mode: must be one of ["a","b"], not "c"`},
		{"reports the nearest alternative", `{"either":{"z":1}}`, "", "either.z: must be a string, not a number"},
		{"trusts a skipped path in an alternative", `{"either":{"z":{}}}`, "either.z", ""},
		{"trusts no neighbour of a skipped path", `{"limit":{},"limits":1}`, "limit",
			"limits: unknown field; did you mean limit?"},
	} {
		t.Run(c.name, func(t *testing.T) {
			doc, err := jsondoc.Parse(c.doc)
			if err != nil {
				t.Fatal(err)
			}
			var problems []string
			for _, problem := range s.Check(doc, strings.Fields(c.skipped)) {
				problems = append(problems, problem.Error())
			}
			if got := strings.Join(problems, "|"); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

const sensitive = `{"type":"string","x-setpoint-sensitive":true}`

func TestSensitivityIsFoundWhereverItIsDeclared(t *testing.T) {
	for name, text := range map[string]string{
		"directly":            `{"properties":{"p":` + sensitive + `}}`,
		"through $ref":        `{"properties":{"p":{"$ref":"#/$defs/a~1b"}},"$defs":{"a/b":` + sensitive + `}}`,
		"through anyOf":       `{"properties":{"p":{"anyOf":[{"type":"null"},` + sensitive + `]}}}`,
		"through its parent":  `{"allOf":[{"properties":{"p":{}}},{"properties":{"p":` + sensitive + `}}]}`,
		"in a map":            `{"additionalProperties":` + sensitive + `,"properties":{"plain":{}}}`,
		"in a recursive type": `{"properties":{"p":` + sensitive + `,"plain":{"$ref":"#"}}}`,
		"below its own $id": `{"properties":{"p":{"$id":"setpoint:///p","$ref":"#/$defs/s",` +
			`"$defs":{"s":` + sensitive + `}}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			s, err := schema.Compile(text)
			if err != nil {
				t.Fatal(err)
			}
			if !s.Shape.Member("p").Sensitive() || s.Shape.Member("plain").Sensitive() {
				t.Error("want p sensitive, and plain not")
			}
		})
	}
}

// If a sensitive marker is missed, a password can be stored in plain text. So a schema must be either understood or
// refused.
func TestSensitivityIsNeverLostHoweverASchemaIsWritten(t *testing.T) {
	for name, text := range map[string]string{
		"$ref to an anchor": `{"properties":{"p":{"$ref":"#s"}},` +
			`"$defs":{"s":{"$anchor":"s","x-setpoint-sensitive":true}}}`,
		"$ref to an $id": `{"properties":{"p":{"$ref":"setpoint:///s"}},` +
			`"$defs":{"s":{"$id":"setpoint:///s","x-setpoint-sensitive":true}}}`,
		"$ref into a list": `{"properties":{"p":{"$ref":"#/$defs/s/anyOf/0"}},` +
			`"$defs":{"s":{"anyOf":[` + sensitive + `]}}}`,
		"$ref with a URL's escape": `{"properties":{"p":{"$ref":"#/$defs/a%20b"}},"$defs":{"a b":` + sensitive + `}}`,
		"unevaluatedProperties":    `{"unevaluatedProperties":` + sensitive + `}`,
	} {
		t.Run(name, func(t *testing.T) {
			if s, err := schema.Compile(text); err == nil && !s.Shape.Member("p").Sensitive() {
				t.Error("the schema was accepted, and p is not sensitive")
			}
		})
	}
}

func TestCompileReadsNoFileAndFetchesNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		t.Error("the schema was fetched")
		_, _ = io.WriteString(w, "{}")
	}))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, location := range []string{server.URL, "file://" + file} {
		for _, keyword := range []string{"$ref", "$schema"} {
			if _, err := schema.Compile(fmt.Sprintf(`{%q:%q}`, keyword, location)); err == nil {
				t.Errorf("%s %s was loaded", keyword, location)
			}
		}
	}
}
