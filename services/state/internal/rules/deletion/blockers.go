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

// AwaitedChildren says which children the delete of a parent waits for and why, or
// returns "". It passes over those that only wait for their siblings.
func AwaitedChildren(tx rules.Reader, parent *store.Record) string {
	children, needed := ownership.Children(tx, parent), map[string]bool{}
	for _, child := range children {
		for _, k := range child.ReferenceKeys() {
			needed[k] = true
		}
	}
	first := slices.DeleteFunc(slices.Clone(children), func(child *store.Record) bool {
		return slices.ContainsFunc(references.KeysInUse(child), func(k string) bool { return needed[k] })
	})
	if len(first) == 0 {
		if first = children; len(first) == 0 {
			return ""
		}
	}
	var why string
	for _, child := range first {
		s, _ := status.Parse(child.Status()) // What cannot be read explains nothing.
		if failing := s.Get(status.Synced).Reason == status.ReconcileError; s.NotReadyMessage() != "" && (why == "" || failing) {
			if why = "; " + key.Short(child.Key()) + ": " + s.NotReadyMessage(); failing {
				break
			}
		}
	}
	return "waiting for its children to go: " + references.ListNames(parent, first) + why
}

// Blocker says what keeps the delete of r from going ahead, its children apart, or returns "".
func Blocker(tx rules.Reader, r *store.Record, users []*store.Record) string {
	if r.GetPaused() {
		return pause.Message(r)
	}
	// A child that uses its owner goes before it in any case.
	if users = slices.DeleteFunc(slices.Clone(users), func(user *store.Record) bool { return user.GetParent() == r.UID() }); len(users) > 0 {
		return "waiting for its users to go: " + references.ListVisibleNames(r, users)
	}
	if finalizers := r.UserFinalizers(); len(finalizers) > 0 {
		return "waiting for its finalizers to be removed: " + strings.Join(finalizers, ", ")
	}
	// No policy consents to any other delete, so each protected child is judged at its Mark.
	byPolicy := !r.GetDeleteData() && !r.GetComposite().GetOrphanChildren() && r.GetComposite() != nil && consent.Deletion(r).GetType() == consent.Delete
	if child := Unconfirmed(tx, r); child != nil && byPolicy {
		return "its latest spec has not reached " + child.ShortName() + ", which is protected; delete it again with --delete-data or --cascade=orphan, or withdraw the delete with --cancel"
	}
	return ""
}

// ShowDeleting puts into the status of r, which has yet to be Put, that it is
// being deleted, and what holds that up, if anything.
func ShowDeleting(tx rules.Reader, r *store.Record, holdup string) error {
	s, err := status.Parse(r.Status())
	if err != nil {
		return err
	}
	s.Set(status.Condition{
		Type: status.Ready, Status: status.False, Reason: status.Deleting, Message: holdup,
		ObservedGeneration: s.Get(status.Ready).ObservedGeneration,
	}, tx.Now())
	if r.GetPaused() {
		pause.SetCondition(tx, r, &s)
	} else if kind := tx.KindOf(r); holdup != "" && kind.HasPasses() {
		synced := status.Condition{
			Type: status.Synced, Status: status.False, Reason: status.WaitingForDependency, Message: holdup,
			ObservedGeneration: r.Generation(),
		}
		// A step that was held before the delete is not what holds the delete up.
		if held := holds.DescribeBelow(tx, r); held != "" && slices.ContainsFunc(ownership.Children(tx, r), (*store.Record).Deleting) {
			synced.Reason, synced.Message = status.AwaitingApproval, held
		}
		s.Set(synced, tx.Now())
	}
	r.Resource.Status = s.String()
	return nil
}
