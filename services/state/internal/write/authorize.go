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
	"github.com/setpoint/setpoint/services/state/internal/rules/policies"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Decision is the answer to a request for an external write. The write is allowed unless it is held or denied.
type Decision struct {
	Hold *storev1.Hold
	// Verdicts has all that the policies say of the write.
	Verdicts policies.Verdicts
}

// Denial says why policies deny the write, or returns "".
func (d Decision) Denial() string {
	return effect.DescribeVerdicts(effect.WithAction(d.Verdicts, effect.Deny)...)
}

// Authorize is the one check of consent and of policies before an external write. Next is a copy of the resource with
// the ledger from before the write, which the caller stores afterwards. Resolved is what ResolvedForPolicies returns.
//
// If the write is allowed, Authorize marks the consent as used and writes the audit entry. If it is held, Authorize
// puts the hold in next.
func (w *Writer) Authorize(next *store.Record, intent *workerv1.Intent, resolved *workerv1.Managed) (Decision, error) {
	verdict := consent.Judge(w.Get, holds.Subject(w, next), intent)
	inside, err := w.destroyedWith(next, intent, verdict)
	if err != nil {
		return Decision{}, err
	}
	// Data that another resource is meant to keep is covered only by the approval of a hold that was about that data.
	destroysKept := holds.FirstKept(w, inside) != nil
	approval := holds.Approval(w, next, intent)
	approved := approval != nil && (!destroysKept || approval.GetDestroysKept())
	if approved {
		verdict.Cause = cmp.Or(approval.GetCause(), verdict.Cause)
		verdict.Source = approval.GetSource()
	}

	var d Decision
	step := policies.Step{
		Record: next, Intent: intent, Cause: verdict.Cause, Resolved: resolved,
		Planned: w.Tx.DryRun(), Retry: approval.GetMarked(),
	}
	matching := policies.For(w, next)
	if len(matching) > 0 && w.KindOf(next).Managed() {
		if d.Verdicts, err = step.Judge(w, matching); err != nil {
			return d, err
		}
	}
	if d.Denial() != "" {
		consent.EndHold(next)
		return d, nil
	}
	hold := &storev1.Hold{Intent: intent, Cause: verdict.Cause, DestroysKept: destroysKept}
	lacksConsent := !approved && (verdict.Refused() || destroysKept)
	if w.heldByPolicy(hold, step, d.Verdicts, lacksConsent) || lacksConsent || !approved && w.pastLimit(next, hold) {
		if len(inside) > 0 {
			hold.Intent = intent.CloneVT()
			hold.Intent.Loss += ", with " + references.ListVisibleNames(next, inside)
		}
		// A hold by a parent that wants to drop the resource takes precedence.
		if next.GetHold().GetDroppedBy() == "" {
			w.SetHold(next, hold)
		}
		d.Hold = next.GetHold()
		return d, nil
	}

	if warnings := effect.WithAction(d.Verdicts, effect.Warn); len(warnings) > 0 {
		w.Warn(next, PolicyWarning, effect.DescribeVerdicts(warnings...))
	}
	if len(matching) > 0 && !step.Retry && step.Destructive(w) {
		w.spendBudgets(matching)
	}
	w.allow(next, intent, verdict, approval)
	return d, nil
}

// allow records in next that a write has been allowed. The approval, if there is one, is that for the write.
func (w *Writer) allow(
	next *store.Record, intent *workerv1.Intent, verdict consent.Verdict, approval *storev1.Consent,
) {
	consent.EndHold(next)
	// Record the cause, which the resource's users inherit if this write changes their values. For a direct edit, the
	// authorship has it already.
	if cause := verdict.Cause; cause.GetVia() != "" || cause.GetActor() == "" {
		next.WriteCause = consent.WithoutConsent(cause)
		next.WriteCause.Time = cmp.Or(cause.GetTime(), timestamppb.New(w.Now()))
	}
	// Only a step that loses something has an id. A retry of such a step is not audited again.
	if intent.GetId() == "" || approval.GetMarked() {
		return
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

// heldByPolicy adds to a hold the verdicts that stop its step, and reports whether there are any. A step waits for a
// window or a budget only once it has its consent and its approvals, so that those can be given beforehand.
func (w *Writer) heldByPolicy(hold *storev1.Hold, s policies.Step, verdicts policies.Verdicts, lacksConsent bool) bool {
	hold.Verdicts = effect.WithAction(verdicts, effect.RequireApproval)
	if len(hold.GetVerdicts()) == 0 && !lacksConsent {
		hold.Verdicts = effect.WithAction(verdicts, effect.Wait)
	}
	if len(hold.GetVerdicts()) == 0 {
		return false
	}
	hold.OnlyPolicy, hold.Generation, hold.Authors = !lacksConsent, s.Record.Generation(), s.Authors(w)
	if hold.GetOnlyPolicy() {
		hold.Cause = s.EffectiveCause()
	}
	return true
}

// pastLimit reports whether the step of a hold is a delete past its request's --max-deletes. If it is within that
// limit, it counts it.
func (w *Writer) pastLimit(r *store.Record, hold *storev1.Hold) bool {
	if cause := hold.GetCause(); hold.GetIntent().GetEffect() == effect.Delete && consent.Limited(cause) {
		hold.PastLimit = r.GetHold().GetPastLimit() || !w.Tx.CountDeletes(cause.GetDeleteLimit(), 1)
	}
	return hold.GetPastLimit()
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
	decision, err := w.Authorize(next, intent, nil)
	if decision.Hold != nil {
		w.UpdateStatus(next)
	}
	return decision.Hold == nil, err
}
