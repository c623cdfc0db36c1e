package graph

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// SetHold holds a step of r, which has yet to be Put. A step that was held already keeps its time.
func SetHold(tx *store.Tx, r *store.Record, hold *storev1.Hold) {
	was := r.GetHold()
	if r.Hold = hold; was != nil && was.GetIntent().GetId() == hold.GetIntent().GetId() {
		hold.Time = was.GetTime()
		return
	}
	hold.Time = timestamppb.New(tx.Now())
	tx.Record(store.Event{
		Key: r.Key(), UID: r.UID(), Type: apiv1.EventType_EVENT_TYPE_WARNING,
		Reason: status.AwaitingApproval, Message: HoldMessage(r, hold),
	})
}

// HoldMessage says what a held step of r would lose, and how to approve or undo it.
func HoldMessage(r *store.Record, hold *storev1.Hold) string {
	meta, cause := r.Meta(), hold.GetCause()
	command := func(verb string, flags ...string) string {
		return manifest.Command(verb, r.KindName(), meta.GetNamespace(), meta.GetName(), flags...)
	}
	why, undo := "", "undo that change"
	if hold.GetPastLimit() {
		why = fmt.Sprintf(" and is past the --max-deletes %d of its request", consent.MaxDeletes(cause))
	}
	switch e := hold.GetIntent().GetEffect(); {
	case e == effect.Overwrite:
		undo = "run " + command("delete", "--abandon")
	case e == effect.Delete && cause.GetType() == consent.Delete:
		undo = "run " + command("delete", "--cancel")
	case e == effect.Delete && r.Bound():
		undo += ", or set its spec.deletionPolicy to Orphan"
	case cause.GetKey() == "":
		undo = "change the spec to match"
	}
	return fmt.Sprintf("the %s is held for approval, since it would lose %s%s; it was caused by %s; to go ahead, run %s; to keep it, %s",
		effect.Name(hold.GetIntent().GetEffect()), hold.GetIntent().GetLoss(), why, consent.Describe(cause), command("approve"), undo)
}

// HoldForecast says, for a plan, that a step would be held and what would let it through.
func HoldForecast(hold *storev1.Hold) string {
	const held = "it would be held for approval"
	switch intent, cause := hold.GetIntent(), hold.GetCause(); {
	case hold.GetPastLimit():
		return fmt.Sprintf("%s, since it is past --max-deletes %d", held, consent.MaxDeletes(cause))
	case intent.GetEffect() == effect.Overwrite:
		return held + " without --adopt"
	case intent.GetOverwrites() || consent.Flagged(cause) || cause.GetKey() == "":
		return held
	default:
		return held + " without --delete-data"
	}
}

// ShowHold puts r's hold, if it has one, into its status. R has yet to be Put.
func ShowHold(r *store.Record) error {
	if r.GetHold() == nil || r.GetPaused() {
		return nil
	}
	s, err := status.Parse(r.Status())
	if err != nil {
		return err
	}
	// A resolve goes by this reason, and the parent that would drop the resource shows the hold.
	if r.GetHold().GetDroppedBy() != "" && status.Parked(s.Get(status.Synced).Reason) {
		return nil
	}
	s.Remove(status.Synced)
	s.Set(status.Condition{
		Type: status.Synced, Status: status.False, Reason: status.AwaitingApproval,
		Message: HoldMessage(r, r.GetHold()), ObservedGeneration: r.Generation(),
	}, r.GetHold().GetTime().AsTime())
	r.Resource.Status = s.String()
	return nil
}

// HideHold takes a hold that has ended out of the status of r, which has yet to be Put.
func HideHold(r *store.Record) error {
	s, err := status.ParseOpen(r.Status())
	if err == nil && s.Get(status.Synced).Reason == status.AwaitingApproval {
		s.Remove(status.Synced)
		r.Resource.Status = s.String()
	}
	return err
}

// HeldBelow describes the steps that are held among r's descendants, or returns "".
func HeldBelow(tx *store.Tx, r *store.Record) string {
	var held []*store.Record
	for _, child := range Children(tx, r) {
		if child.GetHold() != nil {
			held = append(held, child)
		} else if showsHold(child) {
			held = append(held, slices.DeleteFunc(Descendants(tx, child), func(below *store.Record) bool { return below.GetHold() == nil })...)
		}
	}
	return DescribeHeld(r, held)
}

