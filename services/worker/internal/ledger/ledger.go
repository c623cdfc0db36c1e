// Package ledger maintains the record of a resource's external resource: which calls have been sent, which were
// answered, and which may still take effect.
//
// Its functions modify the ledger that they are given. They do no I/O and read no clock.
package ledger

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/status"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
)

const (
	defaultTimeout = 30 * time.Second
	digestBytes    = 16
)

// Timeout returns how long a mutation of a kind may take.
func Timeout(traits *providerv1.Traits) time.Duration {
	return cmp.Or(max(0, traits.GetTimeout().AsDuration()), defaultTimeout)
}

// Settled returns the time after which an unanswered call can no longer take effect.
func Settled(call *workerv1.Call, traits *providerv1.Traits) time.Time {
	return call.GetDeadline().AsTime().Add(traits.GetGrace().AsDuration())
}

// Bind records that the resource owns an observed external resource.
func Bind(l *workerv1.Ledger, m *workerv1.Managed, got *providerv1.Observation, origin workerv1.Origin, now time.Time) {
	switch {
	case l.GetCreateUnresolved() && origin == workerv1.Origin_ORIGIN_CREATED:
		l.CreateSucceededTime = timestamppb.New(now)
		// If only one call was unanswered, this is its result, and nothing else can still take effect.
		if l.GetUnansweredCalls() == 1 {
			l.HoldUntil = nil
			l.UnansweredCalls = 0
		}
	case TakesOver(m, got, origin):
		l.InputVersions = nil
		if l.GetImported() {
			l.InputVersions = maps.Clone(m.GetInputVersions())
		}
		l.Deleted = false
		l.Replacing = false
		l.UnseenGeneration = 0
		l.BornWith = nil
	}
	l.Parts = decide.Parts(m, got)
	l.Location = decide.Location(m)
	l.Watched = ""
	l.FormerTarget = ""
	l.Target = got.GetTarget()
	l.Identity = decide.Identity(m, got)
	l.ExternalName = decide.ExternalName(m, got)
	l.Incarnation = got.GetIncarnation()
	l.Origin = origin
	l.Established = true
	l.CreateUnresolved = false
	l.Imported = false
}

// Release unbinds the external resource. The resource stays bound to its target.
func Release(l *workerv1.Ledger, traits *providerv1.Traits) {
	if traits.GetFoundBy() != providerv1.FoundBy_FOUND_BY_NAME {
		l.ExternalName = ""
	}
	l.Origin = workerv1.Origin_ORIGIN_UNSPECIFIED
	l.Identity = ""
	l.Parts = nil
	l.Location = ""
	l.Incarnation = ""
	l.IdempotencyKey = ""
	l.DoubtAbsenceUntil = nil
	l.Deleted = false
	l.Replacing = false
	l.Restored = false
}

// TakesOver reports whether binding an external resource adopts one that none of this resource's calls can have
// created, so that none of its secrets are known.
func TakesOver(m *workerv1.Managed, got *providerv1.Observation, origin workerv1.Origin) bool {
	l := m.GetLedger()
	same := l.GetTarget() != "" && (l.GetIncarnation() == "" || l.GetIncarnation() == got.GetIncarnation())
	known := l.GetOrigin() == origin && (same || got.GetStamp() == m.GetUid() || decide.CarriedOver(m, got))
	return origin == workerv1.Origin_ORIGIN_ADOPTED && !known && !l.GetCreateUnresolved()
}

