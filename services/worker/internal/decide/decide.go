// Package decide picks the next step that moves a resource toward its spec.
//
// It does no I/O and reads no clock, so a pass, a plan and a drift check that have the same inputs reach the same
// answer.
package decide

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/failpoint"
	"github.com/setpoint/setpoint/internal/resource/status"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// Action is the type of a step.
type Action string

// The actions.
const (
	// Observe reads the external resource, which is needed before anything else can be decided.
	Observe Action = "observe"
	// Bind records that the resource owns an existing external resource.
	Bind   Action = "bind"
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
	// Release unbinds the external resource, so that another can take its place.
	Release Action = "release"
	// Forget completes a delete, so that the record can be removed.
	Forget Action = "forget"
	// Rest means that the resource has converged: nothing is left that Setpoint is allowed to change.
	Rest Action = "rest"
	// Wait means that the external resource is still changing, and should be observed again soon.
	Wait Action = "wait"
	// Halt stops until the spec, a dependency or the external resource changes.
	Halt Action = "halt"
	// Fail reports a problem that may be temporary, so the pass is retried.
	Fail Action = "fail"
)

// Step is the one action to take now.
type Step struct {
	Action Action
	// Origin says, for Bind, how the resource came to own the external resource.
	Origin workerv1.Origin
	// LeftBehind is true, for Forget and Release, if the external resource stays in place.
	LeftBehind bool
	// Replace is true, for Delete, if a create is to follow.
	Replace bool
	// Reason is the reason of the condition Synced, for Halt. Message explains a Halt, a Wait or a Fail.
	Reason  string
	Message string
}

// Next returns the step to take for the managed resource m. Got is the provider's observation of its external
// resource, or nil if there is none yet; a failed observation must never be passed as absence. Now must be no later
// than the start of that observation, and m's ledger must have no call outstanding.
func Next(m *workerv1.Managed, got *providerv1.Observation, now time.Time) Step {
	step := nextIgnoringFreeze(m, got, now)
	switch {
	case m.GetFrozen() == "":
		return step
	case step.Replace, step.Action == Release && step.LeftBehind:
		return frozen(m, "replacement")
	case step.Action == Create, step.Action == Update, step.Action == Delete:
		return frozen(m, string(step.Action))
	default:
		return step
	}
}

// nextIgnoringFreeze returns the step to take if no freeze is in force.
func nextIgnoringFreeze(m *workerv1.Managed, got *providerv1.Observation, now time.Time) Step {
	l := m.GetLedger()
	switch {
	case m.GetDeleting() && !m.GetCancelling() && (m.GetOrphan() || !hasExternal(l)):
		return forget(l, now, hasExternal(l))
	case m.GetProblem() != "":
		return Step{Action: Fail, Message: m.GetProblem()}
	case got != nil && !SameTarget(l, got):
		// This is checked before any wait, so that one rebind covers both a resource and the resources that it waits
		// for.
		return TargetChanged(m, got)
	case m.GetWaiting() != "" && (got != nil || !m.GetObservable()):
		return Waiting(m, now)
	case got == nil:
		return Step{Action: Observe}
	case !got.GetExists():
		return unlessRefused(got, whenAbsent(m, got, now))
	}
	switch origin := Ownership(m, got); {
	case origin == watched:
		return restOnceSettled(got)
	case failpoint.Planted(failpoint.DeleteByName) && origin == none && m.GetDeleting():
		return Step{Action: Delete}
	case origin == none && m.GetDeleting():
		return forget(l, now, false)
	case origin == none:
		return alreadyExists(m, ExternalName(m, got))
	case origin != l.GetOrigin() || !bound(m, got):
		return Step{Action: Bind, Origin: origin}
	default:
		return unlessRefused(got, whenOwned(m, got))
	}
}

// unlessRefused replaces a step toward a spec that the provider has refused with a failure. Most importantly,
// nothing is deleted for a replacement that could not be created.
func unlessRefused(got *providerv1.Observation, step Step) Step {
	toward := step.Action == Create || step.Action == Update || step.Replace || step.Action == Release && step.LeftBehind
	switch {
	case !toward || got.GetRefusal() == "":
		return step
	case got.GetNameIsTaken():
		return halt(status.AlreadyExists, "%s", got.GetRefusal())
	default:
		return Step{Action: Fail, Message: got.GetRefusal()}
	}
}

