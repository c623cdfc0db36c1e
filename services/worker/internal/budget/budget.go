// Package budget keeps calls to a target within its ProviderConfig's rate limit.
//
// The store holds each budget, so it is one however many workers run. One call is
// one observation or one write of one resource. A route without a limit costs nothing.
package budget

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/loop"
)

const (
	// patience is the longest that work waits in a slot for its first call. A
	// person's edit waits longer, and so gets in ahead of a backlog.
	patience     = time.Second
	editPatience = 10 * time.Second
	callTimeout  = 10 * time.Second
)

// Budget spends calls.
type Budget struct {
	State workerv1.WorkServiceClient
}

// Admit waits for the first call of a pass. If the wait is too long it takes
// nothing, and returns when the pass should come back.
func (b *Budget) Admit(ctx context.Context, route *workerv1.Route, lane workerv1.Lane) (later time.Duration, err error) {
	request := &workerv1.SpendRequest{Calls: 1, Patience: durationpb.New(patience), Queue: true}
	if lane == workerv1.Lane_LANE_EDIT {
		request.Patience = durationpb.New(editPatience)
	}
	return b.spend(ctx, route, request)
}

// Continue waits for a further call of a pass, however long. Were a pass turned
// away midway, all of a tight budget could go on first observations.
func (b *Budget) Continue(ctx context.Context, route *workerv1.Route) error {
	_, err := b.spend(ctx, route, &workerv1.SpendRequest{Calls: 1})
	return err
}

// Await waits for calls that only read, without running up a backlog before passes.
// They must be no more than the route's burst.
func (b *Budget) Await(ctx context.Context, route *workerv1.Route, calls int) error {
	for {
		later, err := b.spend(ctx, route, &workerv1.SpendRequest{Calls: int32(calls), Patience: durationpb.New(patience)})
		if err != nil || later == 0 {
			return err
		}
		if !loop.Sleep(ctx, later) {
			return ctx.Err()
		}
	}
}

func (b *Budget) spend(ctx context.Context, route *workerv1.Route, request *workerv1.SpendRequest) (later time.Duration, err error) {
	if route.GetRateLimit() == nil {
		return 0, nil
	}
	request.ConfigKey, request.RateLimit = route.GetConfigKey(), route.GetRateLimit()
	asking, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	response, err := b.State.Spend(asking, request)
	if err != nil {
		return 0, fmt.Errorf("spend from the rate limit: %w", err)
	}
	wait := response.GetWait().AsDuration()
	if !response.GetTaken() {
		// Those who were given the same turn must not all come back at once.
		return wait + rand.N(wait/8+patience/10) + 1, nil
	}
	if wait > 0 && !loop.Sleep(ctx, wait) {
		return 0, ctx.Err()
	}
	return 0, nil
}
