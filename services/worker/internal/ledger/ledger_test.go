package ledger_test

import (
	"bytes"
	"strconv"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
	"github.com/setpoint/setpoint/services/worker/internal/ledger"
)

const (
	timeout = 30 * time.Second
	grace   = 5 * time.Second
)

// scenario simulates the passes over one resource, and checks its ledger by what decide makes of it.
type scenario struct {
	t     *testing.T
	m     *workerv1.Managed
	l     *workerv1.Ledger
	now   time.Time
	calls int
}

func newScenario(t *testing.T, foundBy providerv1.FoundBy) *scenario {
	s := &scenario{t: t, l: &workerv1.Ledger{}, now: time.Unix(1e9, 0)}
	s.m = &workerv1.Managed{
		Uid: "uid", Ledger: s.l, Route: &workerv1.Route{
			Traits: &providerv1.Traits{FoundBy: foundBy, Grace: durationpb.New(grace)},
		},
	}
	if foundBy == providerv1.FoundBy_FOUND_BY_NAME {
		s.m.ExternalName = "app"
	}
	return s
}

func absent() *providerv1.Observation { return &providerv1.Observation{Target: "server"} }

func present(stamp string) *providerv1.Observation {
	return &providerv1.Observation{Target: "server", Exists: true, ExternalName: "app", Stamp: stamp}
}

func (s *scenario) send(verb workerv1.Verb) {
	s.calls++
	ledger.Begin(s.l, s.m, absent(), verb, strconv.Itoa(s.calls), s.now)
}

func (s *scenario) create()              { s.send(workerv1.Verb_VERB_CREATE) }
func (s *scenario) refused()             { ledger.Refused(s.l, s.now) }
func (s *scenario) unanswered()          { ledger.Unanswered(s.l, s.m.GetRoute().GetTraits()) }
func (s *scenario) pass(d time.Duration) { s.now = s.now.Add(d) }

func (s *scenario) done() {
	ledger.Done(s.l, s.m.GetRoute().GetTraits(), &providerv1.Done{ExternalName: "app"}, s.now)
}

// sees records an observation and checks the next step. If that step is Bind, it takes it.
func (s *scenario) sees(got *providerv1.Observation, want decide.Action) {
	s.t.Helper()
	ledger.Observed(s.m, got, s.now)
	step := decide.Next(s.m, got, s.now)
	if step.Action != want {
		s.t.Fatalf("got %+v, want %s, with the ledger %v", step, want, s.l)
	}
	if want == decide.Bind {
		ledger.Bind(s.l, s.m, got, step.Origin, s.now)
	}
}

func (s *scenario) holds(claim string, ok bool) {
	s.t.Helper()
	if !ok {
		s.t.Errorf("it should hold that %s; the ledger is %v", claim, s.l)
	}
}

