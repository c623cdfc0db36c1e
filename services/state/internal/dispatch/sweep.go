package dispatch

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/sweep"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const (
	slicePage = 1000
	// limitedPage is short, so that a page is not old before its budget lets it be checked.
	limitedPage = 20
	// longestRetryAfter bounds what a provider can ask for.
	longestRetryAfter = time.Hour
)

// ReadSlice returns a page of a sweep's resources.
func (s *Service) ReadSlice(ctx context.Context, request *workerv1.ReadSliceRequest) (*workerv1.ReadSliceResponse, error) {
	if token := request.GetPageToken(); token != "" && uuid.Validate(token) != nil {
		return nil, fault.New(fault.Invalid, "page_token is not one that ReadSlice returned")
	}
	if err := s.Slices.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.Slices.Release(1)
	response := &workerv1.ReadSliceResponse{}
	return response, s.Store.View(ctx, store.Needs{}, func(tx *store.Tx) error {
		size := slicePage
		if sweep.Limited(request.GetId()) {
			size = limitedPage
		}
		// A spec whose identity fields have changed is compared with what was observed.
		kind := tx.Kinds().Get(sweep.Kind(request.GetId()))
		withStatus := kind == nil || !kind.Traits().GetIgnoresAtProvider() || len(kind.IdentityFields()) > 0
		records, more := tx.Swept(request.GetId(), request.GetPageToken(), size, withStatus)
		response.Resources = s.checkable(tx, records)
		shorten(response.GetResources())
		if more {
			response.NextPageToken = records[len(records)-1].UID()
		}
		return nil
	})
}

// shorten leaves out of a page what no check needs, which is most of it.
func shorten(page []*workerv1.Managed) {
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
		route = omitRepeated(m, route)
	}
}

// checkable describes those of the records that may be observed now.
func (s *Service) checkable(tx *store.Tx, records []*store.Record) []*workerv1.Managed {
	var all []*workerv1.Managed
	in := inputs.New(tx, s.Key, records)
	for _, r := range records {
		l := r.GetLedger()
		// Without a digest there is nothing to compare with, and a pass is coming.
		if r.GetPaused() || l.GetDigest() == nil || l.GetCall() != nil || l.GetNotBefore().AsTime().After(tx.Now()) {
			continue
		}
		if m := in.Managed(r); (m.GetWaiting() == "" || m.GetObservable()) && m.GetProblem() == "" {
			all = append(all, m)
		}
	}
	return all
}

// Wake queues passes for resources that a sweep found changed.
func (s *Service) Wake(ctx context.Context, request *workerv1.WakeRequest) (*workerv1.WakeResponse, error) {
	needs := store.Needs{UIDs: slices.Collect(maps.Keys(request.GetRetryAfter()))}
	return &workerv1.WakeResponse{}, s.Store.Do(ctx, store.Op{FromWorker: true, Needs: needs, Run: func(tx *store.Tx) error {
		for uid, after := range request.GetRetryAfter() {
			if r := tx.ByUID(uid).Clone(); r.GetLedger() != nil {
				r.Ledger.NotBefore = timestamppb.New(tx.Now().Add(min(after.AsDuration(), longestRetryAfter)))
				tx.Put(r)
			}
		}
		for _, uid := range request.GetUids() {
			tx.Wake(uid, workerv1.Lane_LANE_RETRY)
		}
		return nil
	}})
}

func (s *Service) scheduleSweep(tx *store.Tx, w store.Work, report *workerv1.Report) {
	if tx.SweepEmpty(w.ID) {
		tx.DropWork(w.ID)
		return
	}
	w.Due = s.Schedule.Next(w.ID, tx.Kinds(), tx.Now())
	if after := report.GetAgainAfter(); after != nil {
		w.Due = tx.Now().Add(after.AsDuration())
	}
	tx.Free(w)
}

// Reschedule brings forward the sweeps that were planned under a longer interval.
func (s *Service) Reschedule(ctx context.Context) error {
	ids, err := s.Store.Sweeps(ctx)
	if err != nil {
		return err
	}
	return s.Store.Do(ctx, store.Op{Run: func(tx *store.Tx) error {
		for _, id := range ids {
			tx.NeedSweep(id, s.Schedule.Next(id, tx.Kinds(), tx.Now()))
		}
		return nil
	}})
}
