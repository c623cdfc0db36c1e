package goschema_test

import (
	"strings"
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

type table struct {
	Database string            `json:"database" setpoint:"identity,nodiff"`
	Title    string            `json:"title" setpoint:"required"`
	Limit    *int32            `json:"limit" minimum:"1" maximum:"9"`
	Mode     *string           `json:"mode" enum:"fast,safe"`
	Code     *string           `json:"code" pattern:"^[a-zé]+$" maxLength:"2"`
	Age      time.Duration     `json:"age"`
	Open     *bool             `json:"open"`
	Version  *string           `json:"version" setpoint:"nolateinit"`
	Note     string            `json:"note" setpoint:"nodiff"`
	Password secret            `json:"password"`
	Rights   []string          `json:"rights" enum:"read,write" maxItems:"1"`
	Rules    []rule            `json:"rules"`
	Main     *rule             `json:"main"`
	ByName   map[string]rule   `json:"byName"`
	Data     map[string]any    `json:"data"`
	Keys     map[string]secret `json:"keys"`
}

func document(t *testing.T, text string) map[string]any {
	t.Helper()
	doc, err := jsondoc.ParseObject(text)
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func TestLateInit(t *testing.T) {
	s, err := of[table]()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ name, spec, removed, observed, want string }{
		{"fills what is not declared", `{"limit":1}`, "", `{"limit":2,"mode":"safe","open":false,"age":"1m0s","code":"éé"}`,
			`{"age":"1m0s","code":"éé","mode":"safe","open":false}`},
		{"does not put back what was removed", `{}`, "mode", `{"mode":"safe"}`, ""},
		{"leaves marked fields and secrets", `{}`, "", `{"database":"a","version":"1","note":"n","password":"p"}`, ""},
		{"leaves lists, objects and empty text", `{}`, "", `{"rights":["read"],"main":{"port":1},"title":""}`, ""},
		{"shows nothing that apply would refuse", `{}`, "",
			`{"limit":0,"mode":"other","code":"A","age":"-1s","open":"yes"}`, ""},
		{"nor what is past an upper bound", `{}`, "", `{"limit":10,"code":"abc"}`, ""},
	} {
		got := ""
		if values := s.LateInit(document(t, c.spec), document(t, c.observed), strings.Fields(c.removed)); values != nil {
			got = jsondoc.Encode(values)
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestTheSpecOfAnExternalResourceMatchesIt(t *testing.T) {
	s, err := of[table]()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ name, observed, want string }{
		{"has the identity and what is compared",
			`{"database":"a","version":"1","open":false,"note":"n","oid":7,"data":{"a":null}}`,
			`{"data":{"a":null},"database":"a","open":false,"version":"1"}`},
		{"keeps an empty value only where it is required", `{"title":"","version":"","rights":[],"main":{}}`, `{"title":""}`},
		{"has no secret, and keeps what is beside one", `{"password":"p","keys":{"a":"p"},"main":{"port":1,"token":"p"}}`,
			`{"main":{"port":1}}`},
		{"drops read-only fields at any depth", `{"rules":[{"port":1,"hits":5}],"byName":{"a":{"port":2,"hits":5}}}`,
			`{"byName":{"a":{"port":2}},"rules":[{"port":1}]}`},
		{"drops what apply would refuse", `{"limit":0,"rights":["own"]}`, `{}`},
		{"drops a list that is too long", `{"rights":["read","write"]}`, `{}`},
	} {
		observed := document(t, c.observed)
		spec := s.SpecOf(observed)
		if got, found := jsondoc.Encode(spec), s.Diff(spec, observed, nil); got != c.want || len(found) > 0 {
			t.Errorf("%s: got %s with the differences %v, want %s", c.name, got, found, c.want)
		}
	}
}

func TestAnIdentityFieldIsImmutablePublicAndAtTheTop(t *testing.T) {
	type where struct {
		Database string `json:"database" setpoint:"identity"`
	}
	s, err := of[struct{ where }]()
	if err != nil {
		t.Fatal(err)
	}
	found := s.Diff(document(t, `{"database":"a"}`), document(t, `{"database":"b"}`), nil)
	if len(found) != 1 || !found[0].RequiresReplace ||
		!strings.Contains(s.Schema(), `"x-setpoint-identity":true,"x-setpoint-immutable":true`) {
		t.Errorf("got the differences %v and the schema %s", found, s.Schema())
	}
	_, nested := of[struct {
		In where `json:"in"`
	}]()
	_, sensitive := of[struct {
		Key secret `json:"key" setpoint:"identity"`
	}]()
	if nested == nil || sensitive == nil {
		t.Errorf("a nested one gives %v, and a secret %v", nested, sensitive)
	}
}
