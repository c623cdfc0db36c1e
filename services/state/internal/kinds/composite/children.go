package composite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/deletion"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// applyChildren makes a parent's children what an answer says. After an error, some may
// have changed, and the caller must undo that.
func applyChildren(w *write.Writer, parent *store.Record, children []child, outcome *Outcome) error {
	uid := parent.UID()
	above, err := lineage(w, parent, children)
	if err != nil {
		return err
	}
	if outcome.Moved, err = renameChildren(w, parent, children); err != nil {
		return err
	}
	parent = w.ByUID(uid)
	// The answer may keep a former child under the name that it has just lost.
	for _, from := range outcome.Moved {
		children = slices.DeleteFunc(slices.Clone(children), func(c child) bool { return c.key == from })
	}
	unwanted := unwantedChildren(w, parent, children)
	// A plan goes on, to show all that would follow the approval.
	if outcome.drops = dropping(parent).Unconsented(w, unwanted); !outcome.planning && anyUnapproved(w, outcome.drops) {
		return errHeld
	}
	known, _ := status.Parse(parent.Status()) // What cannot be read is no success.
	synced := known.Get(status.Synced)
	first := synced.Status != status.True || synced.ObservedGeneration != parent.Generation()

	e := w.EditChildren(syncOf(parent))
	for i, c := range children {
		live, err := reprieve(w, w.Get(c.key), uid)
		if err != nil {
			return err
		}
		_, listed := parent.GetComposite().GetChildren()[c.key]
		switch {
		case c.manifest == nil:
			outcome.postponed = append(outcome.postponed, c.key)
			if c.waitingFor != "" {
				outcome.Waiting, outcome.stale = append(outcome.Waiting, Waiting{Key: c.key, For: c.waitingFor}), outcome.stale || live != nil
			}
		case live.Deleting():
			outcome.Holdup = "waiting for " + key.Short(c.key) + " to go, to make it anew; `setpoint delete --cancel` may still keep it"
			outcome.Retry = outcome.Retry || live.GetParent() != uid
		case live == nil && listed:
			// The answer rests on a child that has gone since, and that has woken the parent.
			outcome.changed = true
		case live != nil && live.GetParent() != uid && (!parent.GetAdopt() || len(live.Meta().GetOwnerReferences()) > 0 || above[live.UID()]):
			e.Refuse(i, c.key, taken(w, parent, live))
		default:
			if err := e.ApplyChild(i, c.manifest, parent, c.needs, parent.GetAdopt() && (first || live == nil)); err != nil {
				return err
			}
		}
	}
	// The inventory comes first, since the search for cycles follows it.
	enlist(w, uid, children)
	if outcome.Results, err = e.Finish(); err != nil {
		return err
	}
	return prune(w, parent, unwanted, outcome)
}

// unwantedChildren returns the children that an answer leaves out. One that is being deleted
// is among them only if the parent has more consent to give.
func unwantedChildren(w *write.Writer, parent *store.Record, children []child) []*store.Record {
	wanted := make(map[string]bool, len(children))
	for _, c := range children {
		wanted[c.key] = true
	}
	return slices.DeleteFunc(ownership.Children(w, parent), func(r *store.Record) bool {
		k := r.Key()
		return wanted[k] || r.Deleting() && !consent.Allows(consent.ForChild(parent, k), consent.Deletion(r))
	})
}

// stillToLose reports whether a child has been dropped, and it or one of its descendants still
// has an external resource or is held.
func stillToLose(w *write.Writer, child *store.Record) bool {
	return child.GetDroppedByParent() && slices.ContainsFunc(append(ownership.Descendants(w, child), child), func(r *store.Record) bool {
		return r.HasExternal() || r.GetHold() != nil
	})
}

// dropsUnderWay reports whether a delete that a parent has begun may yet be held, so that its edit is not live.
func dropsUnderWay(w *write.Writer, parent *store.Record) bool {
	return slices.ContainsFunc(ownership.Children(w, parent), func(child *store.Record) bool { return stillToLose(w, child) })
}

// reprieve withdraws the delete of a child that its parent had dropped and wants again, if
// a thing would go with it. It returns the child as it then is.
func reprieve(w *write.Writer, child *store.Record, parent string) (*store.Record, error) {
	if child.GetParent() != parent || !stillToLose(w, child) {
		return child, nil
	}
	if _, err := w.CancelDelete(child); err != nil {
		return nil, err
	}
	_, err := w.CancelDeletesBelow(child)
	return w.ByUID(child.UID()), err
}

// lineage returns the UIDs of a parent and its ancestors, unless children would make
// the family too deep, or make a kind contain itself.
func lineage(w *write.Writer, parent *store.Record, children []child) (map[string]bool, error) {
	above := map[string]bool{}
	for r := parent; r != nil; r = ownership.Parent(w, r) {
		if above[r.UID()] = true; len(children) > 0 && len(above) >= limits.Generations {
			return nil, fault.New(fault.LimitExceeded, "its children would lie deeper than the limit of %d levels", limits.Generations)
		}
		for _, c := range children {
			if kind, _, _ := key.Split(c.key); kind == r.KindName() {
				return nil, fault.New(fault.Invalid, "%s would lie below %s, and a kind cannot contain itself", key.Short(c.key), r.ShortName())
			}
		}
	}
	return above, nil
}

func taken(w *write.Writer, parent, live *store.Record) fault.Violation {
	for ownership.Composed(w, parent) {
		parent = ownership.Parent(w, parent)
	}
	problem := "exists and is not its child, so it is left as it is; delete or rename it, or apply " + parent.ShortName() + " with --adopt to take it over"
	if owners := live.Meta().GetOwnerReferences(); len(owners) > 0 {
		problem = fmt.Sprintf("belongs to %s/%s, so it is left as it is; rename one of them", strings.ToLower(owners[0].GetKind()), owners[0].GetName())
	}
	return fault.Violation{Reason: fault.NameTaken, Problem: problem}
}

// enlist adds the children that now exist to the inventory of the parent with a UID.
func enlist(w *write.Writer, uid string, children []child) {
	next := w.ByUID(uid).Clone()
	if next.Composite.Children == nil {
		next.Composite.Children = map[string]string{}
	}
	for _, c := range children {
		if r := w.Get(c.key); r.GetParent() == uid {
			next.Composite.Children[c.key] = r.UID()
		}
	}
	w.UpdateStatus(next)
}

// prune deletes the children that a parent no longer wants. One that is in use waits,
// since it may take the other changes of this answer to end that use.
func prune(w *write.Writer, parent *store.Record, unwanted []*store.Record, outcome *Outcome) error {
	if len(unwanted) == 0 {
		return nil
	}
	free, holdup := deletion.Unused(w, unwanted)
	if holdup != "" {
		outcome.Holdup, outcome.Retry = "a child that is no longer wanted cannot go yet: "+holdup, true
	}
	for _, r := range unwanted {
		if !slices.Contains(free, r) {
			outcome.postponed = append(outcome.postponed, r.Key())
		}
	}
	results, err := w.Delete(dropping(parent), free)
	for _, result := range results {
		result.Outcome = apiv1.Outcome_OUTCOME_PRUNED
	}
	outcome.Results = append(outcome.Results, results...)
	return err
}
