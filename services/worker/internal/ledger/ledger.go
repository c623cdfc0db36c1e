// Package ledger keeps the books on a resource's outside thing: what has been
// sent, what was answered, and what may still land.
//
// Its functions change the ledger that they are given. They do no I/O and read no clock.
package ledger

import (
	"cmp"
	"crypto/sha256"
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

// Settled returns when a call that is never answered can no longer land.
func Settled(call *workerv1.Call, traits *providerv1.Traits) time.Time {
	return call.GetDeadline().AsTime().Add(traits.GetGrace().AsDuration())
}

// Bind makes an observed thing the resource's own.
func Bind(l *workerv1.Ledger, m *workerv1.Managed, got *providerv1.Observation, origin workerv1.Origin, now time.Time) {
	switch {
	case l.GetCreateUnresolved() && origin == workerv1.Origin_ORIGIN_CREATED:
		l.CreateSucceededTime = timestamppb.New(now)
		// If only one call went unanswered, this is where it landed.
		if l.GetUnansweredCalls() == 1 {
			l.HoldUntil, l.UnansweredCalls = nil, 0
		}
	case Stranger(m, got, origin):
		l.InputVersions, l.Deleted, l.Replacing, l.UnseenGeneration, l.BornWith = nil, false, false, 0, nil
	}
	l.Parts, l.Location, l.Watched, l.FormerTarget = decide.Parts(m, got), decide.Location(m), "", ""
	l.Target, l.Identity, l.ExternalName = got.GetTarget(), decide.Identity(m, got), decide.ExternalName(m, got)
	l.Incarnation, l.Origin, l.Established, l.CreateUnresolved = got.GetIncarnation(), origin, true, false
}

// Release lets go of the thing. The resource stays bound to its target.
func Release(l *workerv1.Ledger, traits *providerv1.Traits) {
	if traits.GetFoundBy() != providerv1.FoundBy_FOUND_BY_NAME {
		l.ExternalName = ""
	}
	l.Origin, l.Identity, l.Parts, l.Location, l.Incarnation = workerv1.Origin_ORIGIN_UNSPECIFIED, "", nil, "", ""
	l.IdempotencyKey, l.DoubtAbsenceUntil, l.Deleted, l.Replacing, l.Restored = "", nil, false, false, false
}

// Stranger reports whether binding a thing takes over one that no call of this
// resource can have made, so that none of its secrets are known.
func Stranger(m *workerv1.Managed, got *providerv1.Observation, origin workerv1.Origin) bool {
	l := m.GetLedger()
	same := l.GetTarget() != "" && (l.GetIncarnation() == "" || l.GetIncarnation() == got.GetIncarnation())
	known := l.GetOrigin() == origin && (same || got.GetStamp() == m.GetUid() || decide.CarriedOver(m, got))
	return origin == workerv1.Origin_ORIGIN_ADOPTED && !known && !l.GetCreateUnresolved()
}

// Begin notes a call that is about to be sent. For a create it reserves the
// thing's identity. Id must be new; it names the call, and the create if it is the first try.
func Begin(l *workerv1.Ledger, m *workerv1.Managed, got *providerv1.Observation, verb workerv1.Verb, id string, now time.Time) {
	traits := m.GetRoute().GetTraits()
	l.Call = &workerv1.Call{
		Verb: verb, OperationId: id, Deadline: timestamppb.New(now.Add(Timeout(traits))),
		Generation: m.GetGeneration(), InputVersions: m.GetInputVersions(),
	}
	// An update says nothing about whether a replacement is still wanted.
	l.Restored = l.GetRestored() && verb == workerv1.Verb_VERB_UPDATE
	if verb == workerv1.Verb_VERB_UPDATE {
		l.Call.InputVersions = updatedInputs(l, m)
	}
	if verb == workerv1.Verb_VERB_DELETE {
		l.Call.FollowsUnresolved, l.DeleteUnresolved, l.Replacing = l.GetDeleteUnresolved(), true, !m.GetDeleting()
	}
	if verb != workerv1.Verb_VERB_CREATE {
		return
	}
	if l.GetIdempotencyKey() == "" || l.GetOrigin() != workerv1.Origin_ORIGIN_UNSPECIFIED {
		l.IdempotencyKey, l.CreatePendingTime, l.CreateSucceededTime, l.CreateFailedTime = id, timestamppb.New(now), nil, nil
	}
	// If an earlier attempt is the one that lands, the thing has that one's secrets.
	if l.Call.FollowsUnresolved = l.GetCreateUnresolved(); !l.GetCreateUnresolved() {
		l.InputVersions = m.GetInputVersions()
	}
	l.Target, l.Identity, l.ExternalName, l.Parts, l.Location = got.GetTarget(), "", "", got.GetParts(), decide.Location(m)
	if traits.GetFoundBy() == providerv1.FoundBy_FOUND_BY_NAME {
		l.Identity, l.ExternalName = decide.Identity(m, got), m.GetExternalName()
	} else if traits.GetCreateMayOverwrite() {
		// The id is yet to be chosen, but no other resource may create under the name that the spec gives.
		l.Identity = got.GetIdentity()
	}
	// The thing may also come from an earlier attempt, and so from an earlier spec.
	if l.GetCreateUnresolved() && l.GetUnseenGeneration() != m.GetGeneration() {
		l.UnseenGeneration = 0
	} else {
		l.UnseenGeneration = m.GetGeneration()
	}
	l.Deleted, l.Replacing, l.BornWith, l.Watched, l.Loss = false, false, nil, "", ""
	l.Origin, l.Incarnation, l.CreateUnresolved = workerv1.Origin_ORIGIN_UNSPECIFIED, "", true
}

// updatedInputs returns the versions that an update leaves. It writes no secret that is left to others.
func updatedInputs(l *workerv1.Ledger, m *workerv1.Managed) map[string]string {
	versions, ignored := map[string]string{}, decide.Ignored(m)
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

// Done notes that the outstanding call worked.
func Done(l *workerv1.Ledger, traits *providerv1.Traits, done *providerv1.Done, now time.Time) {
	call := l.GetCall()
	l.Call = nil
	if call.GetVerb() == workerv1.Verb_VERB_DELETE {
		l.DoubtAbsenceUntil, l.DeleteUnresolved, l.Deleted = nil, false, true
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
	l.Incarnation, l.Origin, l.Established, l.CreateUnresolved = done.GetIncarnation(), workerv1.Origin_ORIGIN_CREATED, true, false
	l.CreateSucceededTime, l.DoubtAbsenceUntil, l.UnseenGeneration = timestamppb.New(now), nil, call.GetGeneration()
	if grace := traits.GetGrace().AsDuration(); grace > 0 {
		l.DoubtAbsenceUntil = timestamppb.New(now.Add(grace))
	}
}

// Updated notes what an update has done, even if it then failed. It may have put a new incarnation in place of the old.
func Updated(l *workerv1.Ledger, done *providerv1.Done) {
	l.Incarnation = cmp.Or(done.GetIncarnation(), l.GetIncarnation())
}

// Begun notes that the outstanding create made its thing and then failed, perhaps
// before it had written the secrets.
func Begun(l *workerv1.Ledger, traits *providerv1.Traits, partial *providerv1.Done, now time.Time) {
	call := l.GetCall()
	Done(l, traits, partial, now)
	l.InputVersions = nil
	doubtInputs(l, call)
}

// Refused notes that the outstanding call was turned down, or never sent.
func Refused(l *workerv1.Ledger, now time.Time) {
	call := l.GetCall()
	l.Call = nil
	if call.GetVerb() == workerv1.Verb_VERB_DELETE && !call.GetFollowsUnresolved() {
		l.DeleteUnresolved, l.Replacing = false, l.GetReplacing() && l.GetDeleted()
	}
	if call.GetVerb() != workerv1.Verb_VERB_CREATE {
		return
	}
	if l.GetCreateFailedTime() == nil {
		l.CreateFailedTime = timestamppb.New(now)
	}
	if !call.GetFollowsUnresolved() {
		noCreateLanded(l)
	}
}

// noCreateLanded gives up a reservation that nothing came of.
func noCreateLanded(l *workerv1.Ledger) {
	if l.CreateUnresolved = false; !l.GetEstablished() {
		l.Target, l.Identity, l.ExternalName, l.Parts, l.Location = "", "", "", nil, ""
	}
}

// Unanswered notes that no one will ever say what became of the outstanding call.
func Unanswered(l *workerv1.Ledger, traits *providerv1.Traits) {
	call := l.GetCall()
	settled := Settled(call, traits)
	l.Call, l.UnansweredCalls = nil, l.GetUnansweredCalls()+1
	if !decide.Before(settled, l.GetHoldUntil()) {
		l.HoldUntil = timestamppb.New(settled)
	}
	if call.GetVerb() == workerv1.Verb_VERB_UPDATE {
		doubtInputs(l, call)
	}
	if call.GetVerb() != workerv1.Verb_VERB_CREATE {
		return
	}
	// A second create under the same name cannot make a second thing, so it need
	// only wait for the grace. Any other must wait until the first cannot land.
	l.DoubtAbsenceUntil, l.CreateVisibleTime = timestamppb.New(settled), timestamppb.New(settled.Add(-Timeout(traits)))
	if traits.GetFoundBy() == providerv1.FoundBy_FOUND_BY_NAME {
		l.DoubtAbsenceUntil = l.GetCreateVisibleTime()
	}
}

// Ended is Unanswered for a call that is known to be over.
func Ended(l *workerv1.Ledger, traits *providerv1.Traits, now time.Time) {
	call := l.GetCall()
	if decide.Before(now, call.GetDeadline()) {
		call.Deadline = timestamppb.New(now)
	}
	if Unanswered(l, traits); call.GetVerb() == workerv1.Verb_VERB_CREATE {
		l.DoubtAbsenceUntil = timestamppb.New(Settled(call, traits))
		l.CreateVisibleTime = l.GetDoubtAbsenceUntil()
	}
}

// doubtInputs notes that each secret that a call would have changed may now have
// either value, so that it is written again whichever the spec asks for next.
func doubtInputs(l *workerv1.Ledger, call *workerv1.Call) {
	doubted := map[string]string{}
	for _, versions := range []map[string]string{l.GetInputVersions(), call.GetInputVersions()} {
		for path, version := range versions {
			if doubted[path] = version; l.GetInputVersions()[path] != call.GetInputVersions()[path] {
				doubted[path] = "unknown"
			}
		}
	}
	l.InputVersions = doubted
}

// Observed notes an observation that began at a time. One that began after every
// unanswered call had settled shows all that those calls will ever do.
func Observed(m *workerv1.Managed, got *providerv1.Observation, began time.Time) {
	l := m.GetLedger()
	l.Digest = Digest(got)
	if got == nil || !decide.SameTarget(l, got) {
		return
	}
	origin := workerv1.Origin_ORIGIN_UNSPECIFIED
	if got.GetExists() {
		origin = decide.Whose(m, got)
	}
	if l.Watched = ""; origin == workerv1.Origin_ORIGIN_WATCHED {
		l.Watched = status.Watched(got.GetTarget(), decide.Identity(m, got), got.GetParts())
	}
	landed := origin == workerv1.Origin_ORIGIN_CREATED || origin == workerv1.Origin_ORIGIN_ADOPTED
	if landed {
		l.Loss = got.GetLoss()
		l.Unstamped = got.GetStamp() != m.GetUid()
	}
	if landed && l.GetUnseenGeneration() != 0 && got.GetAvailability() != providerv1.Availability_AVAILABILITY_CREATING {
		if l.GetUnseenGeneration() == m.GetGeneration() && decide.Location(m) == m.GetLocation() {
			l.BornWith = decide.Unmendable(m, got)
		}
		l.UnseenGeneration = 0
	}
	if decide.Before(began, l.GetHoldUntil()) {
		return
	}
	l.HoldUntil, l.UnansweredCalls = nil, 0
	if l.GetDeleteUnresolved() {
		l.DeleteUnresolved, l.Deleted = false, !landed || got.GetAvailability() == providerv1.Availability_AVAILABILITY_DELETING
	}
	findable := m.GetRoute().GetTraits().GetFoundBy() != providerv1.FoundBy_FOUND_BY_NOTHING
	if l.GetCreateUnresolved() && findable && !landed {
		noCreateLanded(l)
	}
}

// Digest sums up an observation, so that a sweep can tell whether it is the one
// that the last pass acted on. A failed observation is nil. Secrets are left out,
// since a digest is stored unsealed.
func Digest(got *providerv1.Observation) []byte {
	if got == nil {
		return []byte{0}
	}
	const usualBytes = 1 << 10 // So many stay on the stack.
	encoded := make([]byte, 0, usualBytes)
	for _, number := range [...]uint64{protowire.EncodeBool(got.GetExists()), uint64(got.GetAvailability()), uint64(len(got.GetParts()))} {
		encoded = protowire.AppendVarint(encoded, number)
	}
	for _, text := range append([]string{got.GetTarget(), got.GetIdentity(), got.GetStamp(), got.GetIncarnation(), got.GetMessage(), got.GetRefusal(), steady(got)}, got.GetParts()...) {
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

// steady returns an observation's atProvider without what changes by itself.
func steady(got *providerv1.Observation) string {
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
