package sweep

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/status"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
	"github.com/setpoint/setpoint/services/worker/internal/ledger"
	"github.com/setpoint/setpoint/services/worker/internal/providers"
)

// failingTimeout is all that a check waits for a target that is known to fail.
const failingTimeout = time.Second

// check queues a pass for each resource of one scope that looks different now.
func (s *Sweeper) check(ctx context.Context, all []*workerv1.Managed) error {
	route, size := all[0].GetRoute(), len(all)
	if limit := route.GetRateLimit(); limit != nil {
		size = int(limit.GetBurst())
	}
	for part := range slices.Chunk(all, size) {
		if err := s.Budget.Await(ctx, route, len(part)); err != nil {
			return err
		}
		request := s.changed(ctx, part)
		if len(request.GetUids()) == 0 {
			continue
		}
		waking, cancel := context.WithTimeout(ctx, callTimeout)
		_, err := s.State.Wake(waking, request)
		if cancel(); err != nil {
			return fmt.Errorf("queue passes: %w", err)
		}
	}
	return nil
}

func (s *Sweeper) changed(ctx context.Context, all []*workerv1.Managed) *workerv1.WakeRequest {
	timeout := failingTimeout
	if slices.ContainsFunc(all, func(m *workerv1.Managed) bool { return !bytes.Equal(m.GetLedger().GetDigest(), ledger.Digest(nil)) }) {
		timeout = providers.ReadTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	resources := make([]*providerv1.Resource, len(all))
	for i, m := range all {
		resources[i] = providers.Resource(m, []byte(status.AtProviderOf(m.GetStatus())), false)
	}
	provider := all[0].GetRoute().GetProvider()
	defer s.Meter.Checked(provider, len(all))
	request := &workerv1.WakeRequest{RetryAfter: map[string]*durationpb.Duration{}}
	s.Providers.ObserveAll(ctx, providers.ScopeOf(all[0].GetRoute()), resources, func(i int, sighting providers.Sighting) {
		s.Meter.Failure(provider, "check", sighting.Error)
		after := sighting.Error.GetRetryAfter()
		if after != nil {
			request.RetryAfter[all[i].GetUid()] = after
		}
		if after != nil || differs(all[i], sighting.Observation) {
			request.Uids = append(request.Uids, all[i].GetUid())
		}
	})
	return request
}

// differs reports whether an observation has anything that the last pass did not record.
func differs(m *workerv1.Managed, got *providerv1.Observation) bool {
	if !bytes.Equal(ledger.Digest(got), m.GetLedger().GetDigest()) {
		return true
	}
	// A pass keeps the private state of no other thing than the resource's own.
	state := got.GetPrivateState()
	return len(state) > 0 && !bytes.Equal(state, m.GetPrivate().GetProviderState()) && got.GetExists() &&
		decide.SameTarget(m.GetLedger(), got) && decide.Whose(m, got) != workerv1.Origin_ORIGIN_UNSPECIFIED
}
