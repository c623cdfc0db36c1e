package family

import (
	"fmt"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/limits"
	"github.com/setpoint/setpoint/internal/manifest"
	"github.com/setpoint/setpoint/internal/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/edit"
	"github.com/setpoint/setpoint/services/state/internal/fault"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// applyChildren makes a parent's children what an answer says. After an error, some may
// have changed, and the caller must undo that.
func (s Store) applyChildren(parent *store.Record, children []child, outcome *Outcome) error {
	tx, uid := s.Tx, store.UID(parent)
	above, err := lineage(tx, parent, children)
	if err != nil {
		return err
	}
	defer tx.Because(tx.Because("sync of " + manifest.ShortName(parent.GetResource())))
	known, _ := status.Parse(parent.GetResource().GetStatus()) // What cannot be read is no success.
	synced := known.Get(status.Synced)
	first := synced.Status != status.True || synced.ObservedGeneration != store.GenerationOf(parent)

	e, wanted := edit.New(tx, s.Key, s.Schedule), map[string]bool{}
	for i, c := range children {
		wanted[c.key] = true
		live, err := reprieve(tx, tx.Get(c.key), uid)
		if err != nil {
			return err
		}
		_, listed := parent.GetFamily().GetChildren()[c.key]
		switch {
		case c.manifest == nil:
			if c.waitingFor != "" {
				outcome.Waiting, outcome.stale = append(outcome.Waiting, Waiting{Key: c.key, For: c.waitingFor}), outcome.stale || live != nil
			}
		case store.Deleting(live):
			outcome.Holdup = "waiting for " + key.Short(c.key) + " to go, to make it anew; `setpoint delete --cancel` may still keep it"
			outcome.Retry = outcome.Retry || live.GetParent() != uid
		case live == nil && listed:
			// The answer rests on a child that has gone since, and that has woken the parent.
			outcome.changed = true
		case live != nil && live.GetParent() != uid && (!parent.GetAdopt() || len(live.GetResource().GetMetadata().GetOwnerReferences()) > 0 || above[store.UID(live)]):
			e.Refuse(i, c.key, taken(tx, parent, live))
		default:
			options := edit.Options{Adopt: parent.GetAdopt() && (first || live == nil), DeleteData: parent.GetReplaceData()}
			if err := e.ApplyChild(i, c.manifest, parent, c.needs, options); err != nil {
				return err
			}
		}
	}
	unwanted := slices.DeleteFunc(graph.Children(tx, parent), func(r *store.Record) bool {
		return wanted[key.Of(r.GetResource())] || store.Deleting(r) && (r.GetDeleteData() || !parent.GetReplaceData())
	})
	// The inventory comes first, since the search for cycles follows it.
	enlist(tx, uid, children)
	if outcome.Results, err = e.Finish(); err != nil {
		return err
	}
	return prune(tx, parent, unwanted, outcome)
}

// reprieve withdraws the delete of a child that its parent had dropped and wants again, if
// a thing would go with it. It returns the child as it then is.
func reprieve(tx *store.Tx, child *store.Record, parent string) (*store.Record, error) {
	if !child.GetDropped() || child.GetParent() != parent || !slices.ContainsFunc(append(graph.Descendants(tx, child), child), graph.HasThing) {
		return child, nil
	}
	defer tx.Because(tx.Because(""))
	if _, err := graph.Withdraw(tx, child); err != nil {
		return nil, err
	}
	_, err := graph.WithdrawBelow(tx, child)
	return tx.ByUID(store.UID(child)), err
}

// lineage returns the UIDs of a parent and its ancestors, unless children would make
// the family too deep, or make a kind contain itself.
func lineage(tx *store.Tx, parent *store.Record, children []child) (map[string]bool, error) {
	above := map[string]bool{}
	for r := parent; r != nil; r = graph.Parent(tx, r) {
		if above[store.UID(r)] = true; len(children) > 0 && len(above) >= limits.Generations {
			return nil, fault.New(fault.LimitExceeded, "its children would lie deeper than the limit of %d levels", limits.Generations)
		}
		for _, c := range children {
			if kind, _, _ := key.Split(c.key); kind == key.KindOf(r.GetResource()) {
				return nil, fault.New(fault.Invalid, "%s would lie below %s, and a kind cannot contain itself", key.Short(c.key), manifest.ShortName(r.GetResource()))
			}
		}
	}
	return above, nil
}

func taken(tx *store.Tx, parent, live *store.Record) fault.Violation {
	for graph.Composed(tx, parent) {
		parent = graph.Parent(tx, parent)
	}
	problem := "exists and is not its child, so it is left as it is; delete or rename it, or apply " + manifest.ShortName(parent.GetResource()) + " with --adopt to take it over"
	if owners := live.GetResource().GetMetadata().GetOwnerReferences(); len(owners) > 0 {
		problem = fmt.Sprintf("belongs to %s/%s, so it is left as it is; rename one of them", strings.ToLower(owners[0].GetKind()), owners[0].GetName())
	}
	return fault.Violation{Reason: fault.NameTaken, Problem: problem}
}

// enlist adds the children that now exist to the inventory of the parent with a UID.
func enlist(tx *store.Tx, uid string, children []child) {
	next := store.Clone(tx.ByUID(uid))
	if next.Family.Children == nil {
		next.Family.Children = map[string]string{}
	}
	for _, c := range children {
		if r := tx.Get(c.key); r.GetParent() == uid {
			next.Family.Children[c.key] = store.UID(r)
		}
	}
	tx.Put(next)
}

// prune deletes the children that a parent no longer wants. One that is in use waits,
// since it may take the other changes of this answer to end that use.
func prune(tx *store.Tx, parent *store.Record, unwanted []*store.Record, outcome *Outcome) error {
	if len(unwanted) == 0 {
		return nil
	}
	free, holdup := edit.Unused(tx, unwanted)
	if holdup != "" {
		outcome.Holdup, outcome.Retry = "a child that is no longer wanted cannot go yet: "+holdup, true
	}
	results, err := edit.Deletion{DeleteData: parent.GetReplaceData(), Verb: edit.Drop}.Run(tx, free)
	for _, result := range results {
		result.Outcome = apiv1.Outcome_OUTCOME_PRUNED
	}
	outcome.Results = append(outcome.Results, results...)
	return err
}
