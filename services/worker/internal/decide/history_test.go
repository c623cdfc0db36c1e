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

// history is one resource's life, with decide and ledger joined as a pass joins them.
// It is judged by what is true of the target, never by the ledger.
type history struct {
	*rapid.T
	target
	// stored is what outlives a crash.
	stored *workerv1.Managed
	wanted spec
	// answers are what the provider still knows about its operations.
	answers map[string]func(*workerv1.Ledger)
	calls   int
	gone    bool

	// calm ends the faults.
	calm bool
	// invited says that a user has asked for an adoption, and swapped that a thing of
	// ours has been removed, so that another could take its place.
	invited, swapped bool
	// blind says that the answer to a create has been lost.
	blind bool
	// consents says that the Mark lets destructive writes through.
	consents bool
}

func newHistory(t *rapid.T) *history {
	h := &history{T: t, answers: map[string]func(*workerv1.Ledger){}}
	h.now, h.stamps, h.incarnations = now, either(t, "stamps"), either(t, "incarnations")
	h.traits = &providerv1.Traits{
		FoundBy: oneOf(t, "found by", byName, byKey, byNothing), HoldsData: either(t, "holds data"), StampsAtomically: h.stamps,
		Timeout: durationpb.New(callTimeout), Grace: durationpb.New(oneOf(t, "grace", 0, longGrace)),
	}
	h.stored = &workerv1.Managed{Uid: "uid", Generation: 1, Ledger: &workerv1.Ledger{}, Route: &workerv1.Route{Traits: h.traits}}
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
	return !h.calm && sometimes(h.T, label)
}

func (h *history) upTo(longest time.Duration, label string) time.Duration {
	return oneOf(h.T, label, 0, longest/2, longest)
}

func (h *history) setLedger(m *workerv1.Managed, l *workerv1.Ledger) {
	if m.Ledger = l; l.GetTarget() != "" {
		m.ExternalName = l.GetExternalName()
	} else if h.traits.GetFoundBy() == byName {
		m.ExternalName = "thing"
	}
}

func (h *history) mark(m *workerv1.Managed, l *workerv1.Ledger) {
	h.setLedger(m, l)
	h.stored.Ledger, h.stored.Adopt, m.Adopt = proto.CloneOf(l), false, false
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
	if h.stored.Ledger, h.gone = m.GetLedger(), step.Action == decide.Forget; h.gone {
		h.never(len(h.pending) > 0, "the record went while a call could still land")
		h.never(!step.LeftBehind && h.find(h.knowable) != nil, "the record went, and its thing leaked")
	}
	return step
}

func managedThing(th *thing) bool { return th.ours && !th.kept }

// knowable leaves out one thing of ours: without stamps, a create that lands after another
// thing of its name has come and gone cannot be told from a stranger's, and is left alone.
func (h *history) knowable(th *thing) bool {
	return managedThing(th) && (h.stamps || h.traits.GetFoundBy() != byName || !h.blind || h.made == 1)
}

func (h *history) steps(m *workerv1.Managed) decide.Step {
	if call := m.GetLedger().GetCall(); call != nil {
		if answer := h.answers[call.GetOperationId()]; answer != nil && !h.fault("the provider has forgotten") {
			answer(m.GetLedger())
		} else {
			h.blind = h.blind || call.GetVerb() == workerv1.Verb_VERB_CREATE
			ledger.Unanswered(m.GetLedger(), h.traits)
		}
		h.setLedger(m, m.GetLedger())
	}
	var got *providerv1.Observation
	var seen *thing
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
			got, done[step.Action] = nil, true
		default:
			// A thing that was let go of in a pass that was never reported is bound still.
			if seen != nil && got != nil && step.Action == decide.Rest {
				seen.kept = false
			}
			return step
		}
	}
	h.Fatal("a pass goes round in circles")
	return decide.Step{}
}

