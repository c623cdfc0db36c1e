package decide_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"pgregory.net/rapid"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/internal/testkit/proptest"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
	"github.com/setpoint/setpoint/services/worker/internal/ledger"
)

const (
	callTimeout = 10 * time.Second
	longGrace   = 5 * time.Second
)

// history simulates one resource's life, using decide and ledger as a pass does. Its checks use the true state of
// the target, never the ledger.
type history struct {
	*rapid.T
	target
	// stored is the state that survives a crash.
	stored *workerv1.Managed
	wanted spec
	// answers are what the provider still knows about its operations.
	answers map[string]func(*workerv1.Ledger)
	calls   int
	gone    bool

	// faultsOff stops the injection of faults.
	faultsOff bool
	// adoptionAsked is true once a user has asked for an adoption. swapped is true once one of our external
	// resources has been removed, so that another could take its place.
	adoptionAsked, swapped bool
	// createLost is true once the answer to a create has been lost.
	createLost bool
	// consents is true if the Mark allows destructive writes.
	consents bool
}

func newHistory(t *rapid.T) *history {
	h := &history{T: t, answers: map[string]func(*workerv1.Ledger){}}
	h.now = now
	h.stamps = either(t, "stamps")
	h.incarnations = either(t, "incarnations")
	h.traits = &providerv1.Traits{
		FoundBy:   oneOf(t, "found by", byName, byKey, byNothing),
		HoldsData: either(t, "holds data"), StampsAtomically: h.stamps,
		Timeout: durationpb.New(callTimeout), Grace: durationpb.New(oneOf(t, "grace", 0, longGrace)),
	}
	h.stored = &workerv1.Managed{
		Uid: "uid", Generation: 1, Ledger: &workerv1.Ledger{}, Route: &workerv1.Route{Traits: h.traits},
	}
	h.stored.Policy, h.stored.Orphan = anyPolicy(t)
	return h
}

func (h *history) never(broken bool, what string) {
	if broken {
		h.Helper()
		h.Fatalf("%s\nresource: %v", what, h.stored)
	}
}

func (h *history) fault(label string) bool {
	return !h.faultsOff && sometimes(h.T, label)
}

func (h *history) upTo(longest time.Duration, label string) time.Duration {
	return oneOf(h.T, label, 0, longest/2, longest)
}

func (h *history) setLedger(m *workerv1.Managed, l *workerv1.Ledger) {
	m.Ledger = l
	if l.GetTarget() != "" {
		m.ExternalName = l.GetExternalName()
	} else if h.traits.GetFoundBy() == byName {
		m.ExternalName = "app"
	}
}

func (h *history) mark(m *workerv1.Managed, l *workerv1.Ledger) {
	h.setLedger(m, l)
	h.stored.Ledger = proto.CloneOf(l)
	h.stored.Adopt = false
	m.Adopt = false
}

// pass returns its last step, which is the zero Step if the worker died or a call failed.
func (h *history) pass() decide.Step {
	m := proto.CloneOf(h.stored)
	h.setLedger(m, m.GetLedger())
	step := h.steps(m)
	if h.fault("crash before the report") {
		return decide.Step{}
	}
	if step.Action == decide.Rest {
		ledger.Rest(m, nil, h.now)
	}
	h.stored.Ledger = m.GetLedger()
	h.gone = step.Action == decide.Forget
	if h.gone {
		h.never(len(h.pending) > 0, "the record was removed while a call could still take effect")
		h.never(!step.LeftBehind && h.find(h.knowable) != nil, "the record was removed, and its external resource leaked")
	}
	return step
}

func isManaged(ext *external) bool { return ext.ours && !ext.kept }

// knowable reports whether one of our external resources can be recognised as ours. There is one exception: without
// stamps, a create that completes after another external resource of the same name has come and gone cannot be told
// from someone else's, and is left alone.
func (h *history) knowable(ext *external) bool {
	return isManaged(ext) && (h.stamps || h.traits.GetFoundBy() != byName || !h.createLost || h.made == 1)
}