// Begin records a call that is about to be sent. For a create, it reserves the external resource's identity. The id
// must be new. It identifies the call, and becomes the idempotency key of a first create attempt.
func Begin(
	l *workerv1.Ledger, m *workerv1.Managed, got *providerv1.Observation, verb workerv1.Verb, id string, now time.Time,
) {
	traits := m.GetRoute().GetTraits()
	l.Call = &workerv1.Call{
		Verb: verb, OperationId: id, Deadline: timestamppb.New(now.Add(Timeout(traits))),
		Generation: m.GetGeneration(), InputVersions: m.GetInputVersions(),
	}
	// An update does not show that a replacement is still wanted, so it does not clear Restored.
	l.Restored = l.GetRestored() && verb == workerv1.Verb_VERB_UPDATE
	if verb == workerv1.Verb_VERB_UPDATE {
		l.Call.InputVersions = updatedInputs(l, m)
	}
	if verb == workerv1.Verb_VERB_DELETE {
		l.Call.FollowsUnresolved = l.GetDeleteUnresolved()
		l.DeleteUnresolved = true
		l.Replacing = !m.GetDeleting()
	}
	if verb != workerv1.Verb_VERB_CREATE {
		return
	}
	if l.GetIdempotencyKey() == "" || l.GetOrigin() != workerv1.Origin_ORIGIN_UNSPECIFIED {
		l.IdempotencyKey = id
		l.CreatePendingTime = timestamppb.New(now)
		l.CreateSucceededTime = nil
		l.CreateFailedTime = nil
	}
	// If an earlier attempt is the one that takes effect, the external resource has that attempt's secrets.
	l.Call.FollowsUnresolved = l.GetCreateUnresolved()
	if !l.GetCreateUnresolved() {
		l.InputVersions = m.GetInputVersions()
	}
	l.Target = got.GetTarget()
	l.Identity = ""
	l.ExternalName = ""
	l.Parts = got.GetParts()
	l.Location = decide.Location(m)
	if traits.GetFoundBy() == providerv1.FoundBy_FOUND_BY_NAME {
		l.Identity = decide.Identity(m, got)
		l.ExternalName = m.GetExternalName()
	} else if traits.GetCreateMayOverwrite() {
		// The id has not been chosen yet, but no other resource may create anything under the name that the spec
		// gives.
		l.Identity = got.GetIdentity()
	}
	// The external resource may also come from an earlier attempt, and so from an earlier spec.
	if l.GetCreateUnresolved() && l.GetUnseenGeneration() != m.GetGeneration() {
		l.UnseenGeneration = 0
	} else {
		l.UnseenGeneration = m.GetGeneration()
	}
	l.Deleted = false
	l.Replacing = false
	l.BornWith = nil
	l.Watched = ""
	l.Loss = ""
	l.Origin = workerv1.Origin_ORIGIN_UNSPECIFIED
	l.Incarnation = ""
	l.CreateUnresolved = true
	l.Imported = false
}

// updatedInputs returns the input versions after an update. An update does not write ignored secrets.
func updatedInputs(l *workerv1.Ledger, m *workerv1.Managed) map[string]string {
	versions := map[string]string{}
	ignored := decide.Ignored(m)
	for path, version := range m.GetInputVersions() {
		if !ignored.Covers(path) {
			versions[path] = version
		}
	}
	for path, version := range l.GetInputVersions() {
		if ignored.Covers(path) {
			versions[path] = version
		}
	}
	return versions
}

// Done records that the outstanding call has succeeded.
func Done(l *workerv1.Ledger, traits *providerv1.Traits, done *providerv1.Done, now time.Time) {
	call := l.GetCall()
	l.Call = nil
	if call.GetVerb() == workerv1.Verb_VERB_DELETE {
		l.DoubtAbsenceUntil = nil
		l.DeleteUnresolved = false
		l.Deleted = true
		return
	}
	l.InputVersions = call.GetInputVersions()
	if call.GetVerb() == workerv1.Verb_VERB_UPDATE {
		Updated(l, done)
		if traits.GetFoundBy() != providerv1.FoundBy_FOUND_BY_NAME {
			l.ExternalName = cmp.Or(done.GetExternalName(), l.GetExternalName())
		}
		return
	}
	l.ExternalName = cmp.Or(l.GetExternalName(), done.GetExternalName())
	l.Identity = cmp.Or(l.GetIdentity(), l.GetExternalName())
	l.Incarnation = done.GetIncarnation()
	l.Origin = workerv1.Origin_ORIGIN_CREATED
	l.Established = true
	l.CreateUnresolved = false
	l.CreateSucceededTime = timestamppb.New(now)
	l.DoubtAbsenceUntil = nil
	l.UnseenGeneration = call.GetGeneration()
	if grace := traits.GetGrace().AsDuration(); grace > 0 {
		l.DoubtAbsenceUntil = timestamppb.New(now.Add(grace))
	}
}

