package input

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/setpoint/setpoint/libs/client"
)

func TestViolationsAreGivenTheNearestLine(t *testing.T) {
	documents, err := readText(second+"---\n"+header+`  base: &base
    limit: 1
  forProvider:
    <<: *base
    tags:
      a.b: x
    rules:
    - one
    - two
`, Options{})
	if err != nil {
		t.Fatal(err)
	}
	refusal := &client.Error{Message: "refused"}
	for _, field := range []string{
		"resources[1].spec.forProvider.rules[1]", `resources[1].spec.forProvider.tags["a.b"]`,
		"resources[1].spec.forProvider.absent.x", "resources[1].spec.forProvider.limit", "resources[0]",
	} {
		refusal.Violations = append(refusal.Violations, client.Violation{Field: field, Description: "bad"})
	}
	want := []string{
		"stdin:1: widget/b: bad",
		"stdin:13: widget/a: spec.forProvider.limit: bad",
		"stdin:14: widget/a: spec.forProvider.absent.x: bad",
		`stdin:17: widget/a: spec.forProvider.tags["a.b"]: bad`,
		"stdin:20: widget/a: spec.forProvider.rules[1]: bad",
	}
	if diff := cmp.Diff(want, strings.Split(Locate(refusal, documents).Error(), "\n")); diff != "" {
		t.Error(diff)
	}
}

func TestARefusalOfNoParticularResourceKeepsItsMessage(t *testing.T) {
	for _, violations := range [][]client.Violation{nil, {{Field: "request_id"}}, {{Field: "resources[7]"}}} {
		refusal := &client.Error{Message: "refused", Violations: violations}
		if err := Locate(refusal, nil); !errors.Is(err, refusal) {
			t.Errorf("%v: got %v", violations, err)
		}
	}
}

func TestManyFaultsAreCounted(t *testing.T) {
	_, err := readText(header+numbered(30, "  v%d: .nan\n"), Options{})
	if err == nil || !strings.HasSuffix(err.Error(), "\nand 5 more") {
		t.Errorf("got %v", err)
	}
}

func FuzzReadEndsWithResourcesOrAnError(f *testing.F) {
	for _, seed := range []string{
		clean, firstJSON + secondJSON, "kind: List\nitems: [&a {<<: *a}]", "\xff\xfea\x00", "[1e5,true,null]", "{}00",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if documents, err := readText(text, Options{}); (err == nil) == (len(documents) == 0) {
			t.Errorf("got %d resources and the error %v", len(documents), err)
		}
	})
}