// write reports whether the call is known to have worked.
func (h *history) write(m *workerv1.Managed, got *providerv1.Observation, seen *thing, action decide.Action) bool {
	h.judge(m, seen, action)
	h.calls++
	id, wanted := fmt.Sprint("call-", h.calls), h.wanted
	verb := map[decide.Action]workerv1.Verb{
		decide.Create: workerv1.Verb_VERB_CREATE, decide.Update: workerv1.Verb_VERB_UPDATE, decide.Delete: workerv1.Verb_VERB_DELETE,
	}[action]
	l := m.GetLedger()
	ledger.Begin(l, m, got, verb, id, h.now)
	h.mark(m, l)

	name, key, hidden := m.GetExternalName(), l.GetIdempotencyKey(), h.upTo(h.traits.GetGrace().AsDuration(), "hidden for")
	land := func() (*providerv1.Done, bool) {
		switch action {
		case decide.Create:
			return h.add(&thing{spec: wanted, name: name, key: key, stamp: textIf(h.stamps, "uid"), shows: h.now.Add(hidden), ours: true})
		case decide.Update:
			seen.size = wanted.size
		default:
			h.remove(seen)
			h.swapped = true
		}
		return &providerv1.Done{}, true
	}
	switch {
	case h.fault("the call goes astray"):
		if either(h.T, "it lands") {
			h.pending = append(h.pending, landing{h.now.Add(h.upTo(callTimeout, "late by")), action == decide.Create, land})
		}
		return false
	case h.fault("the call is refused"):
		land = func() (*providerv1.Done, bool) { return nil, false }
	}
	done, worked := land()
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

// judge fails if a write that is about to be sent could do harm.
func (h *history) judge(m *workerv1.Managed, seen *thing, action decide.Action) {
	h.never(m.GetFrozen() != "", "a write during a freeze")
	if action == decide.Create {
		h.never(m.GetPolicy().GetNoCreate(), "a create against the policies")
		onItsWay := slices.ContainsFunc(h.pending, func(l landing) bool { return l.create })
		h.never(h.traits.GetFoundBy() != byName && (onItsWay || h.find(managedThing) != nil), "a second create, while the first may have made a thing")
		return
	}
	deletes := action == decide.Delete
	h.never(deletes && m.GetOrphan() || !deletes && m.GetPolicy().GetNoUpdate(), "a write against the policies")
	h.never(deletes && h.traits.GetHoldsData() && !h.consents, "data is destroyed without consent")
	// With neither stamps nor incarnations, nothing tells our thing from one that took its place.
	if seen.ours || !h.stamps && !h.incarnations && h.swapped && seen.stamp == "" {
		return
	}
	h.never(deletes && !h.consents, "a stranger's thing is deleted without consent")
	// Without stamps, what is found after a lost create counts as adopted.
	h.never(!h.invited && (h.stamps || !h.blind), "a stranger's thing is written to")
}

func (h *history) edit(change func(m *workerv1.Managed)) {
	h.stored.Generation++
	change(h.stored)
}

// next lets one thing happen.
func (h *history) next() {
	switch event := oneOf(h.T, "event", "pass", "time", "pass", "pass", "time", "spec", "pass", "outsider", "user"); event {
	case "pass":
		h.pass()
	case "time":
		h.advance(oneOf(h.T, "for", longGrace/2, longGrace, callTimeout, callTimeout+longGrace))
	case "spec":
		h.edit(func(*workerv1.Managed) { h.wanted = spec{oneOf(h.T, "size", 0, 1, 2), oneOf(h.T, "shape", 0, 1)} })
	case "outsider":
		h.meddle()
	default:
		h.command()
	}
}

func (h *history) meddle() {
	switch act := oneOf(h.T, "outsider", "creates", "removes", "changes"); {
	case act == "creates":
		h.add(&thing{name: "thing", stamp: oneOf(h.T, "stamp", "", "other"), spec: spec{size: 9}})
	case len(h.things) == 0:
	case act == "removes":
		h.swapped = h.swapped || h.things[0].ours
		h.remove(h.things[0])
	default:
		h.things[0].size = 7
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
			m.Adopt, h.invited = true, true
		default:
			m.Policy, m.Orphan = anyPolicy(h.T)
		}
	})
}

// settle ends the faults, and checks that the resource comes to rest or is parked with cause.
func (h *history) settle() {
	h.calm, h.stored.Frozen = true, ""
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
	_, th := h.observe(m.GetExternalName(), m.GetLedger().GetIdempotencyKey(), h.wanted)
	policy := m.GetPolicy()
	switch {
	case step.Action == decide.Rest:
		h.never(th == nil || m.GetDeleting() || th.spec != h.wanted && !policy.GetNoUpdate(), "it rests, and does not match")
	case step.Reason == status.CreateOutcomeUnknown:
		h.never(h.traits.GetFoundBy() != byNothing || !h.blind, "it is parked, though the outcome can be known")
	case step.Reason == status.AlreadyExists:
		h.never(th == nil || h.knowable(th), "it takes its own thing for a stranger's")
	case step.Reason == status.Missing:
		h.never(th != nil || h.find(managedThing) != nil, "it is parked as missing, and its thing exists")
	case step.Reason == status.NotConverging:
		// What took the place of a new thing before it was seen passes for that thing.
		h.never(th == nil || th.ours && !h.swapped, "it blames the target for a difference that an older spec made")
	case step.Reason == status.ReconcileError:
		h.never(th == nil || th.shape == h.wanted.shape, "it is halted with nothing in its way")
	case step.Reason == status.AwaitingApproval:
		h.never(th == nil || h.consents || th.shape == h.wanted.shape && !m.GetDeleting(), "it is held with nothing to destroy")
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
