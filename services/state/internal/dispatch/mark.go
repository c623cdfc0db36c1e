package dispatch

import (
	"context"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/failpoint"
	"github.com/setpoint/setpoint/internal/resource/effect"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Mark makes ledgers durable before outside writes. It is the last moment at which
// an edit, a delete, a pause, a freeze, the end of a config's sharing or a newer claim
// can stop a write, and the one place where a destructive write is checked for consent.
func (s *Service) Mark(ctx context.Context, request *workerv1.MarkRequest) (*workerv1.MarkResponse, error) {
	marks := request.GetMarks()
	traceparents, end := spans(ctx, s.Tracer, "store mark", marks)
	defer end()
	op := store.Op{FromWorker: true, Load: request.GetLane() == workerv1.Lane_LANE_BULK, Bytes: request.SizeVT()}
	for _, m := range marks {
		if !describes(m.GetIntent(), m.GetProgress().GetLedger().GetCall()) {
			return nil, fault.New(fault.Invalid, "the worker does not say what its write would do; upgrade it")
		}
		op.Needs.Work, op.Needs.UIDs = append(op.Needs.Work, m.GetId()), append(op.Needs.UIDs, m.GetId())
		op.Needs.Identities = append(op.Needs.Identities, graph.Identities(m.GetKind(), m.GetProgress().GetLedger())...)
	}
	response := &workerv1.MarkResponse{Results: make([]*workerv1.MarkResult, len(marks))}
	op.Run = func(tx *store.Tx) (err error) {
		var needs store.Needs
		for _, m := range marks {
			if r := tx.ByUID(m.GetId()); r != nil {
				needs.Identities = append(needs.Identities, graph.Identities(r.KindName(), r.GetLedger())...)
				needs.Related = append(needs.Related, r.ConfigKey())
			}
		}
		tx.Load(needs)
		freezes := tx.Freezes()
		for i, m := range marks {
			tx.CausedBy(traceparents[i])
			if response.Results[i], err = s.mark(tx, m, freezes); err != nil {
				return err
			}
		}
		return nil
	}
	return response, s.Store.Do(ctx, op)
}

// describes reports whether an intent goes with a call. Both may be nil.
func describes(intent *workerv1.Intent, call *workerv1.Call) bool {
	switch intent.GetEffect() {
	case effect.Overwrite:
		return call.GetVerb() == workerv1.Verb_VERB_CREATE || call.GetVerb() == workerv1.Verb_VERB_UPDATE
	case effect.Create, effect.Recreate:
		return call.GetVerb() == workerv1.Verb_VERB_CREATE
	case effect.Update:
		return call.GetVerb() == workerv1.Verb_VERB_UPDATE
	case effect.Trim:
		// To create a vanished expiry rule again removes data too.
		return call.GetVerb() == workerv1.Verb_VERB_UPDATE || call.GetVerb() == workerv1.Verb_VERB_CREATE
	case effect.Replace, effect.Delete:
		return call.GetVerb() == workerv1.Verb_VERB_DELETE
	default:
		return call == nil
	}
}

// appendIdentities adds the things that r is bound to before and after progress.
func appendIdentities(identities []string, r *store.Record, progress *workerv1.Progress) []string {
	for _, l := range []*workerv1.Ledger{r.GetLedger(), progress.GetLedger()} {
		identities = append(identities, graph.Identities(r.KindName(), l)...)
	}
	return identities
}

func (s *Service) mark(tx *store.Tx, m *workerv1.Mark, freezes []*apiv1.Freeze) (*workerv1.MarkResult, error) {
	r := tx.ByUID(m.GetId())
	if _, held := tx.Held(m.GetId(), m.GetToken()); !held || r == nil {
		return &workerv1.MarkResult{Verdict: workerv1.Verdict_VERDICT_CLAIM_LOST}, nil
	}
	ledger := m.GetProgress().GetLedger()
	if !m.GetProbe() && (!current(r, m.GetProgress()) || r.GetPaused() || ledger.GetCall() != nil && graph.Frozen(freezes, r) != "") {
		return &workerv1.MarkResult{Verdict: workerv1.Verdict_VERDICT_STALE}, nil
	}
	if graph.Unshared(tx, r) != "" {
		return &workerv1.MarkResult{Verdict: workerv1.Verdict_VERDICT_STALE}, nil
	}
	if rival := graph.Rival(tx, r.KindName(), m.GetId(), ledger); rival != nil {
		return &workerv1.MarkResult{Verdict: workerv1.Verdict_VERDICT_OWNED, Owner: graph.RivalName(r, rival)}, nil
	}
	if m.GetProbe() {
		return &workerv1.MarkResult{Verdict: workerv1.Verdict_VERDICT_ACCEPTED}, nil
	}
	if ledger.GetTarget() != r.GetLedger().GetTarget() && !graph.JoinTarget(tx, r, ledger.GetTarget()) {
		return &workerv1.MarkResult{Verdict: workerv1.Verdict_VERDICT_TARGET_CHANGED}, nil
	}
	next := begin(tx, r, m.GetProgress())
	if m.GetIntent() != nil && !failpoint.Planted(failpoint.NoConsentCheck) {
		hold, err := graph.Authorize(tx, next, m.GetIntent())
		if err != nil {
			return nil, err
		}
		if hold != nil {
			tx.Put(next)
			return &workerv1.MarkResult{Verdict: workerv1.Verdict_VERDICT_HELD, Message: graph.HoldMessage(next, hold)}, nil
		}
	}
	if err := s.advance(tx, r, next, m.GetProgress()); err != nil {
		return nil, err
	}
	// One request to adopt covers one thing, and not a namesake that comes later.
	next.Adopt = false
	if m.GetProgress().GetTookOver() {
		next.Removed, next.Found, next.Retained, next.Rotation = nil, nil, nil, 0
	}
	if observed := m.GetProgress().GetAtProvider(); observed != "" {
		if err := graph.NoteAdopted(next, observed); err != nil {
			return nil, err
		}
	}
	tx.Put(next)
	return &workerv1.MarkResult{Verdict: workerv1.Verdict_VERDICT_ACCEPTED, Authorized: true}, nil
}

// current reports whether a pass has been working on r's newest generation.
func current(r *store.Record, progress *workerv1.Progress) bool {
	return progress.GetGeneration() == r.Generation()
}

// begin returns the copy of r that is to take a pass's progress, without the consent that the pass has used up
// or that was for other values.
func begin(tx *store.Tx, r *store.Record, progress *workerv1.Progress) *store.Record {
	next := r.Clone()
	consent.Expire(tx.Get, next)
	if progress.GetWriteDone() && current(r, progress) {
		consent.Use(next)
	}
	return next
}

// advance records the events of a pass, and puts its progress into next, which is to take the place of r.
func (s *Service) advance(tx *store.Tx, r, next *store.Record, progress *workerv1.Progress) error {
	graph.SetLedger(tx, next, progress.GetLedger())
	if l := progress.GetLedger(); l.GetTarget() != "" && l.GetOrigin() != workerv1.Origin_ORIGIN_UNSPECIFIED {
		next.Rebinding = false
	}
	if progress.GetPrivate() != nil {
		var err error
		if next.Sealed, err = s.Key.Seal(tx.SealKey(), r.UID(), progress.GetPrivate()); err != nil {
			return err
		}
	}
	if progress.GetStatus() != "" && !r.GetPaused() {
		next.Resource.Status = progress.GetStatus()
	}
	// A pass that began before the delete must not make the resource look Ready again.
	if r.Deleting() && !current(r, progress) && !r.GetPaused() {
		if err := graph.ShowDeleting(tx, next, ""); err != nil {
			return err
		}
	}
	for _, e := range progress.GetEvents() {
		tx.Record(store.Event{Key: r.Key(), UID: r.UID(), Type: e.GetType(), Reason: e.GetReason(), Message: e.GetMessage()})
	}
	// A worker does not know that a parent waits to drop the resource.
	if next.GetHold().GetDroppedBy() != "" {
		return graph.ShowHold(next)
	}
	return nil
}
