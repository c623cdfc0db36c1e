package dispatch

import (
	"context"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/rules/pause"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// untilUnfrozen is when work that a freeze has stopped is due, unless lifting the freeze wakes it earlier.
const untilUnfrozen = 24 * time.Hour

// maxReportBytes is the size from which a commit takes no further report.
const maxReportBytes = 1 << 20

// Report records the results of claimed items, and frees them. A repeat does nothing, since its claims have ended.
func (d *Dispatcher) Report(ctx context.Context, request *workerv1.ReportRequest) (*workerv1.ReportResponse, error) {
	reports := request.GetReports()
	traceparents, end := StartSpans(ctx, d.Tracer, "store report", workerv1.WorkService_Report_FullMethodName, reports)
	defer end()
	// The reports are independent of each other, so large ones are stored in several commits.
	var part []readReport
	op := store.Op{FromWorker: true, Bulk: request.GetLane() == workerv1.Lane_LANE_BULK}
	for i, report := range reports {
		NeedItem(&op.Needs, work.Parse(report.GetId()))
		op.Bytes += report.SizeVT()
		part = append(part, readReport{report, d.read(report, &op.Needs), traceparents[i]})
		if i < len(reports)-1 && len(op.Needs.Related) < write.Slice && op.Bytes < maxReportBytes {
			continue
		}
		op.Run = func(tx *store.Tx) error { return recordAll(d.Pipeline.Begin(tx, identity.Principal{}), part) }
		if err := d.Store.Do(ctx, op); err != nil {
			return nil, err
		}
		part, op.Needs, op.Bytes = nil, store.Needs{}, 0
	}
	return &workerv1.ReportResponse{}, nil
}

// readReport is a report that its handler has read.
type readReport struct {
	report      *workerv1.Report
	result      Result
	traceparent string
}

func recordAll(w *write.Writer, reports []readReport) error {
	var needs store.Needs
	records := make([]*store.Record, 0, len(reports))
	for _, read := range reports {
		if r := w.ByUID(work.Parse(read.report.GetId()).UID()); r != nil {
			records = append(records, r)
		}
		if prefetcher, ok := read.result.(Prefetcher); ok {
			prefetcher.Prefetch(w, &needs)
		}
	}
	w.Load(needs)
	ownership.LoadAncestors(w, records)
	for _, read := range reports {
		w.Tx.SetTraceparent(read.traceparent)
		if err := record(w, read.report, read.result); err != nil {
			return err
		}
	}
	return w.PropagateValues(withNewStatus(w, records))
}

func (d *Dispatcher) read(report *workerv1.Report, needs *store.Needs) Result {
	for _, handler := range d.Handlers {
		if reader, ok := handler.(ReportReader); ok {
			if result := reader.ReadReport(report, needs); result != nil {
				return result
			}
		}
	}
	return noResult{report}
}

// noResult is the report of an item that was returned unfinished, or whose work has no result.
type noResult struct{ report *workerv1.Report }

func (n noResult) Record(w *write.Writer, item store.Work) error {
	Requeue(w, item, n.report)
	return nil
}

// record stores the result of one report. If its claim has ended, only a LateResult stores anything.
func record(w *write.Writer, report *workerv1.Report, result Result) error {
	item, claimed := w.Tx.Claimed(work.Parse(report.GetId()), report.GetToken())
	if !claimed {
		if late, ok := result.(LateResult); ok {
			return late.RecordLate(w)
		}
		return nil
	}
	w.Tx.SetLane(item.Lane)
	before := w.ByUID(item.ID.UID())
	firstEvent := w.Tx.NextEvent()
	if err := result.Record(w, item); err != nil {
		return err
	}
	recordTimings(w.Tx, firstEvent, item, before, report)
	return nil
}

// withNewStatus returns the resources whose status this transaction has changed.
func withNewStatus(w *write.Writer, reported []*store.Record) (records []*store.Record) {
	for _, before := range reported {
		if r := w.ByUID(before.UID()); r != nil && w.Stored(r.Key()).Status() != r.Status() {
			records = append(records, r)
		}
	}
	return records
}

// Requeue frees an item and schedules its next run as the report asks. If the report asks for none, it drops the item.
func Requeue(w *write.Writer, item store.Work, report *workerv1.Report) {
	r := w.ByUID(item.ID.UID())
	after := report.GetAgainAfter()
	if item.ID.Type == work.Pass && r == nil {
		return // The item was removed with its resource.
	}
	// Served tells a waiting Reconcile call that its pass has run. A pass that was interrupted, and asks to run again
	// at once, does not count.
	if report.GetResult() != nil && (after == nil || after.AsDuration() > 0) {
		item.Served = item.Token
	}
	switch {
	case item.Woken > item.Token:
		// A wake-up during the claim has made the item due already, and has reset its attempts.
	case report.GetFrozen():
		// The freeze may have been lifted during the pass.
		item.Frozen = pause.FreezeMessage(w.Freezes(), r) != ""
		if item.Frozen {
			item.Due, item.Attempts, item.Lane = w.Now().Add(untilUnfrozen), 0, workerv1.Lane_LANE_RETRY
		}
	case after == nil:
		w.Tx.DropWork(item.ID)
		return
	default:
		item.Due, item.Attempts = w.Now().Add(after.AsDuration()), report.GetAttempts()
		if after.AsDuration() > 0 {
			item.Lane = workerv1.Lane_LANE_RETRY
		}
		// A retry belongs to the trace that caused it, and a routine check does not.
		if item.Attempts == 0 && report.GetResult() != nil {
			item.Traceparent = ""
		}
	}
	w.Tx.Free(item)
}