func (h *history) steps(m *workerv1.Managed) decide.Step {
	if call := m.GetLedger().GetCall(); call != nil {
		if answer := h.answers[call.GetOperationId()]; answer != nil && !h.fault("the provider has forgotten") {
			answer(m.GetLedger())
		} else {
			h.createLost = h.createLost || call.GetVerb() == workerv1.Verb_VERB_CREATE
			ledger.Unanswered(m.GetLedger(), h.traits)
		}
		h.setLedger(m, m.GetLedger())
	}
	var got *providerv1.Observation
	var seen *external
	began, done := h.now, map[decide.Action]bool{}
	for range 20 {
		step := atTheMark(m, got, decide.Next(m, got, began), h.consents)
		h.Logf("%s: %+v", h.now.Format(time.TimeOnly), step)
		switch step.Action {
		case decide.Observe:
			began = h.now
			got, seen = h.observe(m.GetExternalName(), m.GetLedger().GetIdempotencyKey(), h.wanted)
			ledger.Observed(m, got, began)
			if h.fault("the observation is slow") {
				h.advance(h.upTo(callTimeout, "delay"))
			}
		case decide.Bind:
			ledger.Bind(m.GetLedger(), m, got, step.Origin, h.now)
			h.mark(m, m.GetLedger())
		case decide.Release:
			if step.LeftBehind {
				seen.kept = true
			}
			ledger.Release(m.GetLedger(), h.traits)
			h.setLedger(m, m.GetLedger())
			got = nil
		case decide.Create, decide.Update, decide.Delete:
			if done[step.Action] || !h.write(m, got, seen, step.Action) {
				return decide.Step{}
			}
			got = nil
			done[step.Action] = true
		default:
			// An external resource that was released in a pass that was never reported is still bound.
			if seen != nil && got != nil && step.Action == decide.Rest {
				seen.kept = false
			}
			return step
		}
	}
	h.Fatal("a pass does not terminate")
	return decide.Step{}
}

// write reports whether the call is known to have succeeded.
func (h *history) write(m *workerv1.Managed, got *providerv1.Observation, seen *external, action decide.Action) bool {
	h.checkHarmless(m, seen, action)
	h.calls++
	id, wanted := fmt.Sprint("call-", h.calls), h.wanted
	verb := map[decide.Action]workerv1.Verb{
		decide.Create: workerv1.Verb_VERB_CREATE, decide.Update: workerv1.Verb_VERB_UPDATE,
		decide.Delete: workerv1.Verb_VERB_DELETE,
	}[action]
	l := m.GetLedger()
	ledger.Begin(l, m, got, verb, id, h.now)
	h.mark(m, l)

	name := m.GetExternalName()
	key := l.GetIdempotencyKey()
	hidden := h.upTo(h.traits.GetGrace().AsDuration(), "hidden for")
	apply := func() (*providerv1.Done, bool) {
		switch action {
		case decide.Create:
			return h.add(&external{
				spec: wanted, name: name, key: key, stamp: textIf(h.stamps, "uid"), shows: h.now.Add(hidden), ours: true,
			})
		case decide.Update:
			seen.size = wanted.size
		default:
			h.remove(seen)
			h.swapped = true
		}
		return &providerv1.Done{}, true
	}
	switch {
	case h.fault("the call is lost"):
		if either(h.T, "it takes effect") {
			h.pending = append(h.pending, delayedCall{h.now.Add(h.upTo(callTimeout, "late by")), action == decide.Create, apply})
		}
		return false
	case h.fault("the call is refused"):
		apply = func() (*providerv1.Done, bool) { return nil, false }
	}
	done, worked := apply()
	h.answers[id] = func(l *workerv1.Ledger) {
		if worked {
			ledger.Done(l, h.traits, done, h.now)
		} else {
			ledger.Refused(l, h.now)
		}
	}
	if h.fault("the answer is lost") {
		return false
	}
	h.answers[id](l)
	h.setLedger(m, l)
	return worked
}

// checkHarmless fails the test if a write that is about to be sent could do harm.
func (h *history) checkHarmless(m *workerv1.Managed, seen *external, action decide.Action) {
	h.never(m.GetFrozen() != "", "a write during a freeze")
	if action == decide.Create {
		h.never(m.GetPolicy().GetNoCreate(), "a create against the policies")
		inFlight := slices.ContainsFunc(h.pending, func(l delayedCall) bool { return l.create })
		mayExist := inFlight || h.find(isManaged) != nil
		h.never(h.traits.GetFoundBy() != byName && mayExist, "a second create, while the first may have succeeded")
		return
	}
	deletes := action == decide.Delete
	h.never(deletes && m.GetOrphan() || !deletes && m.GetPolicy().GetNoUpdate(), "a write against the policies")
	h.never(deletes && h.traits.GetHoldsData() && !h.consents, "data is destroyed without consent")
	// Without stamps or incarnations, our external resource cannot be told from one that took its place.
	if seen.ours || !h.stamps && !h.incarnations && h.swapped && seen.stamp == "" {
		return
	}
	h.never(deletes && !h.consents, "someone else's external resource is deleted without consent")
	// Without stamps, what is found after a lost create counts as adopted.
	h.never(!h.adoptionAsked && (h.stamps || !h.createLost), "someone else's external resource is written to")
}

