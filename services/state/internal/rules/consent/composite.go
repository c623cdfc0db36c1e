package consent

import (
	"cmp"
	"slices"

	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// NoteComposite records a change to a composite resource, or to its definition. A Sync cannot
// tell which of several changes it carries out, so consent that comes from elsewhere does not
// cover an earlier change that had none, and a limit on deletes is not lifted.
func NoteComposite(r *store.Record, cause *Cause) {
	cause = cause.CloneVT()
	if earlier := pendingOn(r); Unsynced(r) {
		// A request for the same resource or definition would approve the earlier one's steps in any case.
		other := earlier.GetCause().GetShared() || earlier.GetCause().GetKey() != cause.GetKey()
		if other && !Flagged(earlier.GetCause()) {
			cause.Shared = true
			if cause.GetVia() != "" {
				cause.DeleteData = nil
			}
		}
		cause.DeleteLimit = bothLimits(earlier.GetCause().GetDeleteLimit(), cause.GetDeleteLimit())
	}
	r.Pending = []*storev1.PendingChange{{Cause: cause}}
}

// maxEarlierLimits bounds what repeated requests add to a record that is not synced. The oldest stay.
const maxEarlierLimits = 8

// bothLimits returns a limit that holds a delete if either would. Each may be nil.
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

// Unsynced reports whether a change to a composite resource has yet to reach all its children.
func Unsynced(r *store.Record) bool {
	change := pendingOn(r)
	return change != nil && (!change.GetSynced() || len(change.GetUnsynced()) > 0)
}

// ForChild returns the cause of what a Sync of a parent does to the child with a key. Consent
// covers the first Sync that could act on that child, and not what some later answer may do.
func ForChild(parent *store.Record, child string) *Cause {
	k, change := parent.Key(), pendingOn(parent)
	switch {
	case change == nil:
		return &Cause{Action: "sync", Key: k, Via: k}
	case change.GetSynced() && !slices.Contains(change.GetUnsynced(), child):
		return ToChild(WithoutConsent(change.GetCause()), k)
	default:
		return ToChild(change.GetCause(), k)
	}
}

// NoteSync records in a parent that a Sync has acted on all its children but those with some keys.
func NoteSync(parent *store.Record, postponed []string) {
	change := pendingOn(parent)
	if change == nil {
		return
	}
	if change.GetSynced() {
		postponed = merge.Set(postponed, merge.Set(postponed, change.GetUnsynced(), nil), nil)
	}
	change.Synced, change.Unsynced = true, postponed
}

func pendingOn(composite *store.Record) *storev1.PendingChange {
	if len(composite.GetPending()) == 0 {
		return nil
	}
	return composite.GetPending()[0]
}
