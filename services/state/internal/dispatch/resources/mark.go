package resources

import (
	"bytes"
	"context"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/failpoint"
	"github.com/setpoint/setpoint/internal/resource/effect"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/dispatch"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/kinds/managed"
	"github.com/setpoint/setpoint/services/state/internal/kinds/providerconfig"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/deletion"
	"github.com/setpoint/setpoint/services/state/internal/rules/fields"
	"github.com/setpoint/setpoint/services/state/internal/rules/holds"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/rules/pause"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Mark stores the ledgers of passes before their external writes. It is the last moment at which an edit, a delete, a
// pause, a freeze, the end of a ProviderConfig's sharing or a newer claim can stop a write. It is also the one place
// where a write is checked for consent and against policies.
func (h Handler) Mark(ctx context.Context, request *workerv1.MarkRequest) (*workerv1.MarkResponse, error) {
	marks := request.GetMarks()
	traceparents, end := dispatch.StartSpans(ctx, h.Tracer, "store mark", workerv1.WorkService_Mark_FullMethodName, marks)
	defer end()
	op := store.Op{FromWorker: true, Bulk: request.GetLane() == workerv1.Lane_LANE_BULK, Bytes: request.SizeVT()}
	for _, m := range marks {
		ledger := m.GetProgress().GetLedger()
		if !intentMatchesCall(m.GetIntent(), ledger.GetCall()) {
			return nil, fault.New(fault.Invalid, "the worker does not say what its write would do; upgrade it")
		}
		dispatch.NeedItem(&op.Needs, work.PassOf(m.GetId()))
		op.Needs.Identities = append(op.Needs.Identities, binding.Identities(m.GetKind(), ledger)...)
	}

	response := &workerv1.MarkResponse{Results: make([]*workerv1.MarkResult, len(marks))}
	op.Run = func(tx *store.Tx) (err error) {
		w := h.Pipeline.Begin(tx, identity.Principal{})
		var needs store.Needs
		records := make([]*store.Record, 0, len(marks))
		for _, m := range marks {
			if r := tx.ByUID(m.GetId()); r != nil {
				records = append(records, r)
				needs.Identities = append(needs.Identities, binding.Identities(r.KindName(), r.GetLedger())...)
				needs.Related = append(append(needs.Related, r.ConfigKey()), w.FanOutSources(r)...)
			}
		}
		tx.Load(needs)
		ownership.LoadAncestors(tx, records)
		freezes := tx.Freezes()
		for i, m := range marks {
			tx.SetTraceparent(traceparents[i])
			if response.Results[i], err = mark(w, m, freezes); err != nil {
				return err
			}
		}
		return nil
	}
	return response, h.Store.Do(ctx, op)
}

// intentMatchesCall reports whether an intent's effect is one that the call's verb can have. Both may be nil.
func intentMatchesCall(intent *workerv1.Intent, call *workerv1.Call) bool {
	switch intent.GetEffect() {
	case effect.Overwrite:
		return call.GetVerb() == workerv1.Verb_VERB_CREATE || call.GetVerb() == workerv1.Verb_VERB_UPDATE
	case effect.Create, effect.Recreate:
		return call.GetVerb() == workerv1.Verb_VERB_CREATE
	case effect.Update:
		return call.GetVerb() == workerv1.Verb_VERB_UPDATE
	case effect.Trim:
		// Recreating an expiry rule that has vanished also removes data.
		return call.GetVerb() == workerv1.Verb_VERB_UPDATE || call.GetVerb() == workerv1.Verb_VERB_CREATE
	case effect.Replace, effect.Delete:
		return call.GetVerb() == workerv1.Verb_VERB_DELETE
	default:
		return call == nil
	}
}

func verdict(v workerv1.Verdict) *workerv1.MarkResult { return &workerv1.MarkResult{Verdict: v} }

// mark decides on one Mark, and stores its ledger if it is accepted. A probe only asks whether another resource owns
// the external resource, and stores nothing.
func mark(w *write.Writer, m *workerv1.Mark, freezes []*apiv1.Freeze) (*workerv1.MarkResult, error) {
	r, progress := w.ByUID(m.GetId()), m.GetProgress()
	ledger := progress.GetLedger()
	if _, claimed := w.Tx.Claimed(work.PassOf(m.GetId()), m.GetToken()); !claimed || r == nil {
		return verdict(workerv1.Verdict_VERDICT_CLAIM_LOST), nil
	}
	r, err := w.CatchUp(r)
	if err != nil {
		return nil, err
	}
	frozen := ledger.GetCall() != nil && pause.FreezeMessage(freezes, r) != ""
	outdated := !isCurrent(r, progress) || r.GetPaused() || frozen
	if outdated && !m.GetProbe() || references.Unshared(w, r, r.ConfigKey()) != "" {
		return verdict(workerv1.Verdict_VERDICT_STALE), nil
	}
	if other := binding.OtherOwner(w, r.KindName(), r.UID(), ledger); other != nil {
		return &workerv1.MarkResult{Verdict: workerv1.Verdict_VERDICT_OWNED, Owner: binding.OtherOwnerName(r, other)}, nil
	}
	if m.GetProbe() {
		return verdict(workerv1.Verdict_VERDICT_ACCEPTED), nil
	}
	if ledger.GetTarget() != r.GetLedger().GetTarget() && !providerconfig.JoinTarget(w, r, ledger.GetTarget()) {
		return verdict(workerv1.Verdict_VERDICT_TARGET_CHANGED), nil
	}

	next := withoutUsedConsent(w, r, progress)
	if m.GetIntent() != nil && !failpoint.Planted(failpoint.NoConsentCheck) {
		if refusal, err := authorize(w, next, m.GetIntent()); refusal != nil || err != nil {
			return refusal, err
		}
	}
	if err := applyProgress(w, r, next, progress); err != nil {
		return nil, err
	}
	// A request to adopt covers one external resource, and not a later one with the same name.
	next.Adopt = false
	if progress.GetTookOver() {
		next.Removed, next.PreAdoptionValues, next.Retained, next.Rotation = nil, nil, nil, 0
	}
	if observed := progress.GetAtProvider(); observed != "" {
		if err := fields.NoteAdopted(next, observed); err != nil {
			return nil, err
		}
	}
	w.UpdateStatus(next)
	return &workerv1.MarkResult{Verdict: workerv1.Verdict_VERDICT_ACCEPTED, Authorized: true}, nil
}

// authorize returns the answer to a Mark whose write is not allowed, or nil. Next is a copy of the resource.
func authorize(w *write.Writer, next *store.Record, intent *workerv1.Intent) (*workerv1.MarkResult, error) {
	// Policies must judge the values that the worker is about to write.
	resolved := w.ResolvedForPolicies(next)
	if resolved != nil && !bytes.Equal(resolved.GetReferenced(), intent.GetReferenced()) {
		return verdict(workerv1.Verdict_VERDICT_STALE), nil
	}
	decision, err := w.Authorize(next, intent, resolved)
	switch hold := decision.Hold; {
	case err != nil:
		return nil, err
	case decision.Denial() != "":
		w.UpdateStatus(next)
		message := "the " + effect.Name(intent.GetEffect()) + " is not made; " + decision.Denial()
		return &workerv1.MarkResult{Verdict: workerv1.Verdict_VERDICT_DENIED, Message: message}, nil
	case hold != nil:
		w.UpdateStatus(next)
		return &workerv1.MarkResult{
			Verdict: workerv1.Verdict_VERDICT_HELD, Message: holds.Message(next, hold),
			Recheck: hold.GetDestroysKept() || len(hold.GetVerdicts()) > 0,
		}, nil
	default:
		return nil, nil
	}
}

// isCurrent reports whether a pass has been working on r's newest generation.
func isCurrent(r *store.Record, progress *workerv1.Progress) bool {
	return progress.GetGeneration() == r.Generation()
}

// withoutUsedConsent returns a copy of r without the consent that the pass has used, or that was for other values.
func withoutUsedConsent(w *write.Writer, r *store.Record, progress *workerv1.Progress) *store.Record {
	next := r.Clone()
	consent.Expire(w.Get, next)
	if progress.GetWriteDone() && isCurrent(r, progress) {
		consent.Use(next)
	}
	return next
}

// applyProgress records the events of a pass, and puts its ledger, private state and status into next, a copy of r.
func applyProgress(w *write.Writer, r, next *store.Record, progress *workerv1.Progress) (err error) {
	ledger := progress.GetLedger()
	managed.SetLedger(w, next, ledger)
	if ledger.GetTarget() != "" && ledger.GetOrigin() != workerv1.Origin_ORIGIN_UNSPECIFIED {
		next.Rebinding = false
	}
	if progress.GetPrivate() != nil {
		if next.Sealed, err = w.Keys.Seal(w.Tx.SealKey(), r.UID(), progress.GetPrivate()); err != nil {
			return err
		}
	}
	if progress.GetStatus() != "" && !r.GetPaused() {
		next.Resource.Status = progress.GetStatus()
	}
	// A pass that began before the delete must not make the resource look Ready again.
	if r.Deleting() && !isCurrent(r, progress) && !r.GetPaused() {
		if err := deletion.ShowDeleting(w, next, ""); err != nil {
			return err
		}
	}
	for _, e := range progress.GetEvents() {
		w.Tx.RecordEvent(store.Event{
			Key: r.Key(), UID: r.UID(), Type: e.GetType(), Reason: e.GetReason(), Message: e.GetMessage(), Repair: e.GetRepair(),
		})
	}
	// The worker's status does not show a hold that comes from a parent which wants to drop the resource.
	if next.GetHold().GetDroppedBy() != "" {
		return holds.Show(next)
	}
	return nil
}