func (h *history) edit(change func(m *workerv1.Managed)) {
	h.stored.Generation++
	change(h.stored)
}

// next simulates one event.
func (h *history) next() {
	event := oneOf(h.T, "event", "pass", "time", "pass", "pass", "time", "spec", "pass", "outsider", "user")
	switch event {
	case "pass":
		h.pass()
	case "time":
		h.advance(oneOf(h.T, "for", longGrace/2, longGrace, callTimeout, callTimeout+longGrace))
	case "spec":
		h.edit(func(*workerv1.Managed) { h.wanted = spec{oneOf(h.T, "size", 0, 1, 2), oneOf(h.T, "shape", 0, 1)} })
	case "outsider":
		h.outsideChange()
	default:
		h.command()
	}
}

func (h *history) outsideChange() {
	switch act := oneOf(h.T, "outsider", "creates", "removes", "changes"); {
	case act == "creates":
		h.add(&external{name: "app", stamp: oneOf(h.T, "stamp", "", "other"), spec: spec{size: 9}})
	case len(h.externals) == 0:
	case act == "removes":
		h.swapped = h.swapped || h.externals[0].ours
		h.remove(h.externals[0])
	default:
		h.externals[0].size = 7
	}
}

func (h *history) command() {
	h.edit(func(m *workerv1.Managed) {
		switch oneOf(h.T, "user", "deletes", "consents", "freezes", "changes policies", "adopts") {
		case "deletes":
			m.Deleting = true
		case "consents":
			h.consents = !h.consents
		case "freezes":
			m.Frozen = textIf(m.GetFrozen() == "", "a freeze")
		case "adopts":
			m.Adopt = true
			h.adoptionAsked = true
		default:
			m.Policy, m.Orphan = anyPolicy(h.T)
		}
	})
}

// settle stops the faults, and checks that the resource converges or is parked for a valid reason.
func (h *history) settle() {
	h.faultsOff = true
	h.stored.Frozen = ""
	var step decide.Step
	for i := 0; i < 6 && !h.gone; i++ {
		step = h.pass()
		h.advance(callTimeout + longGrace)
	}
	if h.gone {
		return
	}
	m, calls := h.stored, h.calls
	h.never(h.pass() != step || h.calls != calls, "a further pass does something")
	h.setLedger(m, m.GetLedger())
	_, ext := h.observe(m.GetExternalName(), m.GetLedger().GetIdempotencyKey(), h.wanted)
	policy := m.GetPolicy()
	switch {
	case step.Action == decide.Rest:
		h.never(ext == nil || m.GetDeleting() || ext.spec != h.wanted &&
			!policy.GetNoUpdate(), "it rests, and does not match")
	case step.Reason == status.CreateOutcomeUnknown:
		h.never(h.traits.GetFoundBy() != byNothing || !h.createLost, "it is parked, though the outcome can be known")
	case step.Reason == status.AlreadyExists:
		h.never(ext == nil || h.knowable(ext), "it takes its own external resource for someone else's")
	case step.Reason == status.Missing:
		h.never(ext != nil || h.find(isManaged) != nil, "it is parked as missing, and its external resource exists")
	case step.Reason == status.NotConverging:
		// An external resource that replaced ours before ours was first observed is mistaken for ours.
		h.never(ext == nil || ext.ours && !h.swapped, "it blames the target for a difference that an older spec made")
	case step.Reason == status.ReconcileError:
		h.never(ext == nil || ext.shape == h.wanted.shape, "it is halted with nothing in its way")
	case step.Reason == status.AwaitingApproval:
		h.never(ext == nil || h.consents || ext.shape == h.wanted.shape &&
			!m.GetDeleting(), "it is held with nothing to destroy")
	default:
		h.Fatalf("it never gets past %+v\nresource: %v", step, m)
	}
}

func TestPropertyFaultsDoNoHarmAndTheResourceSettlesOnceTheyStop(t *testing.T) {
	proptest.Check(t, 1500, func(t *rapid.T) {
		h := newHistory(t)
		for events := oneOf(t, "events", 5, 40, 20, 10); events > 0 && !h.gone; events-- {
			h.next()
		}
		h.settle()
	})
}
