package graph

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// settleRounds is how long a chain Settle removes by itself. The rest of a longer
// one follows by wake-ups.
const settleRounds = 4

// Settle takes records that are being deleted as far as they go without a
// provider. It removes those that have nothing outside, makes those that are held
// up say by what, and returns the UIDs of the others, which need a pass.
func Settle(tx *store.Tx, uids []string) (map[string]bool, error) {
	needPass := map[string]bool{}
	for round := 1; len(uids) > 0; round++ {
		var records []*store.Record
		for _, uid := range uids {
			if r := tx.ByUID(uid); r != nil {
				records = append(records, r)
			}
		}
		users := Users(tx, records, store.Filter{Limit: UsersToName})
		var held []string
		removed := false
		for _, was := range records {
			// Removing an earlier one may have taken its connection secret along.
			r := tx.ByUID(was.UID())
			if r != nil && r.GetFamily() != nil && holdup(tx, r, users[r.UID()]) == "" {
				if err := dismissChildren(tx, r); err != nil {
					return nil, err
				}
			}
			switch {
			case r == nil:
			case holdup(tx, r, users[r.UID()]) != "" || len(Children(tx, r)) > 0:
				held = append(held, r.UID())
			case r.HasExternal() || r.GetLedger().GetCall() != nil || r.GetLedger().GetHoldUntil().AsTime().After(tx.Now()):
				needPass[r.UID()] = true
			default:
				allowed, err := authorizeRemoval(tx, r)
				if err != nil {
					return nil, err
				}
				if !allowed {
					held = append(held, r.UID())
					continue
				}
				// If it has a connection secret, that is for a thing which it only watched.
				Remove(tx, r, true)
				removed = true
			}
		}
		if uids = held; !removed || round == settleRounds {
			return needPass, explainHoldups(tx, held, users)
		}
	}
	return needPass, nil
}

// Carry settles the deletes of records, and asks for the passes that they need.
func Carry(tx *store.Tx, records []*store.Record) error {
	uids := make([]string, len(records))
	for i, r := range records {
		uids[i] = r.UID()
	}
	needPass, err := Settle(tx, uids)
	for _, uid := range uids {
		if needPass[uid] {
			tx.Wake(uid, tx.Lane())
		}
	}
	return err
}

// Mark accepts the delete of a record, and returns it as it then is. That starts a new
// generation, so that a pass under way may begin no write. Why is for its history.
func Mark(tx *store.Tx, live *store.Record, cause *consent.Cause, why string) (*store.Record, error) {
	if live.Deleting() && !live.GetCancelling() && !consent.Allows(cause, consent.Deletion(live)) {
		return live, nil
	}
	next := live.Clone()
	next.Deletion, next.DeleteData, next.Cancelling = cause, consent.Flagged(cause), false
	next.Pending, next.Hold = nil, nil
	tx.Renew(next, why)
	if !live.Deleting() {
		next.Resource.Metadata.DeletionTimestamp = timestamppb.New(tx.Now())
	}
	if err := errors.Join(HideHold(next), ShowDeleting(tx, next, "")); err != nil {
		return nil, err
	}
	tx.Put(next)
	return next, nil
}

// holdup says what keeps the delete of r from going ahead, its children apart, or returns "".
func holdup(tx *store.Tx, r *store.Record, users []*store.Record) string {
	if r.GetPaused() {
		return pauseMessage(r)
	}
	// A child that uses its owner goes before it in any case.
	if users = slices.DeleteFunc(slices.Clone(users), func(user *store.Record) bool { return user.GetParent() == r.UID() }); len(users) > 0 {
		return "waiting for its users to go: " + NameWithin(r, users)
	}
	if finalizers := r.UserFinalizers(); len(finalizers) > 0 {
		return "waiting for its finalizers to be removed: " + strings.Join(finalizers, ", ")
	}
	// No policy consents to any other delete, so each protected child is judged at its Mark.
	byPolicy := !r.GetDeleteData() && !r.GetFamily().GetOrphanChildren() && r.GetFamily() != nil && consent.Deletion(r).GetType() == consent.Delete
	if child := Unconfirmed(tx, r); child != nil && byPolicy {
		return "its latest spec has not reached " + child.ShortName() + ", which is protected; delete it again with --delete-data or --cascade=orphan, or withdraw the delete with --cancel"
	}
	if node := NodeOf(tx, r); node.GetNode() != nil && !node.GetNode().GetLost() && !pod.ParseStatus(r.Status()).Finished() {
		return "waiting for " + node.ShortName() + " to stop it"
	}
	return ""
}

// NodeOf returns the Node that a Pod is bound to, or nil.
func NodeOf(tx *store.Tx, r *store.Record) *store.Record {
	if name := r.Meta().GetLabels()[pod.NodeLabel]; name != "" && r.KindName() == catalog.Pod {
		return tx.Get(key.New(catalog.Node, "", name))
	}
	return nil
}

