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

// applyChildren creates, updates and deletes a parent's children to match an answer. After an error, some may have
// changed, and the caller must undo that.
func applyChildren(w *write.Writer, parent *store.Record, children []child, outcome *Outcome) error {
	uid := parent.UID()
	ancestors, err := checkNesting(w, parent, children)
	if err != nil {
		return err
	}
	if children, err = checkSecrets(w, parent, children, outcome); err != nil {
		return err
	}
	if outcome.Moved, err = renameChildren(w, parent, children); err != nil {
		return err
	}
	parent = w.ByUID(uid)
	// The answer may ask to keep a renamed child under its old name.
	for _, from := range outcome.Moved {
		children = slices.DeleteFunc(slices.Clone(children), func(c child) bool { return c.key == from })
	}
	unwanted := unwantedChildren(w, parent, children)
	outcome.drops = dropping(parent).Unconsented(w, unwanted)
	// A plan continues past a hold, to show everything that would follow the approval.
	if !outcome.planning && anyUnapproved(w, outcome.drops) {
		return errHeld
	}
	known, _ := status.Parse(parent.Status()) // An unreadable status counts as not synced.
	synced := known.Get(status.Synced)
	firstSync := synced.Status != status.True || synced.ObservedGeneration != parent.Generation()

	e := w.EditChildren(syncOf(parent))
	for i, c := range children {
		live, err := cancelDrop(w, w.Get(c.key), uid)
		if err != nil {
			return err
		}
		_, listed := parent.GetComposite().GetChildren()[c.key]
		switch {
		case c.manifest == nil:
			outcome.postponed = append(outcome.postponed, c.key)
			if c.waitingFor != "" {
				outcome.Waiting = append(outcome.Waiting, Waiting{Key: c.key, For: c.waitingFor})
				outcome.stale = outcome.stale || live != nil
			}
		case live.Deleting():
			outcome.Blocker = "waiting for " + key.Short(c.key) + " to be deleted before it is created again; " +
				"`setpoint delete --cancel` may still keep it"
			outcome.Retry = outcome.Retry || live.GetParent() != uid
		case live == nil && listed:
			// The child was deleted after the answer was computed. That delete has woken the parent again.
			outcome.childDeleted = true
		case live != nil && live.GetParent() != uid && !mayAdopt(parent, live, ancestors):
			e.Refuse(i, c.key, nameTaken(w, parent, live))
		default:
			if outcome.planning {
				if c.manifest, err = withoutGuesses(w, parent, live, c.manifest); err != nil {
					return err
				}
			}
			adopt := parent.GetAdopt() && (firstSync || live == nil)
			if err := e.ApplyChild(i, c.manifest, parent, c.needs, adopt); err != nil {
				return err
			}
		}
	}
	// The inventory must be updated first, because Finish follows it in its search for cycles.
	updateInventory(w, uid, children)
	if outcome.Results, err = e.Finish(); err != nil {
		return err
	}
	if err := checkGenerated(w, children); err != nil {
		return err
	}
	return prune(w, parent, unwanted, outcome)
}

// mayAdopt reports whether a parent may take over an existing resource as its child. The ancestors are by UID.
func mayAdopt(parent, existing *store.Record, ancestors map[string]bool) bool {
	return parent.GetAdopt() && len(existing.Meta().GetOwnerReferences()) == 0 && !ancestors[existing.UID()]
}

// unwantedChildren returns the children that an answer leaves out. A child that is already being deleted is
// included only if the parent now gives more consent than that delete has.
func unwantedChildren(w *write.Writer, parent *store.Record, children []child) []*store.Record {
	wanted := make(map[string]bool, len(children))
	for _, c := range children {
		wanted[c.key] = true
	}
	return slices.DeleteFunc(ownership.Children(w, parent), func(r *store.Record) bool {
		k := r.Key()
		return wanted[k] || r.Deleting() && !consent.AllowsMore(consent.ForChild(parent, k), consent.Deletion(r))
	})
}

// hasDataAtRisk reports whether a child has been dropped, and it or one of its descendants still has an external
// resource or a held step.
func hasDataAtRisk(w *write.Writer, child *store.Record) bool {
	atRisk := func(r *store.Record) bool { return r.HasExternal() || r.GetHold() != nil }
	return child.GetDroppedByParent() && slices.ContainsFunc(append(ownership.Descendants(w, child), child), atRisk)
}

// dropsUnderWay reports whether the delete of a dropped child may still be held. Until it is past that point, the
// parent's edit has not taken effect.
func dropsUnderWay(w *write.Writer, parent *store.Record) bool {
	return slices.ContainsFunc(ownership.Children(w, parent), func(child *store.Record) bool {
		return hasDataAtRisk(w, child)
	})
}

// cancelDrop cancels the delete of a dropped child that its parent wants again, if that delete would destroy an
// external resource. It returns the updated child.
func cancelDrop(w *write.Writer, child *store.Record, parent string) (*store.Record, error) {
	if child.GetParent() != parent || !hasDataAtRisk(w, child) {
		return child, nil
	}
	if _, err := w.CancelDelete(child); err != nil {
		return nil, err
	}
	_, err := w.CancelDeletesBelow(child)
	return w.ByUID(child.UID()), err
}

// checkNesting returns the UIDs of a parent and its ancestors. It fails if the children would be nested too deeply,
// or below a resource of their own kind.
func checkNesting(w *write.Writer, parent *store.Record, children []child) (map[string]bool, error) {
	ancestors := map[string]bool{}
	for r := parent; r != nil; r = ownership.Parent(w, r) {
		ancestors[r.UID()] = true
		if len(children) > 0 && len(ancestors) >= limits.Generations {
			return nil, fault.New(fault.LimitExceeded,
				"its children would be nested deeper than the limit of %d levels", limits.Generations)
		}
		for _, c := range children {
			if kind, _, _ := key.Split(c.key); kind == r.KindName() {
				return nil, fault.New(fault.Invalid, "%s would lie below %s, and a kind cannot contain itself",
					key.Short(c.key), r.ShortName())
			}
		}
	}
	return ancestors, nil
}

// nameTaken explains that the name of a child belongs to a resource which the parent does not own.
func nameTaken(w *write.Writer, parent, live *store.Record) fault.Violation {
	for ownership.Composed(w, parent) {
		parent = ownership.Parent(w, parent)
	}
	problem := "exists and is not its child, so it is left as it is; delete or rename it, or apply " +
		parent.ShortName() + " with --adopt to take it over"
	if owners := live.Meta().GetOwnerReferences(); len(owners) > 0 {
		problem = fmt.Sprintf("belongs to %s/%s, so it is left as it is; rename one of them",
			strings.ToLower(owners[0].GetKind()), owners[0].GetName())
	}
	return fault.Violation{Reason: fault.NameTaken, Problem: problem}
}

// updateInventory adds the children that now exist to the inventory of the parent with a UID.
func updateInventory(w *write.Writer, uid string, children []child) {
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

// prune deletes the children that a parent no longer wants. A child that is still in use is postponed, because the
// other changes of this answer may have to take effect before that use ends.
func prune(w *write.Writer, parent *store.Record, unwanted []*store.Record, outcome *Outcome) error {
	if len(unwanted) == 0 {
		return nil
	}
	free, blocker := deletion.Unused(w, unwanted)
	if blocker != "" {
		outcome.Blocker = "a child that is no longer wanted cannot be deleted yet: " + blocker
		outcome.Retry = true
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
