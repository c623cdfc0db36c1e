package control

import (
	"context"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// A pass that changes nothing makes no revision to watch for, so its work item is polled.
const (
	minPollDelay = 5 * time.Millisecond
	maxPollDelay = 200 * time.Millisecond
)

// Reconcile asks for a pass now, and returns when that pass has ended.
func (s *Service) Reconcile(
	ctx context.Context, c Caller, request *apiv1.ReconcileRequest,
) (*apiv1.ReconcileResponse, error) {
	requested, err := s.findAuthorized(ctx, c, identity.Change, request.GetRef())
	if err != nil {
		return nil, err
	}
	var uid string
	var ticket int64
	err = s.Store.Do(ctx, store.Op{Needs: store.Needs{Keys: []string{requested.key}}, Run: func(tx *store.Tx) error {
		r := tx.Get(requested.key)
		if !requested.isVisible(r) {
			return requested.notFound()
		}
		if err := admission.Error(requested.key, c.rules(tx).Modify(r)); err != nil {
			return err
		}
		uid = r.UID()
		ticket = 0 // The operation may run more than once.
		if kind := tx.KindOf(r); !kind.Data() || kind.IsConfig() {
			ticket = tx.NextSerial()
			tx.Wake(uid, workerv1.Lane_LANE_EDIT)
		}
		return nil
	}})
	if err != nil {
		return nil, err
	}
	if err := s.poll(ctx, func() (bool, error) { return s.Store.Served(ctx, uid, ticket) }); err != nil {
		return nil, err
	}
	r, err := s.Store.Get(ctx, requested.key)
	if err != nil || r.UID() != uid {
		return &apiv1.ReconcileResponse{}, err
	}
	return &apiv1.ReconcileResponse{Resource: r.GetResource()}, nil
}

// poll calls done, less and less often, until it returns true or an error.
func (s *Service) poll(ctx context.Context, done func() (bool, error)) error {
	for delay := minPollDelay; ; delay = min(2*delay, maxPollDelay) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-time.After(delay):
		case <-s.Stopping:
			return errStopping()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func errStopping() error { return fault.New(fault.Unavailable, "the server is stopping") }
