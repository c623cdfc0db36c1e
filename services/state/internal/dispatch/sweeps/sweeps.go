// Package sweeps handles the sweeps, in which a worker checks one slice of a kind's resources for drift. A sweep that
// finds no drift changes no resource.
package sweeps

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/state/internal/dispatch"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/sweep"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

const (
	slicePage = 1000
	// limitedPage is the page size under a rate limit. It is small, so that a page is not stale by the time the limit
	// allows its check.
	limitedPage = 20
	// maxRetryAfter bounds the delay that a provider can ask for.
	maxRetryAfter = time.Hour
)

// Handler is the dispatch.Handler of sweeps.
type Handler struct {
	store    *store.Store
	pipeline *write.Pipeline
	// reading bounds the pages that are read at once.
	reading *semaphore.Weighted
}

// New returns a handler. Reading a page is CPU-bound, so it uses at most half of the cores, and edits need not wait for
// one.
func New(s *store.Store, pipeline *write.Pipeline) Handler {
	return Handler{s, pipeline, semaphore.NewWeighted(int64(max(1, runtime.GOMAXPROCS(0)/2)))}
}

// Claim tells the worker the schedule of each slice. The worker reads the resources with ReadSlice.
func (Handler) Claim(b *dispatch.Batch) error {
	for item := range b.Undecided() {
		if item.ID.Type != work.Sweep {
			continue
		}
		b.Assign(item, &workerv1.Claim{Work: &workerv1.Claim_Sweep{Sweep: &workerv1.Sweep{
			Interval: durationpb.New(b.Schedule.Interval(item.ID, b.Kinds())),
			NextTurn: durationpb.New(b.Schedule.Next(item.ID, b.Kinds(), b.Now()).Sub(b.Now())),
		}}})
	}
	return nil
}

// ReadReport accepts the reports of sweeps.
func (Handler) ReadReport(report *workerv1.Report, _ *store.Needs) dispatch.Result {
	if work.Parse(report.GetId()).Type != work.Sweep {
		return nil
	}
	return result{report}
}

type result struct{ report *workerv1.Report }

// Record schedules the next sweep of a slice, unless it has no resources left.
func (res result) Record(w *write.Writer, item store.Work) error {
	if w.Tx.SweepEmpty(item.ID) {
		w.Tx.DropWork(item.ID)
		return nil
	}
	item.Due = w.Schedule.Next(item.ID, w.Kinds(), w.Now())
	if after := res.report.GetAgainAfter(); after != nil {
		item.Due = w.Now().Add(after.AsDuration())
	}
	w.Tx.Free(item)
	return nil
}

// ReadSlice returns a page of a sweep's resources.
func (h Handler) ReadSlice(
	ctx context.Context, request *workerv1.ReadSliceRequest,
) (*workerv1.ReadSliceResponse, error) {
	if token := request.GetPageToken(); token != "" && uuid.Validate(token) != nil {
		return nil, fault.New(fault.Invalid, "page_token is not one that ReadSlice returned")
	}
	if err := h.reading.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer h.reading.Release(1)
	response := &workerv1.ReadSliceResponse{}
	return response, h.store.View(ctx, store.Needs{}, func(tx *store.Tx) error {
		id := work.Parse(request.GetId())
		size := slicePage
		if sweep.Limited(id) {
			size = limitedPage
		}
		// The status is also needed to compare a spec whose identity fields have changed with what was observed.
		kind := tx.Kinds().Get(sweep.Kind(id))
		withStatus := kind == nil || !kind.Traits().GetIgnoresAtProvider() || len(kind.IdentityFields()) > 0
		records, more := tx.SweepPage(id, request.GetPageToken(), size, withStatus)
		response.Resources = inputs.Checkable(tx, h.pipeline.Keys, records)
		compactPage(response.GetResources())
		if more {
			response.NextPageToken = records[len(records)-1].UID()
		}
		return nil
	})
}

// compactPage clears the fields that a drift check does not need, which are most of a page's bytes.
func compactPage(page []*workerv1.Managed) {
	var route *workerv1.Route
	for _, m := range page {
		if m.GetRoute().GetTraits().GetIgnoresAtProvider() && m.GetLocation() == m.GetLedger().GetLocation() {
			m.Status = ""
		} else if observed := status.AtProviderOf(m.GetStatus()); observed != "" {
			m.Status = `{"atProvider":` + observed + `}`
		}
		m.Kind, m.Ledger.Identity, m.Ledger.ExternalName, m.Ledger.BornWith = "", "", "", nil
		if l := m.GetLedger(); l.GetEstablished() {
			l.CreatePendingTime, l.CreateSucceededTime, l.DoubtAbsenceUntil = nil, nil, nil
		}
		if m.GetPolicy().SizeVT()+m.GetPrivate().SizeVT() == 0 {
			m.Policy, m.Private = nil, nil
		}
		route = inputs.OmitRepeatedRoute(m, route)
	}
}

// Wake queues passes for resources that a sweep found changed.
func (h Handler) Wake(ctx context.Context, request *workerv1.WakeRequest) (*workerv1.WakeResponse, error) {
	needs := store.Needs{UIDs: slices.Collect(maps.Keys(request.GetRetryAfter()))}
	wake := func(tx *store.Tx) error {
		for uid, after := range request.GetRetryAfter() {
			if r := tx.ByUID(uid).Clone(); r.GetLedger() != nil {
				r.Ledger.NotBefore = timestamppb.New(tx.Now().Add(min(after.AsDuration(), maxRetryAfter)))
				h.pipeline.Begin(tx, identity.Principal{}).UpdateStatus(r)
			}
		}
		for _, uid := range request.GetUids() {
			tx.Wake(uid, workerv1.Lane_LANE_RETRY)
		}
		return nil
	}
	return &workerv1.WakeResponse{}, h.store.Do(ctx, store.Op{FromWorker: true, Needs: needs, Run: wake})
}

// Reschedule brings forward the sweeps that were scheduled under a longer poll interval.
func (h Handler) Reschedule(ctx context.Context) error {
	ids, err := h.store.Sweeps(ctx)
	if err != nil {
		return err
	}
	return h.store.Do(ctx, store.Op{Run: func(tx *store.Tx) error {
		for _, id := range ids {
			tx.NeedSweep(id, h.pipeline.Schedule.Next(id, tx.Kinds(), tx.Now()))
		}
		return nil
	}})
}