// bound reports whether the ledger is bound to the external resource exactly as it was observed.
func bound(m *workerv1.Managed, got *providerv1.Observation) bool {
	l := m.GetLedger()
	return l.GetTarget() != "" && l.GetIdentity() == Identity(m, got) && l.GetIncarnation() == got.GetIncarnation() &&
		slices.Equal(l.GetParts(), Parts(m, got)) && l.GetLocation() == Location(m)
}

// forget completes a delete. While an unanswered call may still take effect, it waits instead, so that the record
// keeps its binding and its dependencies.
func forget(l *workerv1.Ledger, now time.Time, leftBehind bool) Step {
	if Before(now, l.GetHoldUntil()) {
		until := l.GetHoldUntil().AsTime().Format(time.RFC3339)
		return Step{Action: Wait, Message: "a call to the provider was never answered, and may take effect until " + until}
	}
	return Step{Action: Forget, LeftBehind: leftBehind}
}

// whenAbsent decides about an external resource that was observed not to exist.
func whenAbsent(m *workerv1.Managed, got *providerv1.Observation, now time.Time) Step {
	l := m.GetLedger()
	foundBy := m.GetRoute().GetTraits().GetFoundBy()
	// A create is lost if it was never answered, and only its answer had the id by which to find the result.
	lost := l.GetCreateUnresolved() && foundBy == providerv1.FoundBy_FOUND_BY_NOTHING
	doubtUntil := l.GetDoubtAbsenceUntil()
	if lost {
		doubtUntil = l.GetCreateVisibleTime()
	}
	switch {
	case lost && got.GetRefusal() != "" && l.GetIdentity() != "" && l.GetIdentity() == got.GetIdentity():
		// The search for the lost create's result failed, and the next one may succeed.
		return Step{Action: Fail, Message: got.GetRefusal()}
	case lost && (!got.GetWouldBeFound() || l.GetIdentity() != got.GetIdentity()):
		return createOutcomeUnknown(m, got)
	case Before(now, doubtUntil):
		return Step{Action: Wait, Message: "waiting for the new external resource to become visible"}
	case m.GetDeleting():
		return forget(l, now, false)
	case m.GetPolicy().GetNoCreate():
		return mayNotCreate(m, got)
	case l.GetRestored() && l.GetOrigin() != none:
		return missingSinceBackup(m)
	case staysMissing(m, got):
		return missing(m)
	case l.GetRestored() && m.GetExternalName() == "":
		// If the target chooses the id, nothing would prevent a duplicate.
		return createdSinceBackup(m, got)
	case moved(m) && l.GetCreateUnresolved():
		return Step{Action: Wait, Message: "an earlier create was never answered and may still complete at the old location"}
	case moved(m):
		return Step{Action: Release}
	case l.GetOrigin() == none && m.GetExternalName() != "" && foundBy != providerv1.FoundBy_FOUND_BY_NAME:
		// A new external resource would get a different id than the one that the user asked for.
		return missing(m)
	default:
		return Step{Action: Create}
	}
}

// staysMissing reports whether an external resource that has vanished must not be created again.
func staysMissing(m *workerv1.Managed, got *providerv1.Observation) bool {
	l := m.GetLedger()
	// An imported one that has never been found may be in another account than the ProviderConfig leads to.
	if l.GetOrigin() == none || l.GetReplacing() {
		return l.GetImported() && !l.GetReplacing()
	}
	if asked := m.GetPolicy().GetIfMissing(); asked != workerv1.IfMissing_IF_MISSING_UNSPECIFIED {
		return asked == workerv1.IfMissing_IF_MISSING_HOLD
	}
	return l.GetOrigin() == adopted || m.GetRoute().GetTraits().GetHoldsData() && !got.GetMayRecreate()
}

func restOnceSettled(got *providerv1.Observation) Step {
	switch got.GetAvailability() {
	case providerv1.Availability_AVAILABILITY_CREATING, providerv1.Availability_AVAILABILITY_DELETING:
		return Step{Action: Wait}
	default:
		return Step{Action: Rest}
	}
}