// Updated records the effect of an update, even if it then failed. An update may have produced a new incarnation.
func Updated(l *workerv1.Ledger, done *providerv1.Done) {
	l.Incarnation = cmp.Or(done.GetIncarnation(), l.GetIncarnation())
}

// PartlyCreated records that the outstanding create made its external resource and then failed, possibly before it
// had written the secrets.
func PartlyCreated(l *workerv1.Ledger, traits *providerv1.Traits, partial *providerv1.Done, now time.Time) {
	call := l.GetCall()
	Done(l, traits, partial, now)
	l.InputVersions = nil
	doubtInputs(l, call)
}

// Refused records that the outstanding call was refused or never sent.
func Refused(l *workerv1.Ledger, now time.Time) {
	call := l.GetCall()
	l.Call = nil
	if call.GetVerb() == workerv1.Verb_VERB_DELETE && !call.GetFollowsUnresolved() {
		l.DeleteUnresolved = false
		l.Replacing = l.GetReplacing() && l.GetDeleted()
	}
	if call.GetVerb() != workerv1.Verb_VERB_CREATE {
		return
	}
	if l.GetCreateFailedTime() == nil {
		l.CreateFailedTime = timestamppb.New(now)
	}
	if !call.GetFollowsUnresolved() {
		releaseReservation(l)
	}
}

// releaseReservation drops the identity that was reserved for a create which had no effect.
func releaseReservation(l *workerv1.Ledger) {
	l.CreateUnresolved = false
	if !l.GetEstablished() {
		l.Target = ""
		l.Identity = ""
		l.ExternalName = ""
		l.Parts = nil
		l.Location = ""
	}
}

// Unanswered records that the outcome of the outstanding call will never be reported.
func Unanswered(l *workerv1.Ledger, traits *providerv1.Traits) {
	call := l.GetCall()
	settled := Settled(call, traits)
	l.Call = nil
	l.UnansweredCalls = l.GetUnansweredCalls() + 1
	if !decide.Before(settled, l.GetHoldUntil()) {
		l.HoldUntil = timestamppb.New(settled)
	}
	if call.GetVerb() == workerv1.Verb_VERB_UPDATE {
		doubtInputs(l, call)
	}
	if call.GetVerb() != workerv1.Verb_VERB_CREATE {
		return
	}
	// A second create under the same name cannot make a duplicate, so it only has to wait for the grace period. Any
	// other create must wait until the first can no longer take effect.
	l.DoubtAbsenceUntil = timestamppb.New(settled)
	l.CreateVisibleTime = timestamppb.New(settled.Add(-Timeout(traits)))
	if traits.GetFoundBy() == providerv1.FoundBy_FOUND_BY_NAME {
		l.DoubtAbsenceUntil = l.GetCreateVisibleTime()
	}
}

// Ended is like Unanswered, for a call that is known to have stopped running.
func Ended(l *workerv1.Ledger, traits *providerv1.Traits, now time.Time) {
	call := l.GetCall()
	if decide.Before(now, call.GetDeadline()) {
		call.Deadline = timestamppb.New(now)
	}
	Unanswered(l, traits)
	if call.GetVerb() == workerv1.Verb_VERB_CREATE {
		l.DoubtAbsenceUntil = timestamppb.New(Settled(call, traits))
		l.CreateVisibleTime = l.GetDoubtAbsenceUntil()
	}
}

// doubtInputs records that each secret that a call would have changed may now have either value, so that it is
// written again whichever value the spec asks for next.
func doubtInputs(l *workerv1.Ledger, call *workerv1.Call) {
	doubted := map[string]string{}
	for _, versions := range []map[string]string{l.GetInputVersions(), call.GetInputVersions()} {
		for path, version := range versions {
			doubted[path] = version
			if l.GetInputVersions()[path] != call.GetInputVersions()[path] {
				doubted[path] = "unknown"
			}
		}
	}
	l.InputVersions = doubted
}

