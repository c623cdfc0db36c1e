package consent

import (
	"cmp"
	"slices"

	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// NoteComposite records a change to a composite resource, or to its definition.
//
// A Sync cannot tell which of several changes it carries out. So the change loses its consent if it would also cover
// an earlier change that had none, unless the same caller made both to the same resource. An earlier limit on deletes
// still applies.
func NoteComposite(r *store.Record, cause *Cause) {
	if coversAnother(r, cause) {
		cause = WithoutConsent(cause)
	}
	NoteRepeat(r, cause)
}

// NoteRepeat records a request that names a composite resource without changing its spec. Its consent is meant for
// the earlier changes, whoever made them.
func NoteRepeat(r *store.Record, cause *Cause) {
	cause = cause.CloneVT()
	cause.Shared = cause.GetShared() || coversAnother(r, cause)
	if Unsynced(r) {
		earlier := pendingOn(r).GetCause()
		cause.DeleteLimit = bothLimits(earlier.GetDeleteLimit(), cause.GetDeleteLimit())
		cause.People = merge.Set(earlier.GetPeople(), nil, cause.GetPeople())
	}
	r.Pending = []*storev1.PendingChange{{Cause: cause}}
}

// coversAnother reports whether the Sync for a cause would also carry out a change from another source that had no
// consent.
func coversAnother(r *store.Record, cause *Cause) bool {
	earlier := pendingOn(r).GetCause()
	return Unsynced(r) && !HasDeleteData(earlier) && !SameSource(earlier, cause.GetKey(), cause.GetActor())
}

// SameSource reports whether a cause is only a request by an actor that named the resource with the key k.
func SameSource(cause *Cause, k, actor string) bool {
	return !cause.GetShared() && cause.GetKey() == k && cause.GetActor() == actor
}

// maxEarlierLimits bounds how many limits repeated requests can add to a record that is not synced. The oldest are
// kept.
const maxEarlierLimits = 8

// bothLimits returns a limit that holds a delete if either of the two would. Each may be nil.
func bothLimits(earlier, later *storev1.DeleteLimit) *storev1.DeleteLimit {
	if earlier == nil || later == nil {
		return cmp.Or(later, earlier)
	}
	both := &storev1.DeleteLimit{Id: later.GetId(), Max: later.GetMax()}
	for _, limit := range slices.Concat(earlier.GetEarlier(), []*storev1.DeleteLimit{earlier}, later.GetEarlier()) {
		same := func(other *storev1.DeleteLimit) bool { return other.GetId() == limit.GetId() }
		if !same(both) && !slices.ContainsFunc(both.GetEarlier(), same) && len(both.GetEarlier()) < maxEarlierLimits {
			both.Earlier = append(both.Earlier, &storev1.DeleteLimit{Id: limit.GetId(), Max: limit.GetMax()})
		}
	}
	return both
}

// Unsynced reports whether a change to a composite resource has not reached all its children yet.
func Unsynced(r *store.Record) bool {
	change := pendingOn(r)
	return change != nil && (!change.GetSynced() || len(change.GetUnsynced()) > 0)
}

// ForChild returns the cause of what a parent's Sync does to the child with a key. Consent covers only the first
// Sync that could act on that child, and no later one.
func ForChild(parent *store.Record, child string) *Cause {
	k := parent.Key()
	change := pendingOn(parent)
	switch {
	case change == nil:
		return &Cause{Action: "sync", Key: k, Via: k}
	case change.GetSynced() && !slices.Contains(change.GetUnsynced(), child):
		return ToChild(WithoutConsent(change.GetCause()), k)
	default:
		return ToChild(change.GetCause(), k)
	}
}

// NoteSync records in a parent that a Sync has acted on all its children, except those whose keys are postponed.
func NoteSync(parent *store.Record, postponed []string) {
	change := pendingOn(parent)
	if change == nil {
		return
	}
	if change.GetSynced() {
		// Keep only the children that every earlier Sync has postponed too.
		postponed = merge.Set(postponed, merge.Set(postponed, change.GetUnsynced(), nil), nil)
	}
	change.Synced = true
	change.Unsynced = postponed
}

func pendingOn(composite *store.Record) *storev1.PendingChange {
	if len(composite.GetPending()) == 0 {
		return nil
	}
	return composite.GetPending()[0]
}
