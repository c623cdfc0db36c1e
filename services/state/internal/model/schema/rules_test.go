package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/services/state/internal/model/schema"
)

func parsed(t *testing.T, text string) any {
	t.Helper()
	doc, err := jsondoc.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func TestLintRefusesWhatWouldBeIgnored(t *testing.T) {
	const rule = `"x-kubernetes-validations": [{"rule": "self == oldSelf"}]`
	for text, want := range map[string]string{
		`{"properties": {"size": {"type": "integer", "maximun": 5}}}`: "properties.size.maximun: " +
			"unknown keyword; did you mean maximum?",
		`{"anyOf": [{"items": {"requierd": []}}]}`:                               "anyOf[0].items.requierd: unknown keyword",
		`{"type": "string", "maximum": 5}`:                                       "has no effect on the type string",
		`{"then": {}}`:                                                           "has no effect without if",
		`{"format": "emial"}`:                                                    "did you mean email?",
		`{"x-kubernetes-validations": [{"rule": "self.size <"}]}`:                "[0]: rule: Syntax error",
		`{"x-kubernetes-validations": [{"rule": "1 + 1"}]}`:                      "must give a bool",
		`{"x-kubernetes-validations": [{"rule": "true", "mesage": "m"}]}`:        "must have a rule",
		`{"oneOf": [{` + rule + `}]}`:                                            "is not allowed within",
		`{"items": {` + rule + `}}`:                                              "cannot read oldSelf",
		`{"properties": {"maximun": {"default": {"maximun": 1}, ` + rule + `}}}`: "",
	} {
		got := ""
		if problem := schema.Lint(parsed(t, text)); problem != nil {
			got = problem.Error()
		}
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestADefinedSchemaEnforcesKubernetesKeywords(t *testing.T) {
	s, err := schema.CompileDefined(`{"type": "object",
		"x-kubernetes-validations": [{"rule": "!has(self.max) || self.min <= self.max", "fieldPath": ".min",
			"messageExpression": "'is above ' + string(self.max)"}],
		"properties": {
			"ratio": {"type": "number", "x-kubernetes-validations": [{"rule": "self * 2.0 < 5.0"}]},
			"zone": {"x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "cannot change"}]},
			"ports": {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"],
				"items": {"x-kubernetes-validations": [{"rule": "self.name != 'ssh'", "message": "no ssh"}]}},
			"costly": {"x-kubernetes-validations": [{"rule": "self.all(a, self.all(b, self.all(c, true)))"}]},
			"surge": {"x-kubernetes-int-or-string": true},
			"range": {"format": "cidr"}}}`)
	if err != nil {
		t.Fatal(err)
	}
	old := parsed(t, `{"zone": "a"}`)
	for text, want := range map[string]string{
		`{"min": 1, "max": 2, "ratio": 2, "zone": "a", "surge": "5%", "range": "10.0.0.0/8", "ports": [{"name": "a"}]}`: "[]",
		`{"min": 3, "max": 2}`: "[min: is above 2]",
		`{"max": 2}`:           "cannot be evaluated: no such key: min",
		`{"ratio": 3}`:         "[ratio: breaks the rule self * 2.0 < 5.0]",
		`{"zone": "b"}`:        "[zone: cannot change]",
		`{"ports": [{"name": "a"}, {"name": "ssh"}]}`:       "[ports[1]: no ssh]",
		`{"ports": [{"name": "a"}, {"name": "a", "n": 1}]}`: "ports: items at 0 and 1 are equal",
		`{"surge": true}`:       "surge: must be a whole number or a string",
		`{"range": "10.0.0.0"}`: "range: must have the format cidr",
		`{"costly": [` + strings.Repeat("1,", 500) + `1]}`: "past their cost limit",
	} {
		doc := parsed(t, text)
		problems := append(s.Check(doc, nil), s.CheckRules(doc)...)
		got := fmt.Sprint(append(problems, s.CheckTransition(old, doc)...))
		if !strings.Contains(got, want) || want == "[]" && got != want {
			t.Errorf("%.100s: got %s, want %s", text, got, want)
		}
	}
	if problems := s.CheckTransition(nil, parsed(t, `{"zone": "b"}`)); len(problems) > 0 {
		t.Errorf("a new document broke a rule about changes: %v", problems)
	}
}
