package write

import (
	"cmp"

	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/effect"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/holds"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Authorize is the one consent check before an external write. Next is a copy of the resource with the ledger from
// before the write, which the caller stores afterwards.
//
// If the write is allowed, Authorize marks the consent as used, writes the audit entry and returns nil. Otherwise
// it holds the step in next, and returns the hold.
func (w *Writer) Authorize(next *store.Record, intent *workerv1.Intent) (*storev1.Hold, error) {
	verdict := consent.Judge(w.Get, holds.Subject(w, next), intent)
	inside, err := w.destroyedWith(next, intent, verdict)
	if err != nil {
		return nil, err
	}
	// Data that another resource is meant to keep is covered only by the approval of a hold that was about that data.
	destroysKept := holds.FirstKept(w, inside) != nil
	approval := holds.Approval(w, next, intent)
	if approval != nil && (!destroysKept || approval.GetDestroysKept()) {
		verdict.Cause = cmp.Or(approval.GetCause(), verdict.Cause)
		verdict.Source = approval.GetSource()
	} else if hold := w.holdFor(next, intent, verdict, destroysKept); hold != nil {
		if len(inside) > 0 {
			hold.Intent = intent.CloneVT()
			hold.Intent.Loss += ", with " + references.ListVisibleNames(next, inside)
		}
		// A hold by a parent that wants to drop the resource takes precedence.
		if next.GetHold().GetDroppedBy() == "" {
			w.SetHold(next, hold)
		}
		return next.GetHold(), nil
	}

	consent.EndHold(next)
	// Record the cause, which the resource's users inherit if this write changes their values. For a direct edit, the
	// authorship has it already.
	if cause := verdict.Cause; cause.GetVia() != "" || cause.GetActor() == "" {
		next.WriteCause = consent.WithoutConsent(cause)
		next.WriteCause.Time = cmp.Or(cause.GetTime(), timestamppb.New(w.Now()))
	}
	// Only a step that loses something has an id. A retry of such a step is not audited again.
	if intent.GetId() == "" || approval.GetMarked() {
		return nil, nil
	}
	consent.Use(next)
	next.Consent = &storev1.Consent{
		Effect: intent.GetEffect(), Id: intent.GetId(), Paths: intent.GetPaths(),
		Source: verdict.Source, Cause: verdict.Cause, Marked: true, DestroysKept: approval.GetDestroysKept(),
	}
	detail := "loses " + intent.GetLoss() + "; caused by " + consent.Describe(verdict.Cause)
	if verdict.Needed || approval != nil {
		detail += "; consent: " + verdict.Source
	}
	w.Tx.AuditStep(effect.Name(intent.GetEffect()), next, verdict.Cause, detail)
	return nil, nil
}

// destroyedWith returns the resources that lie inside r, if a step would destroy it and needs consent for that.
func (w *Writer) destroyedWith(
	r *store.Record, intent *workerv1.Intent, verdict consent.Verdict,
) ([]*store.Record, error) {
	if e := intent.GetEffect(); !verdict.Needed || e != effect.Replace && e != effect.Delete {
		return nil, nil
	}
	if w.contents == nil {
		w.contents = binding.NewContents(w)
	}
	return w.contents.Of(r)
}

// holdFor returns the hold for a write that no one has approved, or nil if it needs none. It counts an allowed
// delete against its request's --max-deletes.
func (w *Writer) holdFor(
	r *store.Record, intent *workerv1.Intent, verdict consent.Verdict, destroysKept bool,
) *storev1.Hold {
	hold := &storev1.Hold{Intent: intent, Cause: verdict.Cause, DestroysKept: destroysKept}
	held := verdict.Refused() || destroysKept
	if !held && intent.GetEffect() == effect.Delete && consent.Limited(verdict.Cause) {
		hold.PastLimit = r.GetHold().GetPastLimit() || !w.Tx.CountDeletes(verdict.Cause.GetDeleteLimit(), 1)
		held = hold.GetPastLimit()
	}
	if !held {
		return nil
	}
	return hold
}

// authorizeRemoval counts against --max-deletes the delete of a child, such as a Secret, that has no external
// resource and so never reaches a Mark. It reports whether the record may be removed.
func (w *Writer) authorizeRemoval(r *store.Record) (bool, error) {
	kind := w.KindOf(r)
	if !consent.Limited(r.GetDeletion()) || kind.Managed() || kind.Composite() || kind.Builtin.Disposable {
		return true, nil
	}
	next := r.Clone()
	intent := &workerv1.Intent{Effect: effect.Delete, Id: effect.ID(effect.Delete, nil), Loss: r.ShortName()}
	hold, err := w.Authorize(next, intent)
	if hold != nil {
		w.UpdateStatus(next)
	}
	return hold == nil, err
}
