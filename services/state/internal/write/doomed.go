package write

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/effect"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// doomed is a resource that a deletion would remove.
type doomed struct {
	*store.Record
	// place is that of the named resource which it is, or which it lies below.
	place int
	below bool
}

// reach returns the records with all that would go with them.
func (d Deletion) reach(tx *store.Tx, records []*store.Record) (all []doomed) {
	for i, r := range records {
		if r == nil {
			continue
		}
		if all = append(all, doomed{r, i, false}); d.Abandon || d.OrphanChildren || r.GetFamily().GetOrphanChildren() {
			continue
		}
		for _, below := range graph.Descendants(tx, r) {
			all = append(all, doomed{below, i, true})
		}
	}
	return all
}

func (d Deletion) check(tx *store.Tx, records []*store.Record) error {
	var violations fault.List
	all := d.reach(tx, records)
	refuse := func(i int, problems ...fault.Violation) {
		one := all[i]
		place, name := one.place, key.Short(records[one.place].Key())
		if d.Verb != "" {
			place, name = fault.Unlisted, d.Verb+" "+name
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
		if problem := d.protection(tx, one, cause); problem != "" {
			refuse(i, fault.Violation{Reason: fault.Protected, Problem: problem})
		}
	}
	users := survivors(tx, all)
	for i, one := range all {
		if live := users[one.Record.UID()]; len(live) > 0 {
			refuse(i, fault.Violation{Reason: fault.InUse, Problem: "is in use by " + graph.Name(one.Record, live) + "; delete those first, or in the same command"})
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
func (d Deletion) protection(tx *store.Tx, one doomed, cause *consent.Cause) string {
	if volumes := one.GetNode().GetVolumes(); len(volumes) > 0 {
		return fmt.Sprintf("is protected, because it has data folders, such as %s, whose Pods would start elsewhere with empty ones; pass --delete-data to give them up", volumes[0])
	}
	if child := graph.Unconfirmed(tx, one.Record); child != nil && !d.OrphanChildren && !one.GetFamily().GetOrphanChildren() {
		return "has a spec that has not reached " + child.ShortName() +
			" yet, and may say to keep it; wait until it is Synced, or pass --delete-data to destroy that"
	}
	subject := graph.Subject(tx, one.Record)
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
func (d Deletion) Unconsented(tx *store.Tx, records []*store.Record) map[string]*storev1.Hold {
	holds := map[string]*storev1.Hold{}
	for _, one := range d.reach(tx, records) {
		subject := graph.Subject(tx, one.Record)
		verdict := consent.JudgeDelete(subject, d.CauseOf(records[one.place].Key()))
		if one.Record.HasExternal() && !one.Record.Deleting() && verdict.Refused() {
			holds[one.Record.UID()] = &storev1.Hold{Intent: effect.OfDelete(subject.Traits, one.GetLedger()), Cause: verdict.Cause}
		}
	}
	return holds
}

func recordsOf(all []doomed) []*store.Record {
	records := make([]*store.Record, len(all))
	for i, one := range all {
		records[i] = one.Record
	}
	return records
}

// survivors returns, by UID, the users of each doomed resource that would stay.
func survivors(tx *store.Tx, all []doomed) map[string][]*store.Record {
	going := make(map[string]bool, len(all))
	for _, one := range all {
		going[one.Record.UID()] = true
	}
	users := graph.Users(tx, recordsOf(all), store.Filter{Live: true, Limit: graph.UsersToName + len(all)})
	for uid := range users {
		users[uid] = slices.DeleteFunc(users[uid], func(user *store.Record) bool { return going[user.UID()] })
	}
	return users
}

// Unused returns those of the records that can be deleted together, since nothing that
// stays uses them or what they own. If that is not all, it also says what holds one back.
func Unused(tx *store.Tx, records []*store.Record) (free []*store.Record, holdup string) {
	for free = records; ; {
		all := Deletion{}.reach(tx, free)
		users, next := survivors(tx, all), slices.Clone(free)
		for _, one := range all {
			if live := users[one.Record.UID()]; len(live) > 0 {
				next[one.place] = nil
				holdup = cmp.Or(holdup, one.ShortName()+" is in use by "+graph.Name(one.Record, live))
			}
		}
		if next = slices.DeleteFunc(next, func(r *store.Record) bool { return r == nil }); len(next) == len(free) {
			return free, holdup
		}
		free = next
	}
}
