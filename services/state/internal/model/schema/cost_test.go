package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/services/state/internal/model/schema"
)

func TestASchemaThatDoublesItsWorkAtEachStepIsRefused(t *testing.T) {
	for steps, refused := range map[int]bool{5: false, 22: true, 200: true} {
		var definitions strings.Builder
		for i := range steps {
			fmt.Fprintf(&definitions, `"d%d": {"allOf": [{"$ref": "#/$defs/d%[2]d"}, {"$ref": "#/$defs/d%[2]d"}]},`, i, i+1)
		}
		s, err := schema.CompileDefined(fmt.Sprintf(
			`{"properties": {"a": {"$ref": "#/$defs/d0"}}, "$defs": {%s "d%d": {}}}`, definitions.String(), steps))
		if err != nil {
			t.Fatal(err)
		}
		if err := s.CheckCost(); (err != nil) != refused {
			t.Errorf("%d steps gave %v", steps, err)
		}
	}
}

func TestADocumentThatDoublesTheWorkAtEachLevelIsRefused(t *testing.T) {
	s, err := schema.CompileDefined(`{"properties": {"a": {"allOf": [{"$ref": "#"}, {"$ref": "#"}]}}}`)
	if err != nil || s.CheckCost() != nil {
		t.Fatal(err, s.CheckCost())
	}
	for depth, want := range map[int]string{5: "[]", 60: "past the cost limit"} {
		doc := parsed(t, strings.Repeat(`{"a":`, depth)+"1"+strings.Repeat("}", depth))
		if got := fmt.Sprint(s.Check(doc, nil)); !strings.Contains(got, want) {
			t.Errorf("a depth of %d gave %s, want %s", depth, got, want)
		}
	}
}
