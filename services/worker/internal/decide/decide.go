// Package decide picks the next step that moves a resource toward its spec.
//
// It does no I/O and reads no clock, so whoever holds the same inputs reaches the
// same answer.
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

// Action is a sort of step.
type Action string

// The actions.
const (
	// Observe is needed before anything more can be said.
	Observe Action = "observe"
	// Bind makes a thing that exists the resource's own.
	Bind   Action = "bind"
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
	// Release lets go of the bound thing, so that another can take its place.
	Release Action = "release"
	// Forget ends a delete: the record can go.
	Forget Action = "forget"
	// Rest means that nothing is left that may be changed.
	Rest Action = "rest"
	// Wait is for the outside world, which is to be looked at again soon.
	Wait Action = "wait"
	// Halt is until something else changes: the spec, a dependency or the thing.
	Halt Action = "halt"
	// Fail is a problem that may pass by itself.
	Fail Action = "fail"
)

// Step is the one thing to do now.
type Step struct {
	Action Action
	// Origin says, for Bind, how the thing comes to be the resource's own.
	Origin workerv1.Origin
	// LeftBehind says, for Forget and Release, that the thing stays.
	LeftBehind bool
	// Replace says, for Delete, that a create is to follow.
	Replace bool
	// Reason is Synced's, for Halt. Message says why, for Halt, Wait and Fail.
	Reason  string
	Message string
}