// Observed records an observation that began at the given time. If every unanswered call had settled by then, the
// observation shows their final effect.
func Observed(m *workerv1.Managed, got *providerv1.Observation, began time.Time) {
	l := m.GetLedger()
	l.Digest = Digest(got)
	if got == nil || !decide.SameTarget(l, got) {
		return
	}
	origin := workerv1.Origin_ORIGIN_UNSPECIFIED
	if got.GetExists() {
		origin = decide.Ownership(m, got)
	}
	l.Watched = ""
	if origin == workerv1.Origin_ORIGIN_WATCHED {
		l.Watched = status.Watched(got.GetTarget(), decide.Identity(m, got), got.GetParts())
	}
	owned := origin == workerv1.Origin_ORIGIN_CREATED || origin == workerv1.Origin_ORIGIN_ADOPTED
	if owned {
		l.Loss = got.GetLoss()
		l.Unstamped = got.GetStamp() != m.GetUid()
	}
	if owned && l.GetUnseenGeneration() != 0 && got.GetAvailability() != providerv1.Availability_AVAILABILITY_CREATING {
		if l.GetUnseenGeneration() == m.GetGeneration() && decide.Location(m) == m.GetLocation() {
			l.BornWith = decide.ReplacementDigest(m, got)
		}
		l.UnseenGeneration = 0
	}
	if decide.Before(began, l.GetHoldUntil()) {
		return
	}
	l.HoldUntil = nil
	l.UnansweredCalls = 0
	if l.GetDeleteUnresolved() {
		l.DeleteUnresolved = false
		l.Deleted = !owned || got.GetAvailability() == providerv1.Availability_AVAILABILITY_DELETING
	}
	findable := m.GetRoute().GetTraits().GetFoundBy() != providerv1.FoundBy_FOUND_BY_NOTHING
	if l.GetCreateUnresolved() && findable && !owned {
		releaseReservation(l)
	}
}

// Digest returns a digest of an observation, so that a sweep can tell whether the last pass acted on the same one. A
// failed observation is passed as nil. Secrets are omitted, because the digest is stored unencrypted.
func Digest(got *providerv1.Observation) []byte {
	if got == nil {
		return []byte{0}
	}
	const usualBytes = 1 << 10 // A buffer of this size stays on the stack.
	encoded := make([]byte, 0, usualBytes)
	numbers := [...]uint64{
		protowire.EncodeBool(got.GetExists()), uint64(got.GetAvailability()), uint64(len(got.GetParts())),
	}
	for _, number := range numbers {
		encoded = protowire.AppendVarint(encoded, number)
	}
	texts := []string{
		got.GetTarget(), got.GetIdentity(), got.GetStamp(), got.GetIncarnation(), got.GetMessage(), got.GetRefusal(),
		withoutVolatile(got),
	}
	for _, text := range append(texts, got.GetParts()...) {
		encoded = protowire.AppendString(encoded, text)
	}
	if got.GetNameIsFree() {
		encoded = protowire.AppendString(encoded, "free")
	}
	for _, path := range got.GetUnverified() {
		encoded = protowire.AppendString(encoded, path)
	}
	if got.GetWouldBeFound() {
		encoded = protowire.AppendString(encoded, "findable")
	}
	for _, d := range got.GetDifferences() {
		difference, _ := proto.MarshalOptions{Deterministic: true}.Marshal(d) // It was decoded, so it encodes.
		encoded = protowire.AppendBytes(encoded, difference)
	}
	sum := sha256.Sum256(encoded)
	return sum[:digestBytes]
}

// withoutVolatile returns an observation's atProvider without the paths whose values change on their own.
func withoutVolatile(got *providerv1.Observation) string {
	if len(got.GetVolatile()) == 0 {
		return got.GetAtProvider()
	}
	doc, err := jsondoc.ParseObject(got.GetAtProvider())
	if err != nil {
		return got.GetAtProvider()
	}
	for _, path := range got.GetVolatile() {
		jsondoc.Remove(doc, path)
	}
	return jsondoc.Encode(doc)
}
