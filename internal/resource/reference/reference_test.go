package reference_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/reference"
)

func TestParseNamesWhatIsWrong(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"a misspelt field", `{"$from":"a/b","pth":"spec.a"}`, "did you mean path?"},
		{"no source", `{}`, "needs $from"},
		{"a number", `{"$from":1,"key":"k"}`, "must be a string"},
		{"an empty key", `{"$from":"secret/a","key":""}`, "cannot be empty"},
		{"both path and key", `{"$from":"a/b","key":"k","path":"spec.a"}`, "either"},
		{"a broken path", `{"$from":"a/b","path":"spec..a"}`, "not a field path"},
		{"a path to a Secret's values", `{"$from":"a/b","path":"stringData.k"}`, "must lead into"},
		{"a whole status", `{"$from":"a/b","path":"status"}`, "must lead into"},
	} {
		t.Run(c.name, func(t *testing.T) {
			object, err := jsondoc.ParseObject(c.text)
			if err != nil {
				t.Fatal(err)
			}
			if _, err := reference.Parse(object); !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestReplaceFillsInACopyAndLeavesOutTheUnresolved(t *testing.T) {
	const text = `{"a.b":{"$from":"secret/s","key":"k"},"gone":{"$from":"gone/x","key":"k"},` +
		`"l":[{"$from":"gone/x","key":"k"},{"$from":"role/r","path":"spec.a"},null]}`
	doc, err := jsondoc.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	got := jsondoc.Encode(reference.Replace(doc, func(path string, r reference.Reference) (any, bool) {
		return path + " " + r.From + " " + r.Key + r.Path, r.From != "gone/x"
	}))
	if want := `{"a.b":"[\"a.b\"] secret/s k","l":["l[1] role/r spec.a",null]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if after := jsondoc.Encode(doc); after != text || !reference.MayOccurIn(after) {
		t.Errorf("the original became %s", after)
	}
}