// Next returns the step to take. Got is nil until the thing has been observed; a
// failed observation must never be passed as absence. Now must be no later than
// the start of that observation, and m's ledger must have no call outstanding.
func Next(m *workerv1.Managed, got *providerv1.Observation, now time.Time) Step {
	step := unfrozen(m, got, now)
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

func unfrozen(m *workerv1.Managed, got *providerv1.Observation, now time.Time) Step {
	l := m.GetLedger()
	switch {
	case m.GetDeleting() && !m.GetCancelling() && (m.GetOrphan() || !hasThing(l)):
		return forget(l, now, hasThing(l))
	case m.GetProblem() != "":
		return Step{Action: Fail, Message: m.GetProblem()}
	case got != nil && !SameTarget(l, got):
		// This goes before any wait, so that one rebind covers a resource and what it waits for.
		return TargetChanged(m, got)
	case m.GetWaiting() != "" && (got != nil || !m.GetObservable()):
		return Waiting(m, now)
	case got == nil:
		return Step{Action: Observe}
	case !got.GetExists():
		return unlessRefused(got, absent(m, got, now))
	}
	switch origin := Whose(m, got); {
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
		return unlessRefused(got, own(m, got))
	}
}

// unlessRefused stops a step toward a spec that the provider knows to be of no use.
// Above all, nothing is deleted for a replacement that could not be created.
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

// bound reports whether the ledger holds the thing as it was observed.
func bound(m *workerv1.Managed, got *providerv1.Observation) bool {
	l := m.GetLedger()
	return l.GetTarget() != "" && l.GetIdentity() == Identity(m, got) && l.GetIncarnation() == got.GetIncarnation() &&
		slices.Equal(l.GetParts(), Parts(m, got)) && l.GetLocation() == Location(m)
}

// forget keeps the record, and with it the identity and the dependencies, for as
// long as a call that was never answered may still land.
func forget(l *workerv1.Ledger, now time.Time, leftBehind bool) Step {
	if Before(now, l.GetHoldUntil()) {
		return Step{Action: Wait, Message: "a call to the provider was never answered, and may land until " + l.GetHoldUntil().AsTime().Format(time.RFC3339)}
	}
	return Step{Action: Forget, LeftBehind: leftBehind}
}

func absent(m *workerv1.Managed, got *providerv1.Observation, now time.Time) Step {
	l, foundBy := m.GetLedger(), m.GetRoute().GetTraits().GetFoundBy()
	lost, doubtUntil := l.GetCreateUnresolved() && foundBy == providerv1.FoundBy_FOUND_BY_NOTHING, l.GetDoubtAbsenceUntil()
	if lost {
		doubtUntil = l.GetCreateVisibleTime()
	}
	switch {
	case lost && got.GetRefusal() != "" && l.GetIdentity() != "" && l.GetIdentity() == got.GetIdentity():
		// The look has failed, and the next may work.
		return Step{Action: Fail, Message: got.GetRefusal()}
	case lost && (!got.GetWouldBeFound() || l.GetIdentity() != got.GetIdentity()):
		return createOutcomeUnknown(m, got)
	case Before(now, doubtUntil):
		return Step{Action: Wait, Message: "waiting for the new thing to show"}
	case m.GetDeleting():
		return forget(l, now, false)
	case m.GetPolicy().GetNoCreate():
		return mayNotCreate(m)
	case l.GetRestored() && l.GetOrigin() != none:
		return missingSinceBackup(m)
	case staysMissing(m, got):
		return missing(m)
	case l.GetRestored() && m.GetExternalName() == "":
		// Nothing would stop a second thing with a generated id.
		return createdSinceBackup(m, got)
	case moved(m) && l.GetCreateUnresolved():
		return Step{Action: Wait, Message: "a create was never answered, and may yet land where the thing was to be"}
	case moved(m):
		return Step{Action: Release}
	case l.GetOrigin() == none && m.GetExternalName() != "" && foundBy != providerv1.FoundBy_FOUND_BY_NAME:
		// A new thing would get another id than the one that the user asked for.
		return missing(m)
	default:
		return Step{Action: Create}
	}
}

// staysMissing reports whether an external resource that has vanished must not be created again.
func staysMissing(m *workerv1.Managed, got *providerv1.Observation) bool {
	l := m.GetLedger()
	if l.GetOrigin() == none || l.GetReplacing() {
		return false
	}
	if asked := m.GetPolicy().GetIfMissing(); asked != workerv1.IfMissing_IF_MISSING_UNSPECIFIED {
		return asked == workerv1.IfMissing_IF_MISSING_HOLD
	}
	return l.GetOrigin() == adopted || m.GetRoute().GetTraits().GetHoldsData() && !got.GetMayRecreate()
}

func restOnceSettled(got *providerv1.Observation) Step {
	if a := got.GetAvailability(); a == providerv1.Availability_AVAILABILITY_CREATING || a == providerv1.Availability_AVAILABILITY_DELETING {
		return Step{Action: Wait}
	}
	return Step{Action: Rest}
}

// own decides about a thing that exists and is bound to the resource.
func own(m *workerv1.Managed, got *providerv1.Observation) Step {
	differences := Differences(m, got)
	immutable := slices.IndexFunc(differences, (*providerv1.Difference).GetRequiresReplace)
	switch availability := got.GetAvailability(); {
	case availability == providerv1.Availability_AVAILABILITY_DELETING:
		return Step{Action: Wait}
	case m.GetCancelling():
		return Step{Action: Wait, Message: "the delete is cancelled, but one that was sent may yet be carried out"}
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

// replace decides about a difference that only a new thing could close.
func replace(m *workerv1.Managed, got *providerv1.Observation, d *providerv1.Difference) Step {
	sameName := !moved(m) && m.GetRoute().GetTraits().GetFoundBy() == providerv1.FoundBy_FOUND_BY_NAME
	switch {
	case !m.GetPolicy().GetReplace():
		return cannotReplace(d, "change the spec back, or set spec.replacePolicy to Replace")
	case bytes.Equal(m.GetLedger().GetBornWith(), Unmendable(m, got)):
		return halt(status.NotConverging, "%s; the thing was created with this difference, so a replacement would have it too", Describe(d))
	case m.GetPolicy().GetNoCreate():
		return cannotReplace(d, "a replacement needs Create in spec.managementPolicies")
	case m.GetOrphan() && m.GetLedger().GetRestored() && !m.GetReplaceData():
		// This replacement deletes nothing, so no Mark would hold it.
		return cannotReplace(d, "the store was restored, so the spec may be older than the thing; apply the current spec, or to replace the thing, apply with --delete-data")
	case m.GetOrphan() && sameName:
		return cannotReplace(d, "its policies keep the thing, whose name a replacement would need")
	case m.GetOrphan() && m.GetRoute().GetTraits().GetCreateMayOverwrite():
		return cannotReplace(d, "its policies keep the thing, which a replacement might overwrite")
	case m.GetOrphan():
		return Step{Action: Release, LeftBehind: true}
	default:
		return Step{Action: Delete, Replace: true}
	}
}

// Identity names the observed thing within its target, or is "" for one that has
// no id yet.
func Identity(m *workerv1.Managed, got *providerv1.Observation) string {
	return cmp.Or(got.GetIdentity(), ExternalName(m, got))
}

// Parts returns the parts of the observed thing that the resource is to hold. They
// stay as they are on the way out, when the spec may be incomplete or meant for another place.
func Parts(m *workerv1.Managed, got *providerv1.Observation) []string {
	// Until a thing with a generated id is bound as it was observed, it may yet prove to be another's.
	l := m.GetLedger()
	unproven := m.GetRoute().GetTraits().GetFoundBy() != providerv1.FoundBy_FOUND_BY_NAME && l.GetIdentity() != Identity(m, got)
	if hasThing(l) && !unproven && (m.GetDeleting() || m.GetPartial() || moved(m)) {
		return l.GetParts()
	}
	return got.GetParts()
}

// ExternalName returns the name or id of the observed thing.
func ExternalName(m *workerv1.Managed, got *providerv1.Observation) string {
	if namesake(m, got) {
		return got.GetExternalName()
	}
	return cmp.Or(m.GetExternalName(), got.GetExternalName())
}

// SameTarget reports whether an observation counts for a ledger.
func SameTarget(l *workerv1.Ledger, got *providerv1.Observation) bool {
	return l.GetTarget() == "" || l.GetTarget() == got.GetTarget()
}

// Before reports whether there is a limit, and now is before it.
func Before(now time.Time, limit *timestamppb.Timestamp) bool {
	return limit != nil && now.Before(limit.AsTime())
}
