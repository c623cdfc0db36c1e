package dispatch

import (
	"cmp"

	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/bus"
	"github.com/setpoint/setpoint/internal/platform/telemetry"
	"github.com/setpoint/setpoint/internal/present/human"
	"github.com/setpoint/setpoint/internal/present/passes"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// maxPassError is short, since the event has the whole message.
const maxPassError = 500

// recordTimings attaches a pass's timings to the last event that its report has recorded, at or after the index first.
// A pass that recorded none gets an event of its own, unless it was a routine check that changed nothing. The resource
// before is as it was stored before the report.
func recordTimings(
	tx *store.Tx, first store.EventIndex, item store.Work, before *store.Record, report *workerv1.Report,
) {
	timing := report.GetTiming()
	after := tx.ByUID(item.ID.UID())
	if timing == nil {
		return
	}
	var synced status.Condition
	if !report.GetOutcome().GetConverged() {
		known, _ := status.ParseOpen(after.Status()) // A status that cannot be parsed counts as having no failure.
		synced = known.Get(status.Synced)
	}
	pass := passOf(tx, item, report)
	event := store.Event{
		Key: before.Key(), UID: item.ID.UID(), Type: apiv1.EventType_EVENT_TYPE_NORMAL,
		Reason: "Reconciled", Message: "nothing was left to change",
	}
	if outcome := report.GetOutcome(); outcome != nil && !outcome.GetConverged() {
		event.Reason, event.Message = "Reconciling", "not finished; another pass follows"
	}
	if synced.Status == status.False {
		event.Reason, event.Message = synced.Reason, synced.Message
		if synced.Reason != status.WaitingForDependency && synced.Reason != status.ReconcilePaused {
			event.Type = apiv1.EventType_EVENT_TYPE_WARNING
			pass.Pass.Error = human.Brief(maxPassError, synced.Message)
		}
	}
	// The hold has its own event with the details. A constant message here lets repeats merge into one event.
	if synced.Reason == status.AwaitingApproval {
		event.Message = "still held for approval"
	}
	changed := after.Meta().GetResourceVersion() != before.Meta().GetResourceVersion()
	quiet := !changed && timing.GetAttempts() == 0 && timing.GetLane() != workerv1.Lane_LANE_EDIT
	if !tx.AttachPass(first, item.ID.UID(), pass) && after != nil && !quiet {
		tx.RecordEvent(event)
		tx.AttachPass(first, item.ID.UID(), pass)
	}
}

func passOf(tx *store.Tx, item store.Work, report *workerv1.Report) *storev1.Pass {
	timing := report.GetTiming()
	pass := &apiv1.Pass{
		StartTime: cmp.Or(timing.GetDueTime(), timestamppb.New(tx.Now())),
		Worker:    item.Holder, Attempt: timing.GetAttempts() + 1,
		Lane: bus.LaneName(timing.GetLane()), TraceId: telemetry.TraceID(report.GetTraceparent()),
		Generation: cmp.Or(report.GetOutcome().GetProgress().GetGeneration(), report.GetSynced().GetGeneration()),
	}
	// The transaction may run again, so the report's own timeline must not be changed.
	sent := timing.GetTimeline()
	timeline := &workerv1.Timeline{Steps: sent.GetSteps(), Offsets: sent.GetOffsets(), Durations: sent.GetDurations()}
	// The report step ends when its batch gets the store's lock. The commit cannot record its own duration.
	reportStart := passes.End(sent)
	elapsed := tx.Now().Sub(pass.GetStartTime().AsTime())
	passes.Add(timeline, "report", reportStart, max(elapsed-reportStart, 0))
	return &storev1.Pass{Pass: pass, Timeline: timeline}
}