func explainHoldups(tx *store.Tx, uids []string, users map[string][]*store.Record) error {
	for _, uid := range uids {
		r := tx.ByUID(uid)
		if r == nil {
			continue
		}
		r = r.Clone()
		if err := errors.Join(ShowDeleting(tx, r, cmp.Or(holdup(tx, r, users[uid]), awaitedChildren(tx, r))), ShowHold(r)); err != nil {
			return err
		}
		tx.Put(r)
	}
	return nil
}

// ShowDeleting puts into the status of r, which has yet to be Put, that it is
// being deleted, and what holds that up, if anything.
func ShowDeleting(tx *store.Tx, r *store.Record, holdup string) error {
	s, err := status.Parse(r.Status())
	if err != nil {
		return err
	}
	s.Set(status.Condition{
		Type: status.Ready, Status: status.False, Reason: status.Deleting, Message: holdup,
		ObservedGeneration: s.Get(status.Ready).ObservedGeneration,
	}, tx.Now())
	if r.GetPaused() {
		showPaused(tx, r, &s)
	} else if kind := tx.KindOf(r); holdup != "" && !kind.Data() && !kind.External() {
		synced := status.Condition{
			Type: status.Synced, Status: status.False, Reason: status.WaitingForDependency, Message: holdup,
			ObservedGeneration: r.Generation(),
		}
		// A step that was held before the delete is not what holds the delete up.
		if held := HeldBelow(tx, r); held != "" && slices.ContainsFunc(Children(tx, r), (*store.Record).Deleting) {
			synced.Reason, synced.Message = status.AwaitingApproval, held
		}
		s.Set(synced, tx.Now())
	}
	r.Resource.Status = s.String()
	return nil
}

// Undelete withdraws the delete of r, which has yet to be Put, and the consent to it. Why is for its history.
func Undelete(tx *store.Tx, r *store.Record, why string) error {
	r.Resource.Metadata.DeletionTimestamp, r.DeleteData, r.Cancelling, r.Dropped = nil, false, false, false
	if r.GetFamily() != nil {
		r.Family.OrphanChildren = false
	}
	r.Deletion = nil
	consent.Withdraw(r)
	tx.Renew(r, why)
	tx.Record(store.Event{
		Key: r.Key(), UID: r.UID(), Type: apiv1.EventType_EVENT_TYPE_NORMAL, Reason: "DeleteCancelled", Message: "the delete was withdrawn",
	})
	if tx.KindOf(r).Data() {
		return errors.Join(HideHold(r), ShowStored(tx, r))
	}
	s, err := status.Parse(r.Status())
	if err != nil {
		return err
	}
	s.Set(status.Condition{
		Type: status.Ready, Status: status.False, Reason: status.Unavailable, Message: "it has not been observed since its delete was withdrawn",
		ObservedGeneration: s.Get(status.Ready).ObservedGeneration,
	}, tx.Now())
	if s.Remove(status.Synced); r.GetPaused() {
		showPaused(tx, r, &s)
	}
	r.Resource.Status = s.String()
	tx.Wake(r.UID(), workerv1.Lane_LANE_EDIT)
	return nil
}

// Remove drops a record with all that hangs on it. If its thing is left behind, so
// is its connection secret, which may hold the only copy of a password.
func Remove(tx *store.Tx, r *store.Record, leftBehind bool) {
	kind := tx.KindOf(r)
	Rebind(tx, r, nil)
	tx.Remove(r)
	ReleaseConnectionSecret(tx, r, leftBehind)
	WakeHeldUp(tx, r)
	WakeHints(tx, r)
	if source := tx.Get(kind.Source()); source.Deleting() {
		tx.Wake(source.UID(), workerv1.Lane_LANE_EDIT)
	}
	// It may have been the only user to meet the config's error.
	if config := tx.Get(r.ConfigKey()); kind.Managed() && Unreachable(config) {
		tx.Wake(config.UID(), workerv1.Lane_LANE_BULK)
	}
	// The owner of a connection secret writes it again.
	if owner := Owner(tx, r); owner != nil {
		tx.Wake(owner.UID(), workerv1.Lane_LANE_EDIT)
	}
	if registers(r) {
		tx.SetKinds(r.Key())
	}
	if kind.Name == catalog.Node {
		tx.WakeUsers(key.OnNode(r.Name()), workerv1.Lane_LANE_EDIT)
	}
}

// WakeHeldUp wakes the deletes that may have been waiting for r's references to go.
func WakeHeldUp(tx *store.Tx, r *store.Record) {
	for _, k := range r.ReferenceKeys() {
		for _, going := range Going(tx, k) {
			tx.Wake(going.UID(), workerv1.Lane_LANE_EDIT)
		}
	}
}

// Going returns the deletes that a reference to a key holds up.
func Going(tx *store.Tx, k string) []*store.Record {
	used := tx.Get(k)
	return slices.DeleteFunc([]*store.Record{used, Owner(tx, used)}, func(r *store.Record) bool { return !r.Deleting() })
}
