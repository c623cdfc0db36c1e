// Package deletion decides whether resources may be deleted, and says what an accepted delete is waiting for.
//
// It refuses a delete that would destroy a protected external resource without consent, directly or through an
// owner or a container. It also refuses to delete a resource that a remaining resource still uses.
package deletion

import (
	"cmp"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/effect"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/holds"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Request has the options for a set of resources that are deleted together.
type Request struct {
	// CauseOf returns the cause of the delete of the resource with a key. Reason is what its history will say.
	CauseOf func(k string) *consent.Cause
	Reason  string

	Abandon, OrphanChildren bool
	// Verb is Prune or Drop if no request names the resources.
	Verb string
}

// The verbs for resources that are deleted because an apply, or their parent, no longer lists them.
const (
	Prune = "prune"
	Drop  = "drop"
)

// Requested returns the Request for the resources that a user's request names.
func Requested(request *consent.Cause) Request {
	causeOf := func(k string) *consent.Cause { return consent.ForResource(request, k) }
	return Request{CauseOf: causeOf, Reason: request.GetAction()}
}

// affected is a resource that a deletion would remove.
type affected struct {
	*store.Record
	// index is the position in the request of this resource, or of the ancestor that the request names.
	index      int
	descendant bool
}

// withDescendants returns the records together with the descendants that would be deleted with them.
func (d Request) withDescendants(tx rules.Reader, records []*store.Record) (all []affected) {
	for i, r := range records {
		if r == nil {
			continue
		}
		all = append(all, affected{Record: r, index: i})
		if d.Abandon || d.OrphanChildren || r.GetComposite().GetOrphanChildren() {
			continue
		}
		for _, descendant := range ownership.Descendants(tx, r) {
			all = append(all, affected{Record: descendant, index: i, descendant: true})
		}
	}
	return all
}

// Check refuses to delete records that are protected or in use, or that own such a resource. A nil record is
// skipped. The function protected says why a resource's kind protects it, or returns "".
func (d Request) Check(tx rules.Reader, records []*store.Record, protected func(*store.Record) string) error {
	var violations fault.List
	all := d.withDescendants(tx, records)
	refuse := func(i int, problems ...fault.Violation) {
		target := all[i]
		index := target.index
		name := key.Short(records[index].Key())
		if d.Verb != "" {
			index = fault.NotInRequest
			name = d.Verb + " " + name
		}
		for _, v := range problems {
			if target.descendant {
				v.Problem = "owns " + target.ShortName() + ", which " + v.Problem
			}
			violations.Add(index, name, v)
		}
	}
	for i, target := range all {
		named := records[target.index]
		cause := d.CauseOf(named.Key())
		consented := target.GetDeleteData() || named.GetDeleteData() || consent.HasDeleteData(cause)
		// No request shows which children a parent drops, so their deletes are held instead of refused.
		if consented || d.Abandon || d.Verb == Drop {
			continue
		}
		if problem := cmp.Or(protected(target.Record), d.protection(tx, target, cause)); problem != "" {
			refuse(i, fault.Violation{Reason: fault.Protected, Problem: problem})
		}
	}
	users := remainingUsers(tx, all)
	for i, target := range all {
		if live := users[target.UID()]; len(live) > 0 {
			problem := "is in use by " + references.NameUsers(tx, target.Record, live) +
				"; delete those first, or in the same command"
			refuse(i, fault.Violation{Reason: fault.InUse, Problem: problem})
		}
	}
	if len(violations) == 0 && !d.Abandon {
		if err := checkContents(tx, recordsOf(all), refuse); err != nil {
			return err
		}
	}
	return violations.Err()
}

// protection says why a resource cannot be deleted for a cause without --delete-data, or returns "".
func (d Request) protection(tx rules.Reader, target affected, cause *consent.Cause) string {
	keepsChildren := d.OrphanChildren || target.GetComposite().GetOrphanChildren()
	if child := Unconfirmed(tx, target.Record); child != nil && !keepsChildren {
		return "has a spec that has not reached " + child.ShortName() +
			" yet, and may say to keep it; wait until it is Synced, or pass --delete-data to destroy that"
	}
	subject := holds.Subject(tx, target.Record)
	if !target.HasExternal() || !consent.JudgeDelete(subject, cause).Refused() {
		return ""
	}
	keep := "set spec.deletionPolicy to Orphan"
	if target.descendant && d.Verb == "" {
		keep = "pass --cascade=orphan"
	} else if target.descendant {
		keep = "patch spec.deletionPolicy of " + target.ShortName() + " to Orphan"
	}
	return "is protected, because it " + effect.Protection(subject.Traits, target.GetLedger()) +
		"; pass --delete-data to destroy it, or " + keep + " to keep it"
}

// Unconsented returns, by UID, a hold for each resource whose external resource the deletion
// would destroy without the consent of its cause. Some of them may have been approved.
func (d Request) Unconsented(tx rules.Reader, records []*store.Record) map[string]*storev1.Hold {
	unconsented := map[string]*storev1.Hold{}
	for _, target := range d.withDescendants(tx, records) {
		subject := holds.Subject(tx, target.Record)
		verdict := consent.JudgeDelete(subject, d.CauseOf(records[target.index].Key()))
		if target.HasExternal() && !target.Deleting() && verdict.Refused() {
			intent := effect.OfDelete(subject.Traits, target.GetLedger())
			unconsented[target.UID()] = &storev1.Hold{Intent: intent, Cause: verdict.Cause}
		}
	}
	return unconsented
}

func recordsOf(all []affected) []*store.Record {
	records := make([]*store.Record, len(all))
	for i, target := range all {
		records[i] = target.Record
	}
	return records
}

// remainingUsers returns, by the UID of each affected resource, its users that are not deleted with it.
func remainingUsers(tx rules.Reader, all []affected) map[string][]*store.Record {
	deleted := make(map[string]bool, len(all))
	for _, target := range all {
		deleted[target.UID()] = true
	}
	users := references.Users(tx, recordsOf(all), store.Filter{Live: true, Limit: references.UsersToName + len(all)})
	for uid := range users {
		users[uid] = slices.DeleteFunc(users[uid], func(user *store.Record) bool { return deleted[user.UID()] })
	}
	for _, target := range all {
		users[target.UID()] = append(users[target.UID()], remainingInNamespace(tx, target.Record, deleted)...)
	}
	return users
}

// Unused returns the records that can be deleted together, because no remaining resource uses them or their
// descendants. If it leaves any out, it also says what blocks one of those.
func Unused(tx rules.Reader, records []*store.Record) (free []*store.Record, blocker string) {
	free = records
	for {
		all := Request{}.withDescendants(tx, free)
		users := remainingUsers(tx, all)
		next := slices.Clone(free)
		for _, target := range all {
			if live := users[target.UID()]; len(live) > 0 {
				next[target.index] = nil
				blocker = cmp.Or(blocker, target.ShortName()+" is in use by "+references.NameUsers(tx, target.Record, live))
			}
		}
		next = slices.DeleteFunc(next, func(r *store.Record) bool { return r == nil })
		if len(next) == len(free) {
			return free, blocker
		}
		free = next
	}
}
