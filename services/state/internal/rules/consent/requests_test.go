package consent_test

import (
	"testing"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/effect"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/holds"
	"github.com/setpoint/setpoint/services/state/internal/statetest"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

func TestWhichRequestsConsentToATrim(t *testing.T) {
	const fromRole = `"limit":{"$from":"role/source","path":"spec.forProvider.limit"}`
	for _, c := range []struct {
		name, before  string
		edit          *apiv1.Resource
		deleteData    bool
		source, cause string
	}{
		{"an edit alone does not", `"limit":9`, statetest.Managed("database/d", `"limit":1`),
			false, "", "apply of database/d"},
		{"an edit with the flag does", `"limit":9`, statetest.Managed("database/d", `"limit":1`), true,
			consent.ByFlag, "apply of database/d"},
		{"the flag for another field does not", `"limit":9`, statetest.Managed("database/d", `"limit":9,"note":"x"`), true,
			"", "drift repair"},
		{"an edit of a referenced resource does not", fromRole, statetest.Managed("role/source", `"limit":1`), false,
			"", "apply of role/source"},
		{"the flag on a referenced resource does", fromRole, statetest.Managed("role/source", `"limit":1`), true,
			consent.ByFlag, "apply of role/source"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := statetest.New(t, statetest.Managed("role/source", `"limit":9`), statetest.Managed("database/d", c.before))
			s.Converge("role/source", "database/d")
			_, err := s.ApplyWith(s.Cause(consent.Edit, c.deleteData), write.ApplyOptions{}, c.edit)
			statetest.Must(t, err)
			// A worker's report passes on a new value that has no consent.
			statetest.Must(t, s.PropagateValues(s.Records("role/source")))

			intent := &workerv1.Intent{Effect: effect.Trim, Paths: []string{"limit"}}
			verdict := consent.Judge(s.Get, holds.Subject(s, s.Record("database/d")), intent)
			statetest.Equal(t, "the source of consent", verdict.Source, c.source)
			statetest.Expect(t, consent.Describe(verdict.Cause), c.cause)
		})
	}
}
