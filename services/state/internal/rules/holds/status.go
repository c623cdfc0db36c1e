package holds

import (
	"fmt"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Message says what a held step of r would lose, and how to approve or undo it.
func Message(r *store.Record, hold *storev1.Hold) string {
	meta, cause := r.Meta(), hold.GetCause()
	command := func(verb string, flags ...string) string {
		return manifest.Command(verb, r.KindName(), meta.GetNamespace(), meta.GetName(), flags...)
	}
	if verdicts := hold.GetVerdicts(); len(verdicts) > 0 {
		text := "the " + effect.Name(hold.GetIntent().GetEffect())
		if loss := hold.GetIntent().GetLoss(); loss != "" {
			text += ", which would lose " + loss + ","
		}
		how := "someone other than its author runs " + command("approve")
		if Waits(hold) {
			how = "an admin runs " + command("approve", "--override", "REASON")
		}
		return fmt.Sprintf("%s is held; %s; it was caused by %s; to go ahead now, %s",
			text, effect.DescribeVerdicts(verdicts...), consent.Describe(cause), how)
	}
	var why string
	undo := "undo that change"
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
	return fmt.Sprintf("the %s is held for approval, since it would lose %s%s; it was caused by %s; "+
		"to go ahead, run %s; to keep it, %s", effect.Name(hold.GetIntent().GetEffect()), hold.GetIntent().GetLoss(),
		why, consent.Describe(cause), command("approve"), undo)
}

// Forecast says, for a plan, that a step would be held and which flag would avoid that.
func Forecast(hold *storev1.Hold) string {
	const held = "it would be held for approval"
	switch intent, cause := hold.GetIntent(), hold.GetCause(); {
	case len(hold.GetVerdicts()) > 0:
		return "it would be held by a policy"
	case hold.GetPastLimit():
		return fmt.Sprintf("%s, since it is past --max-deletes %d", held, consent.MaxDeletes(cause))
	case intent.GetEffect() == effect.Overwrite:
		return held + " without --adopt"
	case intent.GetOverwrites() || consent.HasDeleteData(cause) || cause.GetShared() || cause.GetKey() == "":
		return held
	default:
		return held + " without --delete-data"
	}
}

// Show puts r's hold, if it has one, into its status. The caller stores r.
func Show(r *store.Record) error {
	if r.GetHold() == nil || r.GetPaused() {
		return nil
	}
	s, err := status.Parse(r.Status())
	if err != nil {
		return err
	}
	// Keep the reason of a parked resource, which a resolve depends on. The parent that wants to drop the resource
	// shows the hold instead.
	if r.GetHold().GetDroppedBy() != "" && status.Parked(s.Get(status.Synced).Reason) {
		return nil
	}
	s.Remove(status.Synced)
	s.Set(status.Condition{
		Type: status.Synced, Status: status.False, Reason: status.AwaitingApproval,
		Message: Message(r, r.GetHold()), ObservedGeneration: r.Generation(),
	}, r.GetHold().GetTime().AsTime())
	r.Resource.Status = s.String()
	return nil
}

// Hide removes a hold that has ended from r's status. The caller stores r.
func Hide(r *store.Record) error {
	s, err := status.ParseOpen(r.Status())
	if err == nil && s.Get(status.Synced).Reason == status.AwaitingApproval {
		s.Remove(status.Synced)
		r.Resource.Status = s.String()
	}
	return err
}

// DescribeBelow describes the steps that are held among r's descendants, or returns "".
func DescribeBelow(tx rules.Reader, r *store.Record) string {
	var held []*store.Record
	for _, child := range ownership.Children(tx, r) {
		if child.GetHold() != nil {
			held = append(held, child)
		} else if showsHold(child) {
			notHeld := func(descendant *store.Record) bool { return descendant.GetHold() == nil }
			held = append(held, slices.DeleteFunc(ownership.Descendants(tx, child), notHeld)...)
		}
	}
	return Describe(r, held)
}

// showsHold reports whether r's status shows a hold at its current generation. An edit may have undone a hold of an
// earlier one.
func showsHold(r *store.Record) bool {
	if !strings.Contains(r.Status(), status.AwaitingApproval) {
		return false
	}
	s, _ := status.ParseOpen(r.Status()) // An unreadable status shows no hold.
	synced := s.Get(status.Synced)
	return synced.Reason == status.AwaitingApproval && synced.ObservedGeneration >= r.Generation()
}

// Describe returns the message for r's status about the held steps of some of its descendants.
func Describe(r *store.Record, held []*store.Record) string {
	if len(held) == 0 {
		return ""
	}
	text := held[0].ShortName() + ": " + Message(held[0], held[0].GetHold())
	if len(held) > 1 {
		text += fmt.Sprintf("; %d steps are held in all, which %s lists", len(held),
			manifest.Command("approvals", r.KindName(), r.Namespace(), r.Name()))
	}
	return text
}
