// Package consent traces each change back to the request that caused it, and judges whether
// that request consented to a destructive step.
//
// It does no I/O and reads no clock. A resource remembers the changes that have yet to take
// effect, field by field, so consent for one field never covers the drift of another.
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

// The types of cause. With the first two, a deletionPolicy of Delete can stand for consent.
const (
	Edit   = storev1.CauseType_CAUSE_TYPE_EDIT
	Delete = storev1.CauseType_CAUSE_TYPE_DELETE
	Other  = storev1.CauseType_CAUSE_TYPE_UNSPECIFIED
)

// Lookup returns the record with a key, or nil.
type Lookup func(k string) *store.Record

// Unrequested returns the cause of what no request has led to.
func Unrequested(action string) *Cause { return &Cause{Action: action} }

// On returns a request's cause for one of the resources that it names.
func On(request *Cause, k string) *Cause {
	cause := request.CloneVT()
	cause.Key = k
	return cause
}

// ToChild returns a cause as it reaches a child of the resource with a key. Whoever may
// consent for a parent may do so for its children, whatever their kinds.
func ToChild(cause *Cause, parent string) *Cause {
	passed := cause.CloneVT()
	passed.Via = parent
	return passed
}

// ToUser returns a cause as it reaches an instance of a definition, or a resource that refers
// to another. It carries no consent that its caller could not have given for the user itself.
func ToUser(cause *Cause, used string, user *store.Record) *Cause {
	passed := ToChild(cause, used)
	kind, namespace, _ := key.Split(user.Key())
	covers := func(s *storev1.Scope) bool { return within(s.GetNamespaces(), namespace) && within(s.GetKinds(), kind) }
	if scopes := cause.GetDeleteData().GetScopes(); len(scopes) > 0 && !slices.ContainsFunc(scopes, covers) {
		passed.DeleteData = nil
	}
	return passed
}

func within(allowed []string, name string) bool {
	return len(allowed) == 0 || slices.Contains(allowed, name)
}

// WithoutConsent returns a cause that does not have --delete-data.
func WithoutConsent(cause *Cause) *Cause {
	bare := cause.CloneVT()
	bare.DeleteData = nil
	return bare
}

// Flagged reports whether a cause carries --delete-data.
func Flagged(cause *Cause) bool { return cause.GetDeleteData() != nil }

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
		cause.Actor, cause.Key = by.GetActor(), r.Key()
	}
	return cause
}

// Consenting returns the cause that r's users inherit with its consent, or nil. Every change
// that is pending on r must carry --delete-data, since any of them may be behind a new value.
func Consenting(r *store.Record) *Cause {
	pending := r.GetPending()
	if len(pending) == 0 || slices.ContainsFunc(pending, func(c *storev1.PendingChange) bool { return !Flagged(c.GetCause()) }) {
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
	// Store version 1 kept only these two flags.
	cause := Latest(r).CloneVT()
	if !r.GetDroppedByParent() {
		cause.Type = Delete
	}
	if r.GetDeleteData() {
		cause.DeleteData = &storev1.Permissions{}
	}
	return cause
}

// Allows reports whether a second cause for a delete allows more than the first.
func Allows(second, first *Cause) bool {
	if Flagged(first) != Flagged(second) {
		return Flagged(second)
	}
	unlimited := second.GetVia() == "" || second.GetDeleteLimit() == nil
	return second.GetType() == Delete && (first.GetType() != Delete || Limited(first) && unlimited)
}

// Limited reports whether a delete with a cause counts against a request's --max-deletes.
// What a prune names itself was counted when it was accepted.
func Limited(cause *Cause) bool { return cause.GetDeleteLimit() != nil && cause.GetVia() != "" }

// MaxDeletes returns the lowest --max-deletes that a delete with a cause counts against.
func MaxDeletes(cause *Cause) int32 {
	lowest := cause.GetDeleteLimit().GetMax()
	for _, earlier := range cause.GetDeleteLimit().GetEarlier() {
		lowest = min(lowest, earlier.GetMax())
	}
	return lowest
}

// Describe words a cause for people.
func Describe(cause *Cause) string {
	text := cause.GetAction()
	if k := cause.GetKey(); k != "" {
		text += " of " + key.Short(k)
	}
	if actor := cause.GetActor(); actor != "" {
		text += " by " + actor
	}
	if through := cause.GetVia(); through != "" && through != cause.GetKey() {
		text += ", through " + key.Short(through)
	}
	return text
}
