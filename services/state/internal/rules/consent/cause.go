// Package consent traces each change back to the request that caused it, and decides whether that request consented
// to a destructive step.
//
// It does no I/O and reads no clock. A resource records its pending changes field by field, so consent for one
// field never covers the drift of another.
package consent

import (
	"cmp"
	"slices"

	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Cause is the request that led to a change. A stored one is never modified.
type Cause = storev1.Cause

// The types of cause. Only for Edit and Delete can a deletionPolicy of Delete count as consent.
const (
	Edit   = storev1.CauseType_CAUSE_TYPE_EDIT
	Delete = storev1.CauseType_CAUSE_TYPE_DELETE
	Other  = storev1.CauseType_CAUSE_TYPE_UNSPECIFIED
)

// Lookup returns the record with a key, or nil.
type Lookup func(k string) *store.Record

// Unrequested returns the cause of a change that no request led to.
func Unrequested(action string) *Cause { return &Cause{Action: action} }

// ForResource returns a request's cause for one of the resources that it names.
func ForResource(request *Cause, k string) *Cause {
	cause := request.CloneVT()
	cause.Key = k
	return cause
}

// ToChild returns the cause that a parent, given by its key, passes to a child. Whoever may consent for a parent
// may also consent for its children, whatever their kinds.
func ToChild(cause *Cause, parent string) *Cause {
	passed := cause.CloneVT()
	passed.Via = parent
	return passed
}

// ToUser returns the cause that the resource with the key used passes to a user: an instance of a definition, or a
// resource that refers to it. It drops --delete-data if the caller could not have changed the user directly.
func ToUser(cause *Cause, used string, user *store.Record) *Cause {
	passed := ToChild(cause, used)
	kind, namespace, _ := key.Split(user.Key())
	covers := func(s *storev1.Scope) bool {
		return within(s.GetNamespaces(), namespace) && within(s.GetKinds(), kind)
	}
	if scopes := cause.GetDeleteData().GetScopes(); len(scopes) > 0 && !slices.ContainsFunc(scopes, covers) {
		passed.DeleteData = nil
	}
	return passed
}

func within(allowed []string, name string) bool {
	return len(allowed) == 0 || slices.Contains(allowed, name)
}

// WithoutConsent returns a copy of a cause without --delete-data.
func WithoutConsent(cause *Cause) *Cause {
	bare := cause.CloneVT()
	bare.DeleteData = nil
	return bare
}

// HasDeleteData reports whether a cause carries --delete-data.
func HasDeleteData(cause *Cause) bool { return cause.GetDeleteData() != nil }

// Latest returns the cause of the latest change to r, without its consent.
func Latest(r *store.Record) *Cause {
	if pending := r.GetPending(); len(pending) > 0 {
		return WithoutConsent(pending[len(pending)-1].GetCause())
	}
	if cause := r.GetWriteCause(); cause != nil {
		return cause
	}
	by := r.GetAuthorship()
	cause := &Cause{Action: by.GetCause(), Time: by.GetTime()}
	if by.GetActor() != store.SystemActor {
		cause.Actor, cause.People, cause.Key = by.GetActor(), by.GetPeople(), r.Key()
	}
	return cause
}

// Consenting returns the cause whose consent r's users inherit, or nil. Every pending change of r must carry
// --delete-data, since any of them may have produced the new value.
func Consenting(r *store.Record) *Cause {
	pending := r.GetPending()
	lacksConsent := func(c *storev1.PendingChange) bool { return !HasDeleteData(c.GetCause()) }
	if len(pending) == 0 || slices.ContainsFunc(pending, lacksConsent) {
		return nil
	}
	return pending[len(pending)-1].GetCause()
}

// Outgoing returns the cause of a change in the values that r gives its users.
func Outgoing(r *store.Record) *Cause { return cmp.Or(Consenting(r), Latest(r)) }

// Deletion returns the cause of r's delete.
func Deletion(r *store.Record) *Cause {
	if cause := r.GetDeletion(); cause != nil {
		return cause
	}
	// A record from store version 1 has no cause, only the flags DroppedByParent and DeleteData.
	cause := Latest(r).CloneVT()
	if !r.GetDroppedByParent() {
		cause.Type = Delete
	}
	if r.GetDeleteData() {
		cause.DeleteData = &storev1.Permissions{}
	}
	return cause
}

// AllowsMore reports whether a second cause for a delete allows more than the first.
func AllowsMore(second, first *Cause) bool {
	if HasDeleteData(first) != HasDeleteData(second) {
		return HasDeleteData(second)
	}
	unlimited := second.GetVia() == "" || second.GetDeleteLimit() == nil
	return second.GetType() == Delete && (first.GetType() != Delete || Limited(first) && unlimited)
}

// Limited reports whether a delete with a cause counts against a request's --max-deletes. The resources that a
// prune deletes directly do not, because they were counted when the prune was accepted.
func Limited(cause *Cause) bool { return cause.GetDeleteLimit() != nil && cause.GetVia() != "" }

// MaxDeletes returns the lowest --max-deletes that a delete with a cause counts against.
func MaxDeletes(cause *Cause) int32 {
	lowest := cause.GetDeleteLimit().GetMax()
	for _, earlier := range cause.GetDeleteLimit().GetEarlier() {
		lowest = min(lowest, earlier.GetMax())
	}
	return lowest
}

// Describe returns a cause as text for messages and the audit log.
func Describe(cause *Cause) string {
	text := cause.GetAction()
	if k := cause.GetKey(); k != "" {
		text += " of " + key.Short(k)
	}
	if actor := cause.GetActor(); actor != "" {
		text += " by " + actor
	}
	if via := cause.GetVia(); via != "" && via != cause.GetKey() {
		text += ", through " + key.Short(via)
	}
	return text
}
