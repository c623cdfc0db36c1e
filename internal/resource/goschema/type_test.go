package goschema_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/setpoint/setpoint/internal/resource/goschema"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

type secret struct{ value string }

func (s *secret) UnmarshalText(text []byte) error { s.value = string(text); return nil }

type rule struct {
	Port  *uint16 `json:"port" default:"80"`
	Host  string  `json:"host"`
	Token secret  `json:"token"`
}

type named struct {
	Name string `json:"name" setpoint:"required,immutable" pattern:"^[a-z]+$" maxLength:"5" description:"Its name."`
}

type sample struct {
	named
	Limit  *int64            `json:"limit,omitempty" default:"-1" minimum:"-1"`
	Ratio  float32           `json:"ratio"`
	MaxAge time.Duration     `json:"maxAge"`
	Addr   *netip.Addr       `json:"addr"`
	Rights []string          `json:"rights" setpoint:"unordered" enum:"read,write"`
	Rules  []rule            `json:"rules"`
	Main   *rule             `json:"main"`
	Tags   map[string]string `json:"tags"`
	Data   map[string]any    `json:"data" default:"{}"`
	Note   string            `json:"note" setpoint:"nodiff"`
}

func of[T any]() (*goschema.Type, error) {
	return goschema.Of(reflect.TypeFor[T](), reflect.TypeFor[secret]())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func parse(text string) map[string]any { return must(jsondoc.ParseObject(text)) }

func TestDiffComparesDeclaredFieldsByMeaning(t *testing.T) {
	s := must(of[sample]())
	for _, c := range []struct{ name, spec, observed, removed, want string }{
		{"undeclared fields are not managed", `{"limit":null,"tags":{}}`, `{"limit":5,"tags":{"a":"b"}}`, "", ""},
		{"a declared zero is managed", `{"limit":0}`, `{"limit":5}`, "", "limit 0 5"},
		{"spellings of a number", `{"limit":1e2,"data":{"n":1.50,"z":-0}}`, `{"limit":100,"data":{"n":1.5,"z":0}}`, "", ""},
		{"the last digit counts", `{"data":{"n":9007199254740993}}`, `{"data":{"n":9007199254740992}}`,
			"", "data.n 9007199254740993 9007199254740992"},
		{"spellings of other types", `{"maxAge":"60m","addr":"0::1","ratio":0.10000000001}`,
			`{"maxAge":"1h0m0s","addr":"::1","ratio":0.1}`, "", ""},
		{"a set has no order", `{"rights":["write","read","read"]}`, `{"rights":["read","write"]}`, "", ""},
		{"a set has no extras", `{"rights":["read"]}`, `{"rights":["read","write"]}`, "", `rights ["read"] ["read","write"]`},
		{"a list has an order", `{"data":{"l":[1,2]}}`, `{"data":{"l":[2,1]}}`, "", "data.l [1,2] [2,1]"},
		{"schemaless elements are whole", `{"data":{"l":[{}]}}`, `{"data":{"l":[{"a":1}]}}`, "", `data.l [{}] [{"a":1}]`},
		{"typed elements may have more", `{"rules":[{"host":"a","token":"t"}]}`, `{"rules":[{"host":"a","port":1}]}`, "", ""},
		{"a value around a secret is not shown", `{"rules":[{"host":"a","token":"t"}]}`, `{"rules":[]}`, "", "rules  "},
		{"null is not absence", `{"data":{"a.b":null}}`, `{"data":{}}`, "", `data["a.b"] null `},
		{"a change of type", `{"data":{"a":{},"b":true}}`, `{"data":{"a":[],"b":{}}}`, "", "data.a {} []; data.b true {}"},
		{"nodiff and secrets", `{"note":"x","main":{"token":"t"}}`, `{}`, "", ""},
		{"immutable", `{"name":"a"}`, `{"name":"b"}`, "", `name "a" "b" replace`},
		{"removed returns to its default", `{}`, `{"limit":5,"maxAge":"1s"}`, "limit maxAge", "limit -1 5"},
		{"removed and declared again", `{"limit":5}`, `{"limit":5}`, "limit", ""},
		{"a removed struct", `{}`, `{"main":{"port":1,"host":"a"}}`, "main", "main.port 80 1"},
		{"removed from an element", `{"rules":[{}]}`, `{"rules":[{"port":1}]}`, "rules[0].port", "rules  "},
		{"a removed key", `{}`, `{"tags":{"a":"1","b":"2"},"data":{"x":{"y":1}}}`,
			"tags.a data.x data.x.y tags.gone", `data.x  {"y":1}; tags.a  "1"`},
		{"a removed map needs a default", `{}`, `{"tags":{"a":"1"},"data":{"x":1}}`, "tags data", "data.x  1"},
		{"paths that mean nothing", `{}`, `{"limit":1}`, "other limit.x limit[0] [", ""},
	} {
		spec := parse(c.spec)
		var got []string
		for _, d := range s.Diff(spec, parse(c.observed), s.Restore(spec, strings.Fields(c.removed))) {
			got = append(got, d.Path+" "+d.Desired+" "+d.Observed+map[bool]string{true: " replace"}[d.RequiresReplace])
		}
		if got := strings.Join(got, "; "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestTheSchemaAndTheDecoderRefuseTheSameShapes(t *testing.T) {
	s := must(of[sample]())
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("urn:sample", parse(s.Schema())); err != nil {
		t.Fatal(err)
	}
	schema := must(compiler.Compile("urn:sample"))
	for fields, want := range map[string]string{
		`"limit":5.0,"maxAge":"1m30s","rules":[{"token":"t"}]`: "",
		`"limt":1`:                    "limt: unknown field; did you mean limit?",
		`"limit":1.5`:                 "limit: does not fit the type int64",
		`"limit":9223372036854775808`: "limit: does not fit the type int64",
		`"rules":[{"port":65536}]`:    "rules[0].port: does not fit the type uint16",
		`"main":{"token":12345}`:      "main.token: must be of type string, not a number",
		`"tags":{"a.b":true}`:         `tags["a.b"]: must be of type string, not a boolean`,
		`"maxAge":"soon"`:             "maxAge: must be a duration such as 1m30s",
	} {
		document := parse(`{"name":"a",` + fields + `}`)
		got := ""
		if err := s.Decode(document, new(sample)); err != nil {
			got = err.Error()
		}
		if invalid := schema.Validate(document); got != want || (invalid == nil) != (want == "") {
			t.Errorf("%s: decoding gave %q, and the schema %v", fields, got, invalid)
		}
	}
	for _, document := range []string{
		`{}`, `{"name":"A"}`, `{"name":"abcdef"}`, `{"name":"a","limit":-2}`, `{"name":"a","rights":["own"]}`,
	} {
		if schema.Validate(parse(document)) == nil {
			t.Errorf("the schema takes %s", document)
		}
	}
	for _, mark := range []string{
		"name.x-setpoint-immutable", "name.description", "rights.x-setpoint-unordered",
		"main.properties.token.x-setpoint-sensitive",
	} {
		if _, found := jsondoc.Lookup(parse(s.Schema()), "properties."+mark); !found {
			t.Errorf("the schema lacks %s", mark)
		}
	}
}

func TestEncodingIsCanonicalAndKeepsDigits(t *testing.T) {
	type state struct {
		Set   []string       `json:"set" setpoint:"unordered"`
		None  []string       `json:"none"`
		Unset *int           `json:"unset"`
		Age   time.Duration  `json:"age"`
		Addr  netip.Addr     `json:"addr"`
		Data  map[string]any `json:"data"`
	}
	v := state{
		Set: []string{"b", "a"}, Age: time.Minute, Addr: netip.IPv6Loopback(),
		Data: map[string]any{"go": []int64{9007199254740993}, "json": json.Number("1.50")},
	}
	const want = `{"addr":"::1","age":"1m0s","data":{"go":[9007199254740993],"json":1.50},"none":[],"set":["a","b"]}`
	if got := jsondoc.Encode(must(must(of[state]()).Encode(&v))); got != want {
		t.Errorf("got %s", got)
	}
}

func TestSecretsAreFoundAtAnyDepth(t *testing.T) {
	got := must(of[sample]()).Secrets(nil,
		parse(`{"name":"n","other":1,"main":{"token":"a","host":"h"},"rules":[{"token":"b"}]}`))
	slices.Sort(got)
	if fmt.Sprint(got) != "[a b]" {
		t.Errorf("got %v", got)
	}
}

type loop struct {
	Next *loop `json:"next"`
}

func TestWhatCannotBeHonouredIsRefused(t *testing.T) {
	errorOf := func(_ *goschema.Type, err error) error { return err }
	for words, err := range map[string]error{
		"json tag":        errorOf(of[struct{ A int }]()),
		"contains itself": errorOf(of[loop]()),
		"not a struct":    errorOf(of[string]()),
		"no JSON form": errorOf(of[struct {
			A []byte `json:"a"`
		}]()),
		`has "requird"`: errorOf(of[struct {
			A int `json:"a" setpoint:"requird"`
		}]()),
		"not a bound": errorOf(of[struct {
			A string `json:"a" minimum:"1"`
		}]()),
		"default tag": errorOf(of[struct {
			A int `json:"a" default:"true"`
		}]()),
		`no field "limit"`: must(of[sample]()).Comparable(must(of[named]())),
	} {
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want an error that says %s", err, words)
		}
	}
}
