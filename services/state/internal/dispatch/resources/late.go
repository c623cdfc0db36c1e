package resources

import (
	"fmt"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/kinds/managed"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// RecordLate stores from a superseded claim what only that pass can know: the id from a create that has completed, or
// that its call wrote nothing.
func (res result) RecordLate(w *write.Writer) error {
	r, outcome := w.ByUID(res.report.GetId()), res.report.GetOutcome()
	late, stored := outcome.GetProgress().GetLedger(), r.GetLedger()
	switch refused := outcome.GetRefusedOperation(); {
	case refused != "" && refused == stored.GetCall().GetOperationId():
		next := r.Clone()
		next.Ledger.Call.Refused = true
		w.UpdateStatus(next)
		managed.RestartPass(w, r)
	case !outcome.GetCreated() || outcome.GetForget():
	case late.GetOrigin() == workerv1.Origin_ORIGIN_UNSPECIFIED:
		// The create that completed is an earlier one. The pass does not know the result of the latest either.
	case stored.GetCreateUnresolved() && stored.GetIdempotencyKey() == late.GetIdempotencyKey() &&
		stored.GetTarget() == late.GetTarget():
		return resolveCreate(w, r, outcome.GetProgress())
	case r == nil || stored.GetExternalName() != late.GetExternalName() || stored.GetTarget() != late.GetTarget():
		ref := outcome.GetRef()
		w.Tx.RecordEvent(store.Event{
			Key: key.New(ref.GetKind(), ref.GetNamespace(), ref.GetName()), UID: res.report.GetId(),
			Type: apiv1.EventType_EVENT_TYPE_WARNING, Reason: "LateCreate",
			Message: fmt.Sprintf("a create of %q was reported after the resource had moved on; "+
				"if that external resource still exists, no resource manages it", late.GetExternalName()),
		})
	}
	return nil
}

// resolveCreate binds r to the external resource that its unresolved create has made.
func resolveCreate(w *write.Writer, r *store.Record, progress *workerv1.Progress) error {
	late, ledger := progress.GetLedger(), r.GetLedger().CloneVT()
	ledger.Origin, ledger.Established, ledger.CreateUnresolved = workerv1.Origin_ORIGIN_CREATED, true, false
	ledger.ExternalName, ledger.Identity = late.GetExternalName(), late.GetIdentity()
	ledger.Incarnation = late.GetIncarnation()
	ledger.CreateSucceededTime, ledger.DoubtAbsenceUntil = late.GetCreateSucceededTime(), late.GetDoubtAbsenceUntil()
	next := r.Clone()
	if err := applyProgress(w, r, next, &workerv1.Progress{Ledger: ledger, Private: progress.GetPrivate()}); err != nil {
		return err
	}
	w.UpdateStatus(next)
	managed.RestartPass(w, r)
	return nil
}
