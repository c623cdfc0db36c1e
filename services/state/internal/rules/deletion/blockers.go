package deletion

import (
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/holds"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/rules/pause"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// AwaitedChildren says which children the delete of a parent is waiting for and why, or returns "". It leaves out
// the children that are only waiting for their siblings.
func AwaitedChildren(tx rules.Reader, parent *store.Record) string {
	children := ownership.Children(tx, parent)
	if len(children) == 0 {
		return ""
	}
	needed := map[string]bool{}
	for _, child := range children {
		for _, k := range child.ReferenceKeys() {
			needed[k] = true
		}
	}
	awaited := slices.DeleteFunc(slices.Clone(children), func(child *store.Record) bool {
		return slices.ContainsFunc(references.KeysInUse(child), func(k string) bool { return needed[k] })
	})
	if len(awaited) == 0 {
		awaited = children
	}
	return "waiting for its children to go: " + references.ListNames(parent, awaited) + explainDelay(awaited)
}

// explainDelay returns the problem of the first child that is failing, or else of the first that has any problem.
func explainDelay(children []*store.Record) string {
	var first string
	for _, child := range children {
		s, _ := status.Parse(child.Status()) // An unreadable status shows no problem.
		if s.NotReadyMessage() == "" {
			continue
		}
		explanation := "; " + key.Short(child.Key()) + ": " + s.NotReadyMessage()
		if s.Get(status.Synced).Reason == status.ReconcileError {
			return explanation
		}
		if first == "" {
			first = explanation
		}
	}
	return first
}

// Blocker says what the delete of r is waiting for, apart from its children, or returns "".
func Blocker(tx rules.Reader, r *store.Record, users []*store.Record) string {
	if r.GetPaused() {
		return pause.Message(r)
	}
	if pause.Covers(tx, r) {
		return "the delete waits, because an owner is paused"
	}
	// A child that uses its owner does not count, since it is deleted before the owner anyway.
	users = slices.DeleteFunc(slices.Clone(users), func(user *store.Record) bool { return user.GetParent() == r.UID() })
	if len(users) > 0 {
		return "waiting for its users to go: " + references.ListVisibleNames(r, users)
	}
	if finalizers := r.UserFinalizers(); len(finalizers) > 0 {
		return "waiting for its finalizers to be removed: " + strings.Join(finalizers, ", ")
	}
	// Only a requested delete can rely on the children's policies. In any other, each protected child is checked at
	// its own Mark.
	deletesChildren := r.GetComposite() != nil && !r.GetComposite().GetOrphanChildren()
	reliesOnPolicies := deletesChildren && !r.GetDeleteData() && consent.Deletion(r).GetType() == consent.Delete
	if child := Unconfirmed(tx, r); child != nil && reliesOnPolicies {
		return "its latest spec has not reached " + child.ShortName() + ", which is protected; " +
			"delete it again with --delete-data or --cascade=orphan, or withdraw the delete with --cancel"
	}
	return ""
}

// ShowDeleting sets r's status to say that it is being deleted, and what blocks that, if anything. The caller
// stores r.
func ShowDeleting(tx rules.Reader, r *store.Record, blocker string) error {
	s, err := status.Parse(r.Status())
	if err != nil {
		return err
	}
	s.Set(status.Condition{
		Type: status.Ready, Status: status.False, Reason: status.Deleting, Message: blocker,
		ObservedGeneration: s.Get(status.Ready).ObservedGeneration,
	}, tx.Now())
	if r.GetPaused() {
		pause.SetCondition(tx, r, &s)
	} else if blocker != "" && tx.KindOf(r).HasPasses() {
		synced := status.Condition{
			Type: status.Synced, Status: status.False, Reason: status.WaitingForDependency, Message: blocker,
			ObservedGeneration: r.Generation(),
		}
		// A step that was held before the children's deletes began does not block this delete.
		held := holds.DescribeBelow(tx, r)
		if held != "" && slices.ContainsFunc(ownership.Children(tx, r), (*store.Record).Deleting) {
			synced.Reason, synced.Message = status.AwaitingApproval, held
		}
		s.Set(synced, tx.Now())
	}
	r.Resource.Status = s.String()
	return nil
}