// showsHold reports whether a resource's status tells of a hold at its generation. An edit may have undone an earlier one.
func showsHold(r *store.Record) bool {
	if !strings.Contains(r.Status(), status.AwaitingApproval) {
		return false
	}
	s, _ := status.ParseOpen(r.Status()) // What cannot be read tells of none.
	synced := s.Get(status.Synced)
	return synced.Reason == status.AwaitingApproval && synced.ObservedGeneration >= r.Generation()
}

// DescribeHeld words, for r's status, the held steps of some of its descendants.
func DescribeHeld(r *store.Record, held []*store.Record) string {
	if len(held) == 0 {
		return ""
	}
	text := held[0].ShortName() + ": " + HoldMessage(held[0], held[0].GetHold())
	if meta := r.Meta(); len(held) > 1 {
		text += fmt.Sprintf("; %d steps are held in all, which %s lists", len(held),
			manifest.Command("approvals", r.KindName(), meta.GetNamespace(), meta.GetName()))
	}
	return text
}

// Lineage returns r and its ancestors, the nearest first.
func Lineage(tx *store.Tx, r *store.Record) (all []*store.Record) {
	for ; r != nil; r = Parent(tx, r) {
		all = append(all, r)
	}
	return all
}

// Approval returns the caller's consent to a held step. How says in which way it is given.
func Approval(tx *store.Tx, hold *storev1.Hold, how string) *storev1.Consent {
	intent := hold.GetIntent()
	return &storev1.Consent{
		Effect: intent.GetEffect(), Id: intent.GetId(), Paths: intent.GetPaths(), Source: how + " by " + tx.Actor(), Cause: hold.GetCause(),
	}
}

// Approve consents to the step that r holds, on behalf of a request. How says in which way.
func Approve(tx *store.Tx, r *store.Record, request *consent.Cause, how string) error {
	hold, next := r.GetHold(), r.Clone()
	intent := hold.GetIntent()
	next.Hold, next.Consent = nil, Approval(tx, hold, how)
	// A new generation holds a wait until the step is done, and voids a pass that is about to report the hold.
	tx.Renew(next, "approval")
	if err := errors.Join(HideHold(next), ShowPause(tx, r, next)); err != nil {
		return err
	}
	tx.Put(next)
	tx.Wake(next.UID(), tx.Lane())
	what := fmt.Sprintf("the %s, which loses %s", effect.Name(intent.GetEffect()), intent.GetLoss())
	tx.AuditStep("approved", next, request, what+"; caused by "+consent.Describe(hold.GetCause()))
	tx.Record(store.Event{
		Key: next.Key(), UID: next.UID(), Type: apiv1.EventType_EVENT_TYPE_NORMAL,
		Reason: "Approved", Message: next.GetConsent().GetSource() + ": " + what,
	})
	for _, above := range Lineage(tx, next)[1:] {
		above = above.Clone()
		if err := HideHold(above); err != nil {
			return err
		}
		tx.Put(above)
		if tx.KindOf(above).Composite() || above.Deleting() {
			tx.Wake(above.UID(), tx.Lane())
		}
	}
	return nil
}

// EndDrops ends the holds on the resources with some UIDs, and withdraws the approvals of their
// deletes, now that no Sync drops them. One whose delete has been accepted keeps its approval.
func EndDrops(tx *store.Tx, uids []string) error {
	tx.Load(store.Needs{UIDs: uids})
	for _, uid := range uids {
		next := tx.ByUID(uid).Clone()
		if next == nil {
			continue
		}
		if next.GetConsent().GetEffect() == effect.Delete && !slices.ContainsFunc(Lineage(tx, next), (*store.Record).Deleting) {
			next.Consent = nil
		}
		if next.GetHold().GetDroppedBy() != "" {
			next.Hold = nil
			if err := HideHold(next); err != nil {
				return err
			}
			tx.Wake(uid, tx.Lane())
		}
		tx.Put(next)
	}
	return nil
}
