// Package deletion says whether resources may be deleted, and what an accepted delete is waiting for.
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

// Request is how many resources are deleted together.
type Request struct {
	// CauseOf returns the cause of the delete of the resource with a key. Why is for its history.
	CauseOf func(k string) *consent.Cause
	Why     string

	Abandon, OrphanChildren bool
	// Verb is Prune or Drop if no request names the resources.
	Verb string
}

// What is done to resources that an apply, or their parent, leaves out.
const (
	Prune = "prune"
	Drop  = "drop"
)

// Requested returns the Deletion of the resources that a request names.
func Requested(request *consent.Cause) Request {
	return Request{CauseOf: func(k string) *consent.Cause { return consent.On(request, k) }, Why: request.GetAction()}
}

// affected is a resource that a deletion would remove.
type affected struct {
	*store.Record
	// place is that of the named resource which it is, or which it lies below.
	place int
	below bool
}

// reach returns the records with all that would go with them.
func (d Request) reach(tx rules.Reader, records []*store.Record) (all []affected) {
	for i, r := range records {
		if r == nil {
			continue
		}
		if all = append(all, affected{r, i, false}); d.Abandon || d.OrphanChildren || r.GetComposite().GetOrphanChildren() {
			continue
		}
		for _, below := range ownership.Descendants(tx, r) {
			all = append(all, affected{below, i, true})
		}
	}
	return all
}

// Check refuses to delete records that are protected or in use, or that own any such. A nil record is skipped.
// Protected says why the kind of a resource protects it, or returns "".
func (d Request) Check(tx rules.Reader, records []*store.Record, protected func(*store.Record) string) error {
	var violations fault.List
	all := d.reach(tx, records)
	refuse := func(i int, problems ...fault.Violation) {
		one := all[i]
		place, name := one.place, key.Short(records[one.place].Key())
		if d.Verb != "" {
			place, name = fault.NotInRequest, d.Verb+" "+name
		}
		for _, v := range problems {
			if one.below {
				v.Problem = "owns " + one.ShortName() + ", which " + v.Problem
			}
			violations.Add(place, name, v)
		}
	}
	for i, one := range all {
		// No request shows what a parent drops, so that is held and not refused.
		cause := d.CauseOf(records[one.place].Key())
		if one.GetDeleteData() || records[one.place].GetDeleteData() || consent.Flagged(cause) || d.Abandon || d.Verb == Drop {
			continue
		}
		if problem := cmp.Or(protected(one.Record), d.protection(tx, one, cause)); problem != "" {
			refuse(i, fault.Violation{Reason: fault.Protected, Problem: problem})
		}
	}
	users := survivors(tx, all)
	for i, one := range all {
		if live := users[one.Record.UID()]; len(live) > 0 {
			refuse(i, fault.Violation{Reason: fault.InUse, Problem: "is in use by " + references.ListNames(one.Record, live) + "; delete those first, or in the same command"})
		}
	}
	if len(violations) == 0 && !d.Abandon {
		if err := checkContents(tx, recordsOf(all), refuse); err != nil {
			return err
		}
	}
	return violations.Err()
}

// protection says why a resource cannot go for a cause that lacks --delete-data, or returns "".
func (d Request) protection(tx rules.Reader, one affected, cause *consent.Cause) string {
	if child := Unconfirmed(tx, one.Record); child != nil && !d.OrphanChildren && !one.GetComposite().GetOrphanChildren() {
		return "has a spec that has not reached " + child.ShortName() +
			" yet, and may say to keep it; wait until it is Synced, or pass --delete-data to destroy that"
	}
	subject := holds.Subject(tx, one.Record)
	if !one.Record.HasExternal() || !consent.JudgeDelete(subject, cause).Refused() {
		return ""
	}
	keep := "set spec.deletionPolicy to Orphan"
	if one.below && d.Verb == "" {
		keep = "pass --cascade=orphan"
	} else if one.below {
		keep = "patch spec.deletionPolicy of " + one.ShortName() + " to Orphan"
	}
	return "is protected, because it " + effect.Protection(subject.Traits, one.GetLedger()) + "; pass --delete-data to destroy it, or " + keep + " to keep it"
}

// Unconsented returns, by UID, a hold for each resource whose external resource the deletion
// would destroy without the consent of its cause. Some of them may have been approved.
func (d Request) Unconsented(tx rules.Reader, records []*store.Record) map[string]*storev1.Hold {
	unconsented := map[string]*storev1.Hold{}
	for _, one := range d.reach(tx, records) {
		subject := holds.Subject(tx, one.Record)
		verdict := consent.JudgeDelete(subject, d.CauseOf(records[one.place].Key()))
		if one.Record.HasExternal() && !one.Record.Deleting() && verdict.Refused() {
			unconsented[one.Record.UID()] = &storev1.Hold{Intent: effect.OfDelete(subject.Traits, one.GetLedger()), Cause: verdict.Cause}
		}
	}
	return unconsented
}

func recordsOf(all []affected) []*store.Record {
	records := make([]*store.Record, len(all))
	for i, one := range all {
		records[i] = one.Record
	}
	return records
}

// survivors returns, by UID, the users of each doomed resource that would stay.
func survivors(tx rules.Reader, all []affected) map[string][]*store.Record {
	going := make(map[string]bool, len(all))
	for _, one := range all {
		going[one.Record.UID()] = true
	}
	users := references.Users(tx, recordsOf(all), store.Filter{Live: true, Limit: references.UsersToName + len(all)})
	for uid := range users {
		users[uid] = slices.DeleteFunc(users[uid], func(user *store.Record) bool { return going[user.UID()] })
	}
	return users
}

// Unused returns those of the records that can be deleted together, since nothing that
// stays uses them or what they own. If that is not all, it also says what holds one back.
func Unused(tx rules.Reader, records []*store.Record) (free []*store.Record, holdup string) {
	for free = records; ; {
		all := Request{}.reach(tx, free)
		users, next := survivors(tx, all), slices.Clone(free)
		for _, one := range all {
			if live := users[one.Record.UID()]; len(live) > 0 {
				next[one.place] = nil
				holdup = cmp.Or(holdup, one.ShortName()+" is in use by "+references.ListNames(one.Record, live))
			}
		}
		if next = slices.DeleteFunc(next, func(r *store.Record) bool { return r == nil }); len(next) == len(free) {
			return free, holdup
		}
		free = next
	}
}
