package dispatch

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/kinds/composite"
	"github.com/setpoint/setpoint/services/state/internal/kinds/nodes"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/sweep"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// claimBytes bounds an answer. Work that does not fit is announced again.
const claimBytes = 16 << 20

// Claim takes those pieces of work that are due and free. Work that needs no
// provider is done on the spot.
func (s *Service) Claim(ctx context.Context, request *workerv1.ClaimRequest) (*workerv1.ClaimResponse, error) {
	var response *workerv1.ClaimResponse
	err := s.Store.Do(ctx, store.Op{
		FromWorker: true,
		Load:       request.GetLane() == workerv1.Lane_LANE_BULK,
		Needs:      store.Needs{Work: request.GetIds(), UIDs: request.GetIds(), Workers: []string{request.GetWorker()}},
		Run: func(tx *store.Tx) (err error) {
			if !tx.Alive(request.GetWorker()) {
				return fault.New(fault.Unavailable, "the worker's lease has lapsed")
			}
			response = &workerv1.ClaimResponse{Now: timestamppb.New(tx.Now())}
			response.Claims, err = s.claimAll(tx, request)
			return err
		},
	})
	return response, err
}

func (s *Service) claimAll(tx *store.Tx, request *workerv1.ClaimRequest) ([]*workerv1.Claim, error) {
	var records []*store.Record
	var deleting []string
	for _, id := range request.GetIds() {
		if w, free := claimable(tx, id); free && tx.ByUID(id) != nil {
			if records = append(records, tx.ByUID(id)); tx.ByUID(id).Deleting() {
				deleting = append(deleting, id)
				tx.CausedBy(w.Traceparent)
				tx.InLane(w.Lane)
			}
		}
	}
	in := inputs.New(tx, s.Key, records)
	needPass, err := graph.Settle(tx, deleting)
	if err != nil {
		return nil, err
	}
	var claims []*workerv1.Claim
	var route *workerv1.Route
	size, scheduler := 0, &nodes.Scheduler{Tx: tx}
	for _, id := range request.GetIds() {
		w, free := claimable(tx, id)
		if !free {
			continue
		}
		if size > claimBytes {
			tx.Free(w)
			continue
		}
		tx.CausedBy(w.Traceparent)
		tx.InLane(w.Lane)
		claim, r := &workerv1.Claim{Id: id, Attempts: w.Attempts, Traceparent: w.Traceparent, DueTime: timestamppb.New(w.Due)}, tx.ByUID(id)
		if r.GetReadyGeneration() < r.Generation() {
			claim.Origin = r.GetAuthorship().GetTraceparent()
		}
		if later, err := tend(tx, scheduler, w, r); err != nil {
			return nil, err
		} else if later {
			continue
		}
		if !r.Deleting() || needPass[id] {
			if err := s.describe(tx, in, claim, r); err != nil {
				return nil, err
			}
		}
		if claim.GetWork() == nil {
			tx.DropWork(id)
			continue
		}
		if m := claim.GetManaged(); m != nil && m.GetProblem() == "" {
			route = omitRepeated(m, route)
		}
		w.Frozen = false
		claim.Token = tx.Hold(w, request.GetWorker())
		claims, size = append(claims, claim), size+claim.SizeVT()
	}
	return claims, nil
}

// tend does what a Pod or a Node needs, for which it takes no worker, and holds back a
// composite that is resting. It reports whether that has left the work for later.
func tend(tx *store.Tx, scheduler *nodes.Scheduler, w store.Work, r *store.Record) (later bool, err error) {
	if r == nil || r.GetPaused() || r.Deleting() {
		return false, nil
	}
	var after time.Duration
	switch r.KindName() {
	case catalog.Node:
		after, err = nodes.Check(tx, r)
	case catalog.Pod:
		if w.Frozen, err = scheduler.Tend(r); w.Frozen {
			after = untilLifted
		} else {
			after = scheduler.Recheck(w.ID)
		}
	default:
		if until := r.GetFamily().GetRestingUntil(); until != nil {
			after = until.AsTime().Sub(tx.Now())
		}
	}
	if after <= 0 || err != nil {
		return false, err
	}
	w.Due, w.Served, w.Lane, w.Traceparent = tx.Now().Add(after), w.Woken, workerv1.Lane_LANE_RETRY, ""
	tx.Free(w)
	return true, nil
}

// describe gives a claim its work, unless there is none for a worker. R is its
// resource, if it has one.
func (s *Service) describe(tx *store.Tx, in *inputs.Gatherer, claim *workerv1.Claim, r *store.Record) error {
	switch uid, hinted := graph.HintedConfig(claim.GetId()); {
	case sweep.Is(claim.GetId()):
		claim.Work = &workerv1.Claim_Sweep{Sweep: &workerv1.Sweep{
			Interval: durationpb.New(s.Schedule.Interval(claim.GetId(), tx.Kinds())),
			NextTurn: durationpb.New(s.Schedule.Next(claim.GetId(), tx.Kinds(), tx.Now()).Sub(tx.Now())),
		}}
	case hinted:
		route, err := hintRoute(tx, in, tx.ByUID(uid))
		if route != nil {
			claim.Work = &workerv1.Claim_Hints{Hints: route}
		}
		return err
	case r.GetPaused() && r.GetFamily() != nil:
		_, _ = composite.Follow(tx, r) // The pass after the pause reports what is wrong with its selections.
	case r == nil, r.GetPaused(), tx.KindOf(r).External():
	case composite.AwaitsInstances(r):
		return composite.ShowInstances(tx, r)
	case tx.KindOf(r).Composite(), tx.KindOf(r).Name == catalog.Definition:
		described, err := composite.Gather(tx, r)
		if err == nil && described == nil {
			return composite.ShowDefinition(tx, r, "")
		}
		claim.Work = &workerv1.Claim_Composite{Composite: described}
		return err
	case tx.KindOf(r).Data():
		// A ProviderConfig passes on the news that one of its inputs has changed. Its users then try it anew.
		tx.WakeUsers(r.Key(), workerv1.Lane_LANE_BULK)
		graph.WakeHints(tx, r)
		return graph.ShowConnection(tx, r, "")
	case tx.KindOf(r).Managed():
		// Its ProviderConfig may have gained or lost a rate limit.
		if graph.SweepOf(tx, r) != r.GetSweep() {
			r = r.Clone()
			graph.Place(tx, s.Schedule, r)
			tx.Put(r)
		}
		claim.Work = &workerv1.Claim_Managed{Managed: in.Managed(r)}
	default:
		address, err := catalog.Address(r.GetResource().GetSpec())
		claim.Work = &workerv1.Claim_Registration{Registration: &workerv1.Registration{
			Provider: r.Name(), Address: address, Generation: r.Generation(), Revision: revisionOf(r),
		}}
		return err
	}
	return nil
}

// omitRepeated returns m's route, and leaves it out of m if it is the one before.
func omitRepeated(m *workerv1.Managed, before *workerv1.Route) *workerv1.Route {
	route := m.GetRoute()
	if route == before {
		m.Route = nil
	}
	return route
}

func claimable(tx *store.Tx, id string) (store.Work, bool) {
	w, ok := tx.Work(id)
	return w, ok && w.Holder == "" && !w.Due.After(tx.Now())
}