// whenOwned decides about an external resource that exists and is bound to the resource.
func whenOwned(m *workerv1.Managed, got *providerv1.Observation) Step {
	differences := Differences(m, got)
	immutable := slices.IndexFunc(differences, (*providerv1.Difference).GetRequiresReplace)
	switch availability := got.GetAvailability(); {
	case availability == providerv1.Availability_AVAILABILITY_DELETING:
		return Step{Action: Wait}
	case m.GetCancelling():
		return Step{Action: Wait, Message: "the delete is cancelled, but one that was sent may still be carried out"}
	case m.GetDeleting():
		return Step{Action: Delete}
	case availability == providerv1.Availability_AVAILABILITY_CREATING:
		return Step{Action: Wait}
	case m.GetPolicy().GetNoUpdate():
		return Step{Action: Rest}
	case immutable >= 0 && !got.GetNameIsTaken():
		return replace(m, got, differences[immutable])
	case len(differences) > 0 || len(Unwritten(m))+len(got.GetUnverified()) > 0 || got.GetRefusal() != "":
		return Step{Action: Update}
	default:
		return Step{Action: Rest}
	}
}

// replace decides about a difference that only a replacement could remove.
func replace(m *workerv1.Managed, got *providerv1.Observation, d *providerv1.Difference) Step {
	sameName := !moved(m) && m.GetRoute().GetTraits().GetFoundBy() == providerv1.FoundBy_FOUND_BY_NAME
	switch {
	case !m.GetPolicy().GetReplace():
		return cannotReplace(d, "change the spec back, or set spec.replacePolicy to Replace")
	case bytes.Equal(m.GetLedger().GetBornWith(), ReplacementDigest(m, got)):
		return halt(status.NotConverging,
			"%s; the external resource was created with this difference, so a replacement would have it too", Describe(d))
	case m.GetPolicy().GetNoCreate():
		return cannotReplace(d, "a replacement needs Create in spec.managementPolicies")
	case m.GetOrphan() && m.GetLedger().GetRestored() && !m.GetReplaceData():
		// This replacement deletes nothing, so the Mark would not hold it for approval.
		return cannotReplace(d, "the store was restored, so the spec may be older than the external resource; "+
			"apply the current spec, or to replace the external resource, apply with --delete-data")
	case m.GetOrphan() && sameName:
		return cannotReplace(d, "its policies keep the external resource, whose name a replacement would need")
	case m.GetOrphan() && m.GetRoute().GetTraits().GetCreateMayOverwrite():
		return cannotReplace(d, "its policies keep the external resource, which a replacement might overwrite")
	case m.GetOrphan():
		return Step{Action: Release, LeftBehind: true}
	default:
		return Step{Action: Delete, Replace: true}
	}
}

// Identity identifies the observed external resource within its target. It is "" if the external resource has no id
// yet.
func Identity(m *workerv1.Managed, got *providerv1.Observation) string {
	return cmp.Or(got.GetIdentity(), ExternalName(m, got))
}

// Parts returns the parts of the observed external resource that the resource should be bound to. The bound parts
// are kept while the resource is being deleted, or while its spec is incomplete or names another location.
func Parts(m *workerv1.Managed, got *providerv1.Observation) []string {
	// An external resource with a generated id may turn out to belong to another resource, until it is bound as it
	// was observed.
	l := m.GetLedger()
	unproven := m.GetRoute().GetTraits().GetFoundBy() != providerv1.FoundBy_FOUND_BY_NAME &&
		l.GetIdentity() != Identity(m, got)
	if hasExternal(l) && !unproven && (m.GetDeleting() || m.GetPartial() || moved(m)) {
		return l.GetParts()
	}
	return got.GetParts()
}

// ExternalName returns the name or id of the observed external resource.
func ExternalName(m *workerv1.Managed, got *providerv1.Observation) string {
	if namesake(m, got) {
		return got.GetExternalName()
	}
	return cmp.Or(m.GetExternalName(), got.GetExternalName())
}

// SameTarget reports whether an observation is from the ledger's target, or the ledger has no target yet.
func SameTarget(l *workerv1.Ledger, got *providerv1.Observation) bool {
	return l.GetTarget() == "" || l.GetTarget() == got.GetTarget()
}

// Before reports whether limit is set and now is before it.
func Before(now time.Time, limit *timestamppb.Timestamp) bool {
	return limit != nil && now.Before(limit.AsTime())
}
