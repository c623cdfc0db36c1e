package output

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/resource/status"
)

func TestAListOfObjectsHasALineForEachElement(t *testing.T) {
	before := json.RawMessage(`[{"port":22},{"port":443}]`)
	after := json.RawMessage(`[{"port":443},{"port":80},{"port":81}]`)
	changes := []Change{{Path: "ingress", Before: before, After: after}}
	const lines = "~ ingress:\n- {\"port\":22}\n+ {\"port\":80}\n+ {\"port\":81}\n(1 unchanged)\n"

	var plan, uncorrected, history, drift strings.Builder
	drifted := Drifted{
		Resource: Ref{Kind: "group", Name: "web"},
		Drift:    []status.Drift{{Path: "ingress", Observed: before, Desired: after, Since: time.Now().Add(-5 * time.Hour)}},
	}
	for _, err := range []error{
		Plan{Steps: []PlanStep{{Action: actionUpdate, Changes: changes}}}.Print(&plan),
		Plan{Steps: []PlanStep{{Action: actionNone, Changes: changes}}}.Print(&uncorrected),
		History(&history, []Generation{{Changes: changes}}),
		DriftTable(&drift, []Drifted{drifted}, false, true),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for printed, want := range map[*strings.Builder]string{
		&plan: lines, &history: lines,
		&uncorrected: "\nhas {\"port\":22}\nlacks {\"port\":80}\nlacks {\"port\":81}\n(1 unchanged)\n",
		&drift: `group/web ingress (none) {"port":22} 5h -
group/web ingress {"port":80} (none) 5h -
group/web ingress {"port":81} (none) 5h -
`,
	} {
		var got strings.Builder
		for line := range strings.Lines(printed.String()) {
			got.WriteString(strings.Join(strings.Fields(line), " ") + "\n")
		}
		if !strings.Contains(got.String(), want) {
			t.Errorf("printed\n%s\nwhich lacks\n%s", printed, want)
		}
	}
}
