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

// failingTimeout is how long a check waits for a target that is known to be failing.
const failingTimeout = time.Second

// check observes resources of one scope, and queues a pass for each one that has changed.
func (s *Sweeper) check(ctx context.Context, all []*workerv1.Managed) error {
	route := all[0].GetRoute()
	size := len(all)
	if limit := route.GetRateLimit(); limit != nil {
		size = int(limit.GetBurst())
	}
	for part := range slices.Chunk(all, size) {
		if err := s.RateLimits.Await(ctx, route, len(part)); err != nil {
			return err
		}
		request := s.changed(ctx, part)
		if len(request.GetUids()) == 0 {
			continue
		}
		waking, cancel := context.WithTimeout(ctx, callTimeout)
		_, err := s.State.Wake(waking, request)
		cancel()
		if err != nil {
			return fmt.Errorf("queue passes: %w", err)
		}
	}
	return nil
}

func (s *Sweeper) changed(ctx context.Context, all []*workerv1.Managed) *workerv1.WakeRequest {
	timeout := failingTimeout
	failed := ledger.Digest(nil)
	wasObserved := func(m *workerv1.Managed) bool { return !bytes.Equal(m.GetLedger().GetDigest(), failed) }
	if slices.ContainsFunc(all, wasObserved) {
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
	s.Providers.ObserveAll(ctx, providers.ScopeOf(all[0].GetRoute()), resources, func(i int, result providers.Result) {
		s.Meter.Failure(provider, "check", result.Error)
		after := result.Error.GetRetryAfter()
		if after != nil {
			request.RetryAfter[all[i].GetUid()] = after
		}
		if after != nil || differs(all[i], result.Observation) {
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
	// A pass stores private state only for an external resource that the resource owns or observes.
	state := got.GetPrivateState()
	return len(state) > 0 && !bytes.Equal(state, m.GetPrivate().GetProviderState()) && got.GetExists() &&
		decide.SameTarget(m.GetLedger(), got) && decide.Ownership(m, got) != workerv1.Origin_ORIGIN_UNSPECIFIED
}