func TestScenarios(t *testing.T) {
	const (
		byName    = providerv1.FoundBy_FOUND_BY_NAME
		byKey     = providerv1.FoundBy_FOUND_BY_KEY
		byNothing = providerv1.FoundBy_FOUND_BY_NOTHING
	)
	every := []providerv1.FoundBy{byName, byKey, byNothing}
	for _, c := range []struct {
		name string
		ways []providerv1.FoundBy
		play func(*scenario)
	}{
		{"a create is recorded before and after its call", every, func(s *scenario) {
			s.create()
			s.holds("the mark is complete", s.l.GetCreateUnresolved() &&
				s.l.GetIdempotencyKey() != "" && s.l.GetTarget() == "server")
			s.holds("the call has a deadline", s.l.GetCall().GetDeadline().AsTime().Equal(s.now.Add(timeout)))
			s.done()
			s.holds("the id is kept", s.l.GetExternalName() == "app" && s.l.GetIdentity() == "app" && s.l.GetCall() == nil)
			s.sees(absent(), decide.Wait)
			s.sees(present("uid"), decide.Rest)
		}},
		{"a refused create reserves nothing and owns nothing", every, func(s *scenario) {
			s.create()
			s.refused()
			s.holds("nothing is reserved", s.l.GetTarget() == "" && s.l.GetIdentity() == "")
			s.sees(present(""), decide.Halt)
			s.m.Deleting = true
			s.sees(nil, decide.Forget)
		}},
		{"a repeated refusal changes nothing", every, func(s *scenario) {
			s.create()
			s.refused()
			first := proto.CloneOf(s.l)
			s.pass(time.Minute)
			s.create()
			s.refused()
			s.holds("the ledger is as it was", proto.Equal(s.l, first))
		}},
		{"what has vanished is created under a new key", every, func(s *scenario) {
			s.create()
			s.done()
			first := s.l.GetIdempotencyKey()
			s.pass(grace)
			s.sees(absent(), decide.Create)
			s.create()
			s.holds("the key is new", s.l.GetIdempotencyKey() != first)
		}},
		{"an unanswered update keeps the record until deadline plus grace", every, func(s *scenario) {
			s.create()
			s.done()
			s.send(workerv1.Verb_VERB_UPDATE)
			s.unanswered()
			s.m.Deleting = true
			s.pass(timeout + grace - 1)
			s.sees(absent(), decide.Wait)
			s.pass(1)
			s.sees(absent(), decide.Forget)
		}},
		{"a secret counts as written only once its update has worked", every, func(s *scenario) {
			s.create()
			s.done()
			s.m.InputVersions = map[string]string{"password": "2"}
			for _, answer := range []func(){s.refused, s.unanswered, s.done} {
				s.sees(present("uid"), decide.Update)
				s.send(workerv1.Verb_VERB_UPDATE)
				answer()
			}
			s.sees(present("uid"), decide.Rest)
		}},
		{"a lost create that took effect is recovered", []providerv1.FoundBy{byName, byKey}, func(s *scenario) {
			s.create()
			s.unanswered()
			s.sees(present("uid"), decide.Bind)
			s.holds("it counts as created", s.l.GetOrigin() == workerv1.Origin_ORIGIN_CREATED && s.l.GetExternalName() == "app")
			s.sees(present("uid"), decide.Rest)
		}},
		{"a failed observation or another target settles nothing", []providerv1.FoundBy{byName, byKey}, func(s *scenario) {
			s.create()
			s.unanswered()
			s.pass(time.Hour)
			s.sees(nil, decide.Observe)
			s.sees(&providerv1.Observation{Target: "another server"}, decide.Halt)
			s.holds("the create is unresolved", s.l.GetCreateUnresolved())
		}},
		{"a refused resend does not cancel the first attempt", []providerv1.FoundBy{byName}, func(s *scenario) {
			s.create()
			s.unanswered()
			s.sees(absent(), decide.Wait)
			s.pass(grace)
			s.sees(absent(), decide.Create)
			s.m.InputVersions = map[string]string{"password": "2"}
			s.create()
			s.refused()
			s.sees(present(""), decide.Bind)
			s.holds("it counts as adopted", s.l.GetOrigin() == workerv1.Origin_ORIGIN_ADOPTED)
			s.sees(present(""), decide.Update) // It has the first attempt's password.
		}},
		{"a first attempt may complete after its resend was deleted", []providerv1.FoundBy{byName}, func(s *scenario) {
			s.create()
			s.unanswered()
			s.pass(grace)
			s.create()
			s.done()
			s.m.Deleting = true
			s.send(workerv1.Verb_VERB_DELETE)
			s.done()
			s.sees(absent(), decide.Wait)
			s.sees(present("uid"), decide.Delete)
		}},
		{"a resend waits until the first cannot complete, and has its key", []providerv1.FoundBy{byKey}, func(s *scenario) {
			s.create()
			first := s.l.GetIdempotencyKey()
			s.unanswered()
			s.pass(timeout + grace - 1)
			s.sees(absent(), decide.Wait)
			s.pass(1)
			s.sees(absent(), decide.Create)
			s.create()
			s.holds("the key is the same", s.l.GetIdempotencyKey() == first)
		}},
		{"a lost create is never resent", []providerv1.FoundBy{byNothing}, func(s *scenario) {
			s.create()
			s.unanswered()
			s.pass(24 * time.Hour)
			s.sees(absent(), decide.Halt)
		}},
	} {
		for _, foundBy := range c.ways {
			t.Run(c.name+"/"+foundBy.String(), func(t *testing.T) { c.play(newScenario(t, foundBy)) })
		}
	}
}

func TestDigestDetectsChangesAndOmitsSecrets(t *testing.T) {
	withSecrets, drifted := present("uid"), present("uid")
	withSecrets.ConnectionDetails = map[string][]byte{"password": {1}}
	withSecrets.PrivateState = []byte{1}
	drifted.Differences = []*providerv1.Difference{{Path: "size"}}
	if !bytes.Equal(ledger.Digest(withSecrets), ledger.Digest(present("uid"))) {
		t.Error("secrets went into the digest")
	}
	seen := map[string]bool{}
	for _, got := range []*providerv1.Observation{
		nil, absent(), {Target: "other"}, present("uid"), present("other"), drifted,
	} {
		digest := string(ledger.Digest(got))
		if seen[digest] {
			t.Errorf("%v has the digest of another observation", got)
		}
		seen[digest] = true
	}
}
