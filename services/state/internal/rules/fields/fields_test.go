package fields_test

import (
	"fmt"
	"testing"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/rules/fields"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/statetest"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

func TestImmutableChanges(t *testing.T) {
	for _, c := range []struct{ name, resource, before, observed, after, want string }{
		{"finds a new value", "role/r", `"encoding":"utf8"`, "", `"encoding":"latin1"`, "[{encoding utf8 latin1}]"},
		{"ignores a mutable field", "role/r", `"limit":1`, "", `"limit":2`, "[]"},
		{"accepts another spelling", "role/r", `"encoding":"utf8"`, "", `"encoding":"UTF-8"`, "[]"},
		{"accepts the observed value", "role/r", `"encoding":"utf8"`, `"encoding":"latin1"`, `"encoding":"latin1"`, "[]"},
		{"leaves a reference to the worker", "role/r", `"encoding":"utf8"`, "",
			`"encoding":{"$from":"role/b","path":"spec.x"}`, "[]"},
		{"compares an identity exactly", "schema/s", `"database":"a-b"`, "", `"database":"a_b"`, "[{database a-b a_b}]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := statetest.New(t, statetest.Managed(c.resource, c.before))
			s.Change(c.resource, func(next *store.Record) { next.Resource.Status = `{"atProvider":{` + c.observed + `}}` })
			live := s.Record(c.resource)
			changes, err := fields.ImmutableChanges(s.KindOf(live), live, statetest.Managed(c.resource, c.after).GetSpec(), nil)
			statetest.Must(t, err)
			statetest.Equal(t, "the changes", fmt.Sprint(changes), c.want)
		})
	}
}

func TestCheckTransition(t *testing.T) {
	kind := statetest.New(t).Kinds().Get("app.example.com")
	for _, c := range []struct{ name, from, to, want string }{
		{"a new resource may set anything", "", `{"region":"eu"}`, ""},
		{"a mutable field may change", `{"region":"eu","size":1}`, `{"region":"eu","size":2}`, ""},
		{"an immutable field may not change", `{"region":"eu"}`, `{"region":"us"}`, "spec.region: is immutable"},
		{"an immutable field may not be removed", `{"region":"eu"}`, `{}`, "to no value"},
	} {
		t.Run(c.name, func(t *testing.T) {
			violations, err := fields.CheckTransition(kind, statetest.Key("app/a"), c.from, c.to)
			statetest.Must(t, err)
			statetest.ExpectError(t, fault.List(violations).Err(), c.want)
		})
	}
}

func TestARemovedField(t *testing.T) {
	for _, c := range []struct {
		name, policies     string
		created, adopted   bool
		forProvider, reset string
	}{
		{"is reset", `["*"]`, true, false, `{}`, "[limit]"},
		{"is not reset before anything was written", `["*"]`, false, false, `{}`, "[]"},
		{"is not reset if it was only observed", `["Observe"]`, true, false, `{}`, "[]"},
		{"returns to its value from before an adoption", `["*"]`, true, true, `{"limit":7}`, "[]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := statetest.New(t, statetest.Managed("role/r", `"limit":1`, `"managementPolicies":`+c.policies))
			if c.created {
				s.Converge("role/r")
			}
			if c.adopted {
				s.Change("role/r", func(next *store.Record) {
					next.Ledger.Origin = workerv1.Origin_ORIGIN_ADOPTED
					statetest.Must(t, fields.NoteAdopted(next, `{"limit":7,"note":"theirs"}`))
				})
			}
			s.MustApply(statetest.Managed("role/r", ""))
			m := inputs.New(s, s.Keys, nil).Managed(s.Record("role/r"))
			statetest.Equal(t, "forProvider", m.GetForProvider(), c.forProvider)
			statetest.Equal(t, "the fields to reset", fmt.Sprint(m.GetRemoved()), c.reset)
		})
	}
}

func TestPatchedListsWhatTheLastApplyDidNotDeclare(t *testing.T) {
	s := statetest.New(t, statetest.Managed("role/r", `"limit":1,"note":"patched"`))
	s.Change("role/r", func(next *store.Record) { next.Applied.Spec = `{"forProvider":{"limit":2}}` })
	patched, err := fields.Patched(s, s.Record("role/r"))
	statetest.Must(t, err)
	if len(patched) != 1 || patched[0].GetPath() != "spec.forProvider.note" {
		t.Errorf("got %v, want only the note", patched)
	}
}
