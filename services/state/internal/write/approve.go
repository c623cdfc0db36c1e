package write

import (
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/holds"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/rules/policies"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// SetHold holds a step in next, which the caller stores. A step that was already held keeps its time.
func (w *Writer) SetHold(next *store.Record, hold *storev1.Hold) {
	before := next.GetHold()
	next.Hold = hold
	if before != nil && holds.ID(before) == holds.ID(hold) {
		hold.Time = before.GetTime()
		return
	}
	hold.Time = timestamppb.New(w.Now())
	w.Warn(next, status.AwaitingApproval, holds.Message(next, hold))
}

// giveConsent records in next the principal's consent to a held step. How names the way in which it was given, such as
// a flag.
func (w *Writer) giveConsent(next *store.Record, hold *storev1.Hold, how string) {
	intent := hold.GetIntent()
	given := &storev1.Consent{
		Effect: intent.GetEffect(), Id: intent.GetId(), Paths: intent.GetPaths(),
		Source: how + " by " + w.Tx.Actor(), Cause: hold.GetCause(), DestroysKept: hold.GetDestroysKept(),
	}
	if hold.GetDroppedBy() != "" {
		given.DroppedBy, given.DroppedByGeneration = hold.GetDroppedBy(), w.ByUID(hold.GetDroppedBy()).Generation()
		next.DropConsent = given
	} else {
		next.Consent = given
	}
}

// Approve consents to the step that is held on r, on behalf of a request. How names the way in which the consent
// was given. It does not lift the verdicts of policies.
func (w *Writer) Approve(r *store.Record, request *consent.Cause, how string) error {
	return w.approve(r, request, how, nil, "")
}

// ApproveAll is like Approve, and also lifts the verdicts of the policies that hold the step. The caller has made sure
// that the principal may do so. The reason is that for overriding a wait.
func (w *Writer) ApproveAll(r *store.Record, request *consent.Cause, reason string) error {
	return w.approve(r, request, "approved", r.GetHold().GetVerdicts(), reason)
}

func (w *Writer) approve(
	r *store.Record, request *consent.Cause, how string, lifted policies.Verdicts, why string,
) error {
	hold := r.GetHold()
	next := r.Clone()
	next.Hold = nil
	if !hold.GetOnlyPolicy() {
		w.giveConsent(next, hold, how)
	}
	next.PolicyApproval = policies.Approval(r, hold, lifted)
	if len(effect.WithAction(lifted, effect.RequireApproval)) > 0 {
		next.RequiredApprovals = nil
	}
	if err := holds.Hide(next); err != nil {
		return err
	}
	// The new generation keeps a pass that is about to report the hold from showing it again.
	if err := w.Update(r, next, Cause{Reason: "approval", NewGeneration: true}); err != nil {
		return err
	}
	w.Tx.Wake(next.UID(), w.Tx.Lane())

	action, what := "approved", "the "+effect.Name(hold.GetIntent().GetEffect())
	if loss := hold.GetIntent().GetLoss(); loss != "" {
		what += ", which loses " + loss
	}
	if len(lifted) > 0 {
		what += "; " + effect.DescribeVerdicts(lifted...)
	}
	if holds.Waits(hold) {
		action, what = "overrode", what+"; overridden because: "+why
	}
	w.Tx.AuditStep(action, next, request, what+"; caused by "+consent.Describe(hold.GetCause()))
	w.Event(next, "Approved", how+" by "+w.Tx.Actor()+": "+what)
	for _, ancestor := range ownership.Lineage(w, next)[1:] {
		ancestor = ancestor.Clone()
		if err := holds.Hide(ancestor); err != nil {
			return err
		}
		w.UpdateStatus(ancestor)
		if w.KindOf(ancestor).Composite() || ancestor.Deleting() {
			w.Tx.Wake(ancestor.UID(), w.Tx.Lane())
		}
	}
	return nil
}

// EndDropHolds is for resources that no parent wants to drop any more. It ends their holds and withdraws the
// approvals of their deletes. A resource whose delete has been accepted keeps its approval.
func (w *Writer) EndDropHolds(uids []string) error {
	w.Load(store.Needs{UIDs: uids})
	for _, uid := range uids {
		next := w.ByUID(uid).Clone()
		if next == nil {
			continue
		}
		if !slices.ContainsFunc(ownership.Lineage(w, next), (*store.Record).Deleting) {
			next.DropConsent = nil
		}
		if next.GetHold().GetDroppedBy() != "" {
			next.Hold = nil
			if err := holds.Hide(next); err != nil {
				return err
			}
			w.Tx.Wake(uid, w.Tx.Lane())
		}
		w.UpdateStatus(next)
	}
	return nil
}

// approveHeld treats the request's --delete-data as an approval. It covers the steps that are held on the resources
// that the request names and on their descendants, and those caused by an edit of a definition that it names.
// Editor.approves has the exception.
func (e *Editor) approveHeld(edits []*Saved) error {
	if !consent.HasDeleteData(e.request) {
		return nil
	}
	named := map[string]*Saved{}
	for _, s := range edits {
		if s.Cause == nil {
			continue
		}
		named[s.Key] = s
		// The edit has ended the hold, but the next pass may need the same step.
		if r := e.Get(s.Key); s.Old.GetHold() != nil && r.GetHold() == nil && e.approves(s, s.Old.GetHold()) {
			next := r.Clone()
			e.giveConsent(next, s.Old.GetHold(), consent.ByFlag)
			e.UpdateStatus(next)
		}
	}
	for _, held := range e.Tx.Holds("", 0) {
		held = e.ByUID(held.UID())
		covering := e.covering(named, held)
		if covering == nil || !e.approves(covering, held.GetHold()) {
			continue
		}
		if err := e.Approve(held, e.request, consent.ByFlag); err != nil {
			return err
		}
		if covering.Outcome == apiv1.Outcome_OUTCOME_UNCHANGED {
			covering.Outcome = apiv1.Outcome_OUTCOME_CONFIGURED
		}
	}
	return nil
}

// approves reports whether an edit's --delete-data is enough for a hold. It does not replace --adopt, --max-deletes
// or an approval that a policy requires, and does not cover the data that another resource is meant to keep.
//
// If the edit changes a spec, the flag may be meant for that change alone. It then approves only what the same caller's
// earlier edits of that resource have caused.
func (e *Editor) approves(edit *Saved, hold *storev1.Hold) bool {
	intent := hold.GetIntent()
	overwrites := intent.GetEffect() == effect.Overwrite || intent.GetOverwrites()
	if hold.GetPastLimit() || hold.GetDestroysKept() || hold.GetOnlyPolicy() || overwrites {
		return false
	}
	repeated := edit.Old.Declared() == e.Get(edit.Key).Declared()
	return repeated || consent.SameSource(hold.GetCause(), edit.Key, e.request.GetActor())
}

// covering returns the edit whose --delete-data covers a held resource, or nil.
func (e *Editor) covering(named map[string]*Saved, held *store.Record) *Saved {
	cause := held.GetHold().GetCause()
	origin := cause.GetKey()
	originKind, _, _ := key.Split(origin)
	// A definition approves only the steps that it is known to have caused.
	byDefinition := originKind == catalog.Definition && named[origin] != nil && !cause.GetShared()
	for _, r := range ownership.Lineage(e, held) {
		if s := named[r.Key()]; s != nil {
			return s
		}
		if byDefinition && e.KindOf(r).Source() == origin && consent.HasDeleteData(consent.ToUser(e.request, origin, r)) {
			return named[origin]
		}
	}
	return nil
}

// causeOf returns the cause of an edit.
func (e *Editor) causeOf(edit Edit) *consent.Cause {
	if edit.Rendered {
		return consent.ForChild(edit.parent, edit.Wanted.Key)
	}
	cause := consent.ForResource(e.request, edit.Wanted.Key)
	// Without pruning, --max-deletes limits only the deletes that an edit of a definition causes.
	if !e.Prunes && edit.Wanted.Defines == nil {
		cause.DeleteLimit = nil
	}
	return cause
}
