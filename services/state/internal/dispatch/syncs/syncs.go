// Package syncs handles the passes that call a provider's Sync: those of composite resources and KindDefinitions.
package syncs

import (
	"google.golang.org/protobuf/types/known/durationpb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/services/state/internal/dispatch"
	"github.com/setpoint/setpoint/services/state/internal/kinds/composite"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Handler is the dispatch.Handler of the passes that call Sync.
type Handler struct {
	Store    *store.Store
	Pipeline *write.Pipeline
}

// Claim describes each resource, with its children and its related resources.
func (Handler) Claim(b *dispatch.Batch) error {
	for item := range b.Undecided() {
		r := item.Record
		if r == nil {
			continue
		}
		syncer, ok := b.Strategy(item.Kind).(composite.Syncer)
		delay := r.GetComposite().GetBackoffUntil().AsTime().Sub(b.Now())
		switch {
		case !ok:
		case r.GetPaused():
			// A wait still has to know which related resources have changed. The pass after the resume reports any error.
			_, _ = composite.ReadRelated(b.Writer, r)
		case delay > 0:
			b.Postpone(item, write.Requeue{After: delay})
		default:
			described, err := syncer.Gather(b.Writer, r)
			if err != nil {
				return err
			}
			b.Assign(item, &workerv1.Claim{Work: &workerv1.Claim_Composite{Composite: described}})
		}
	}
	return nil
}

// ReadReport validates the children's manifests before the store is locked.
func (h Handler) ReadReport(report *workerv1.Report, needs *store.Needs) dispatch.Result {
	if report.GetSynced() == nil {
		return nil
	}
	answer := composite.Read(h.Pipeline, h.Store.Kinds(), report.GetSynced())
	needs.Related = append(needs.Related, answer.Keys()...)
	return result{report, answer}
}

type result struct {
	report *workerv1.Report
	answer *composite.Answer
}

func (res result) Record(w *write.Writer, item store.Work) error {
	r := w.ByUID(item.ID.UID())
	syncer, ok := w.Strategy(w.KindOf(r)).(composite.Syncer)
	if !ok {
		return fault.New(fault.Invalid, "%s has no Sync to report", r.ShortName())
	}
	// An answer from before a definition's edit must not be stored.
	r, err := w.CatchUp(r)
	if err != nil {
		return err
	}
	outcome, err := syncer.Record(w, r, res.answer)
	if err != nil {
		return err
	}
	next := res.report
	switch {
	case outcome.Retry:
		next = &workerv1.Report{
			Result: next.GetResult(), AgainAfter: next.GetSynced().GetBackoff(), Attempts: item.Attempts + 1,
		}
	case outcome.Again:
		next = &workerv1.Report{AgainAfter: durationpb.New(0)}
	case outcome.Recheck > 0:
		next = &workerv1.Report{Result: next.GetResult(), AgainAfter: durationpb.New(outcome.Recheck)}
	}
	dispatch.Requeue(w, item, next)
	return nil
}
