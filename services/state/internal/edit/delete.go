package edit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/setpoint/setpoint/internal/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/fault"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/inputs"
	"github.com/setpoint/setpoint/services/state/internal/key"
	"github.com/setpoint/setpoint/services/state/internal/kinds"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Deletion is how many resources are deleted together.
type Deletion struct {
	DeleteData, Abandon, OrphanChildren bool
	// Verb is set if no request names the resources, and says what is done to them: "prune".
	Verb string
}

// doomed is a resource that a deletion would remove.
type doomed struct {
	*store.Record
	// place is that of the named resource which it is, or which it lies below.
	place int
	below bool
}

// Run deletes the records, all or nothing. A nil one counts as missing.
func (d Deletion) Run(tx *store.Tx, records []*store.Record) ([]*apiv1.Result, error) {
	if err := d.check(tx, records); err != nil {
		return nil, err
	}
	var marked []*store.Record
	results := make([]*apiv1.Result, len(records))
	for i, r := range records {
		if results[i] = (&apiv1.Result{Outcome: apiv1.Outcome_OUTCOME_MISSING}); r == nil {
			continue
		}
		next, err := d.mark(tx, tx.ByUID(store.UID(r)))
		if err != nil {
			return nil, err
		}
		results[i].Outcome, results[i].Resource, marked = apiv1.Outcome_OUTCOME_DELETED, next.GetResource(), append(marked, next)
	}
	inputs.LoadRelated(tx, marked)
	for i, r := range records {
		if r = current(tx, r); d.Abandon && r != nil && (graph.Kind(tx, r).Pausable() || r.GetFamily() != nil) {
			if err := graph.ReleaseChildren(tx, r); err != nil {
				return nil, err
			}
			results[i].Warning = abandon(tx, r)
		}
	}
	err := graph.Carry(tx, marked)
	for i, r := range records {
		if still := current(tx, r); still != nil {
			results[i].Outcome, results[i].Resource = apiv1.Outcome_OUTCOME_DELETING, still.GetResource()
		}
	}
	return results, err
}

func current(tx *store.Tx, r *store.Record) *store.Record {
	if r == nil {
		return nil
	}
	return tx.ByUID(store.UID(r))
}

func (d Deletion) mark(tx *store.Tx, live *store.Record) (*store.Record, error) {
	// Once asked for, the children stay: a repeat without the flag must not cost them.
	if d.OrphanChildren && live.GetFamily() != nil {
		live = store.Clone(live)
		live.Family.OrphanChildren = true
		tx.Put(live)
	}
	return graph.Mark(tx, live, d.DeleteData)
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
		place, name := one.place, key.Short(key.Of(records[one.place].GetResource()))
		if d.Verb != "" {
			place, name = fault.Unlisted, d.Verb+" "+name
		}
		for _, v := range problems {
			if one.below {
				v.Problem = "owns " + manifest.ShortName(one.GetResource()) + ", which " + v.Problem
			}
			violations.Add(place, name, v)
		}
	}
	for i, one := range all {
		if !graph.HasThing(one.Record) || one.GetDeleteData() || records[one.place].GetDeleteData() || d.DeleteData || d.Abandon {
			continue
		}
		envelope, err := kinds.ParseEnvelope(store.Declared(one.Record))
		if err != nil {
			return err
		}
		if why := protection(graph.Kind(tx, one.Record), one.Record, envelope); why != "" {
			keep := "set spec.deletionPolicy to Orphan"
			if one.below && d.Verb == "" {
				keep = "pass --cascade=orphan"
			}
			refuse(i, fault.Violation{Reason: fault.Protected, Problem: "is protected, because it " + why + "; pass --delete-data to destroy it, or " + keep + " to keep it"})
		}
	}
	users := survivors(tx, all)
	for i, one := range all {
		if live := users[store.UID(one.Record)]; len(live) > 0 {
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
		going[store.UID(one.Record)] = true
	}
	users := graph.Users(tx, recordsOf(all), store.Filter{Live: true, Limit: graph.UsersToName + len(all)})
	for uid := range users {
		users[uid] = slices.DeleteFunc(users[uid], func(user *store.Record) bool { return going[store.UID(user)] })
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
			if live := users[store.UID(one.Record)]; len(live) > 0 {
				next[one.place] = nil
				holdup = cmp.Or(holdup, manifest.ShortName(one.GetResource())+" is in use by "+graph.Name(one.Record, live))
			}
		}
		if next = slices.DeleteFunc(next, func(r *store.Record) bool { return r == nil }); len(next) == len(free) {
			return free, holdup
		}
		free = next
	}
}

// abandon drops a resource's record, and says what its user should know.
func abandon(tx *store.Tx, r *store.Record) (warning string) {
	switch l := r.GetLedger(); {
	case l.GetDeleted():
		warning = "its thing had been deleted already"
	case l.GetDeleteUnresolved():
		warning = "a delete had been sent, and may yet be carried out"
	case l.GetCreateUnresolved():
		warning = "a create had been sent; if it makes a thing, no resource manages that"
	}
	event := store.Event{
		Key: key.Of(r.GetResource()), UID: store.UID(r), Type: apiv1.EventType_EVENT_TYPE_NORMAL, Reason: "Abandoned",
		Message: fmt.Sprintf("%s dropped the resource and left %q as it is", tx.Actor(), graph.ExternalName(graph.Kind(tx, r), r)),
	}
	if !graph.Kind(tx, r).Managed() {
		event.Message = tx.Actor() + " dropped the resource, and left all that it had made as it is"
	}
	if warning != "" {
		event.Type, event.Message = apiv1.EventType_EVENT_TYPE_WARNING, event.Message+"; "+warning
	}
	tx.Record(event)
	graph.Remove(tx, r, true)
	return warning
}
