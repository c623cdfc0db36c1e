package ledger_test

import (
	"slices"
	"testing"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
	"github.com/setpoint/setpoint/services/worker/internal/ledger"
)

func afterCreate(t *testing.T) *scenario {
	s := newScenario(t, providerv1.FoundBy_FOUND_BY_NAME)
	s.create()
	s.done()
	return s
}

func TestOnlyRepairsOfOneFieldWithinTheWindowMakeItContested(t *testing.T) {
	s := afterCreate(t)
	for _, step := range []struct {
		after          time.Duration
		repaired, want []string
	}{
		{0, []string{"a"}, nil},
		{40 * time.Minute, []string{"a", "b"}, nil},
		{40 * time.Minute, []string{"a", "c"}, nil},
		{time.Minute, []string{"a", "b"}, []string{"a"}},
		{18 * time.Minute, nil, []string{"a"}},
		{time.Minute, nil, nil},
	} {
		s.pass(step.after)
		ledger.Rest(s.m, step.repaired, s.now)
		if got, _ := ledger.Contested(s.l); !slices.Equal(got, step.want) {
			t.Errorf("after %+v, these are contested: %v", step, got)
		}
	}
}

func TestSecretThatMayHaveBeenWrittenIsWrittenAgain(t *testing.T) {
	s := afterCreate(t)
	s.m.InputVersions = map[string]string{"password": "1"}
	s.send(workerv1.Verb_VERB_UPDATE)
	s.unanswered()
	s.m.InputVersions = nil
	if got := decide.Unwritten(s.m); !slices.Equal(got, []string{"password"}) {
		t.Errorf("once the edit is taken back, these are to be written: %v", got)
	}
}

func TestDeleteStaysUnresolvedUntilItCannotTakeEffect(t *testing.T) {
	for name, last := range map[string]*providerv1.Observation{"it stayed": present("uid"), "it went": absent()} {
		s := afterCreate(t)
		s.m.Deleting = true
		s.send(workerv1.Verb_VERB_DELETE)
		s.unanswered()
		s.send(workerv1.Verb_VERB_DELETE)
		s.refused()
		ledger.Observed(s.m, present("uid"), s.now)
		if !s.l.GetDeleteUnresolved() {
			t.Errorf("%s: a later refusal has settled the first delete", name)
		}
		s.pass(timeout + grace)
		ledger.Observed(s.m, last, s.now)
		if s.l.GetDeleteUnresolved() || s.l.GetDeleted() == last.GetExists() {
			t.Errorf("%s: the ledger ends as %v", name, s.l)
		}
	}
}
