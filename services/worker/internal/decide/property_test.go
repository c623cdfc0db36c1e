package decide_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/testkit/proptest"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
)

func oneOf[T any](t *rapid.T, label string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, label)
}

func either(t *rapid.T, label string) bool { return rapid.Bool().Draw(t, label) }

// sometimes is true one time in four. It uses booleans, because rapid's numbers are biased toward small values.
func sometimes(t *rapid.T, label string) bool { return either(t, label) && either(t, label+", really") }

// seldom is for facts that would otherwise decide most cases on their own.
func seldom(t *rapid.T, label string) bool {
	return sometimes(t, label) && either(t, label)
}

func textIf(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}

func anyPolicy(t *rapid.T) (policy *workerv1.Policy, orphan bool) {
	policy = &workerv1.Policy{
		NoCreate: seldom(t, "no create"), NoUpdate: seldom(t, "no update"), Replace: either(t, "replace"),
		IfMissing: oneOf(t, "if missing", workerv1.IfMissing_IF_MISSING_UNSPECIFIED,
			workerv1.IfMissing_IF_MISSING_RECREATE, workerv1.IfMissing_IF_MISSING_HOLD),
	}
	if seldom(t, "observe only") {
		policy.NoCreate = true
		policy.NoUpdate = true
		policy.ObserveOnly = true
	}
	return policy, policy.GetObserveOnly() || sometimes(t, "orphan")
}

// anyState draws any state, whether or not some history could lead to it.
func anyState(t *rapid.T) (*workerv1.Managed, *providerv1.Observation) {
	limit := func(label string) *timestamppb.Timestamp {
		return oneOf(t, label, nil, nil, timestamppb.New(now), timestamppb.New(now.Add(time.Second)))
	}
	l := &workerv1.Ledger{
		Target: textIf(!seldom(t, "unbound"), "server"), Identity: "app", Incarnation: oneOf(t, "bound incarnation", "1", ""),
		Origin: oneOf(t, "origin", created, adopted, workerv1.Origin_ORIGIN_UNSPECIFIED), Location: `{"zone":"a"}`,
		CreateUnresolved: seldom(t, "unresolved"), Replacing: seldom(t, "replacing"),
		HoldUntil: limit("hold"), DoubtAbsenceUntil: limit("doubt"),
	}
	m := &workerv1.Managed{
		Uid: "uid", ExternalName: textIf(!seldom(t, "nameless"), "app"), Ledger: l,
		Location: oneOf(t, "location", `{"zone":"a"}`, `{"zone":"a"}`, `{"zone":"b"}`),
		Route: &workerv1.Route{Traits: &providerv1.Traits{
			FoundBy: oneOf(t, "found by", byName, byKey, byNothing), HoldsData: either(t, "holds data"),
			StampsAtomically: either(t, "stamps"),
		}},
		Adopt: seldom(t, "adopt"), Deleting: either(t, "deleting"), Observable: either(t, "observable"),
		Frozen: textIf(seldom(t, "frozen"), "a freeze"), Waiting: textIf(seldom(t, "waiting"), "a role"),
		Problem: textIf(seldom(t, "broken"), "a problem"),
	}
	m.Cancelling = m.GetDeleting() && seldom(t, "cancelling")
	m.Policy, m.Orphan = anyPolicy(t)
	if seldom(t, "unobserved") {
		return m, nil
	}
	got := &providerv1.Observation{Target: "server" + textIf(seldom(t, "elsewhere"), "2"), Exists: either(t, "exists")}
	if got.GetExists() {
		got.Stamp = oneOf(t, "stamp", "uid", "", "other")
		got.Incarnation = oneOf(t, "incarnation", l.GetIncarnation(), "2")
		got.Differences = oneOf(t, "differences", []*providerv1.Difference{{Path: "size"}},
			[]*providerv1.Difference{{Path: "shape", RequiresReplace: true}}, nil)
		if seldom(t, "unsettled") {
			got.Availability = oneOf(t, "availability", providerv1.Availability_AVAILABILITY_CREATING,
				providerv1.Availability_AVAILABILITY_DELETING)
		}
	}
	return m, got
}

func TestPropertyNoStateLeadsToAForbiddenStep(t *testing.T) {
	taken := map[decide.Action]int{}
	proptest.Check(t, 10_000, func(t *rapid.T) {
		m, got := anyState(t)
		before := proto.CloneOf(m)
		step := decide.Next(m, got, now)
		taken[step.Action]++
		never := func(broken bool, what string) {
			if broken {
				t.Fatalf("%+v %s\nresource: %v\nobserved: %v", step, what, m, got)
			}
		}
		never(!proto.Equal(m, before) || decide.Next(m, got, now) != step, "is not a pure function of its inputs")

		l := m.GetLedger()
		policy := m.GetPolicy()
		traits := m.GetRoute().GetTraits()
		creates := step.Action == decide.Create
		updates := step.Action == decide.Update
		deletes := step.Action == decide.Delete
		if creates || updates || deletes {
			never(m.GetFrozen() != "", "writes during a freeze")
			never(m.GetWaiting() != "" || m.GetProblem() != "", "writes from an incomplete spec")
			never(got == nil || got.GetExists() == creates, "writes without an observation that calls for it")
			never(l.GetTarget() != "" && l.GetTarget() != got.GetTarget(), "writes to another target")
			never(m.GetDeleting() && !deletes || m.GetCancelling(), "writes during a delete")
		}
		never(creates && policy.GetNoCreate() || updates && policy.GetNoUpdate() ||
			deletes && m.GetOrphan(), "is against the policies")
		if updates || deletes {
			never(l.GetTarget() == "" || l.GetOrigin() == workerv1.Origin_ORIGIN_UNSPECIFIED ||
				l.GetIncarnation() != got.GetIncarnation(), "touches an external resource that is not bound")
			stamped := got.GetStamp() == "other" || got.GetStamp() == "" &&
				traits.GetStampsAtomically() && traits.GetFoundBy() == byName
			never(stamped && l.GetOrigin() == created && l.GetIncarnation() == "", "touches a namesake")
		}
		if deletes {
			unasked := atTheMark(m, got, step, false) == step
			never((traits.GetHoldsData() || l.GetOrigin() == adopted) && unasked, "destroys protected data")
			never(!m.GetDeleting() && (!policy.GetReplace() || policy.GetNoCreate() || policy.GetNoUpdate()),
				"deletes what no one asked to delete or replace")
		}
		if creates {
			never(l.GetCreateUnresolved() && traits.GetFoundBy() == byNothing, "repeats a create that may have worked")
			never(decide.Before(now, l.GetDoubtAbsenceUntil()), "believes an absence too early")
		}
		if step.Action == decide.Bind && step.Origin == adopted {
			never(!m.GetAdopt() && l.GetOrigin() != adopted && !l.GetCreateUnresolved(), "adopts unasked")
		}
		if step.Action == decide.Forget {
			never(!m.GetDeleting() || decide.Before(now, l.GetHoldUntil()), "drops a record that is still needed")
			never(!m.GetOrphan() && l.GetOrigin() == created && (got == nil || got.GetStamp() == "uid"),
				"leaks an external resource")
		}
		never(step.Action == decide.Halt && (step.Reason == "" || step.Message == ""), "halts without a reason")
	})
	for _, action := range []decide.Action{
		decide.Bind, decide.Create, decide.Update, decide.Delete, decide.Release, decide.Forget,
	} {
		if taken[action] == 0 {
			t.Errorf("no state led to %s, so nothing was checked about it", action)
		}
	}
}
