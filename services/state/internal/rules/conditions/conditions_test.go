package conditions_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/state/internal/rules/conditions"
	"github.com/setpoint/setpoint/services/state/internal/statetest"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

func TestReadReported(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"accepts fields of its own", `{"url":"x","conditions":[{"type":"Ready","status":"True"}]}`, ""},
		{"refuses conditions that are no list", `{"conditions":"fine"}`, "must be a list of objects"},
		{"refuses an unknown status", `{"conditions":[{"type":"Ready","status":"yes"}]}`, "needs a type, and a status"},
		{"refuses a condition without a type", `{"conditions":[{"status":"True"}]}`, "needs a type"},
		{"limits the conditions", `{"conditions":[{}` + strings.Repeat(`,{}`, 32) + `]}`, "past the limit of 32"},
		{"limits the size", `{"x":"` + strings.Repeat("x", limits.ResourceBytes) + `"}`, "past the limit of 1 MiB"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := conditions.ReadReported(c.text)
			statetest.ExpectError(t, err, c.want)
		})
	}
}

func TestReported(t *testing.T) {
	s := statetest.New(t)
	r := &store.Record{Resource: statetest.Resource("ticket/t", `{}`)}
	r.Resource.Metadata.Generation = 3
	r.Resource.Status = `{"conditions":[{"type":"Ready","status":"True","observedGeneration":2},
		{"type":"Synced","status":"False","observedGeneration":3}]}`
	for _, c := range []struct{ name, report, want string }{
		{"defaults to the current generation", `"type":"Ready","status":"True"`, "Ready=True@3 Synced=False@3"},
		{"cannot claim a future generation", `"type":"Ready","status":"True","observedGeneration":9`,
			"Ready=True@3 Synced=False@3"},
		{"cannot move Ready back", `"type":"Ready","status":"True","observedGeneration":1`, "Ready=True@2 Synced=False@3"},
		{"keeps the last Ready generation on a failure", `"type":"Ready","status":"False"`, "Ready=False@2 Synced=False@3"},
		{"drops what it omits, and cannot set what is kept", `"type":"Synced","status":"True"`, "Synced=False@3"},
	} {
		t.Run(c.name, func(t *testing.T) {
			report, err := conditions.ReadReported(`{"conditions":[{` + c.report + `}]}`)
			statetest.Must(t, err)
			next, err := conditions.Reported(s, r, report, status.Synced)
			statetest.Must(t, err)
			var got []string
			for _, condition := range next.Conditions {
				got = append(got, fmt.Sprintf("%s=%s@%d", condition.Type, condition.Status, condition.ObservedGeneration))
			}
			slices.Sort(got)
			statetest.Equal(t, "the conditions", strings.Join(got, " "), c.want)
		})
	}
}

func TestAStoredSecretIsReadyAndListsItsKeys(t *testing.T) {
	secret := statetest.New(t, statetest.Secret("secret/s", "hunter2")).Record("secret/s")
	statetest.Equal(t, "Ready", secret.Ready(), true)
	statetest.Expect(t, secret.Status(), `"keys":["password"]`)
}
