package inputs_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/statetest"
)

func TestManaged(t *testing.T) {
	from := func(resource, path string) string { return `{"$from":"` + resource + `","path":"` + path + `"}` }
	password := func(name string) string { return `"password":{"$from":"secret/s","key":"` + name + `"}` }
	limit := from("role/ready", "spec.forProvider.limit")
	for _, c := range []struct {
		name                          string
		resource                      *apiv1.Resource
		forProvider, waiting, problem string
	}{
		{"resolves a reference", statetest.Managed("role/r", `"limit":`+limit), `{"limit":5}`, "", ""},
		{"resolves a Secret", statetest.Managed("role/r", password("password")), `{"password":"hunter2"}`, "", ""},
		{"waits for a Secret's key", statetest.Managed("role/r", password("other")),
			`{}`, `secret/s to have the key "other"`, ""},
		{"leaves out a whole list if one element is missing",
			statetest.Managed("role/r", `"limit":1,"members":["a",`+from("role/absent", "metadata.name")+`]`),
			`{"limit":1}`, "role/absent, which does not exist", ""},
		{"waits for a dependency to be Ready", statetest.Managed("role/r", "", `"dependsOn":["role/new"]`),
			`{}`, "role/new to be Ready", ""},
		{"validates a resolved value", statetest.Managed("role/r", `"note":`+limit),
			`{"note":5}`, "", "spec.forProvider.note"},
		{"does not follow a reference to a reference",
			statetest.Managed("role/r", `"note":`+from("role/ready", "spec.forProvider.password")),
			`{}`, "", "holds a reference"},
		{"waits for its ProviderConfig", statetest.Managed("role/r", "", `"providerConfigRef":{"name":"absent"}`),
			`{}`, "providerconfig/absent in namespace default, which does not exist", ""},
		{"does not take over another Secret", statetest.Managed("role/r", "", `"writeConnectionSecretToRef":{"name":"s"}`),
			`{}`, "", "secret/s exists and is not this resource's connection secret"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := statetest.New(t, statetest.Secret("secret/s", "hunter2"), statetest.Managed("role/new", ""),
				statetest.Managed("role/ready", `"limit":5,`+password("password")), c.resource)
			s.Converge("role/ready")
			m := inputs.New(s, s.Keys, nil).Managed(s.Record("role/r"))
			statetest.Equal(t, "forProvider", m.GetForProvider(), c.forProvider)
			statetest.Expect(t, m.GetWaiting(), c.waiting)
			statetest.Expect(t, m.GetProblem(), c.problem)
			masked := slices.Contains(m.GetSecretValues(), "hunter2")
			statetest.Equal(t, "the password is listed for masking", masked, strings.Contains(c.forProvider, "hunter2"))
		})
	}
}

func TestADeleteDoesNotWaitForItsInputs(t *testing.T) {
	s := statetest.New(t, statetest.Managed("role/r", `"password":{"$from":"secret/absent","key":"password"}`))
	s.Converge("role/r")
	statetest.Expect(t, inputs.New(s, s.Keys, nil).Managed(s.Record("role/r")).GetWaiting(), "secret/absent")
	s.MustDelete("role/r")
	statetest.Expect(t, inputs.New(s, s.Keys, nil).Managed(s.Record("role/r")).GetWaiting(), "")
}

func TestOnlyObservedAndUnpausedResourcesAreCheckedForDrift(t *testing.T) {
	s := statetest.New(t, statetest.Managed("role/ready", ""), statetest.Managed("role/new", ""),
		statetest.Annotated(statetest.Managed("role/paused", ""), manifest.Paused, "true"))
	s.Converge("role/ready", "role/paused")
	checked := inputs.Checkable(s, s.Keys, s.Records("role/new", "role/paused", "role/ready"))
	if len(checked) != 1 || checked[0].GetName() != "ready" {
		t.Errorf("got %v, want only role/ready", checked)
	}
}
