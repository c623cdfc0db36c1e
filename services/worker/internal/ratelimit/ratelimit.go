// Package ratelimit keeps the calls to a target within its ProviderConfig's rate limit.
//
// The store holds each limit's tokens, so the limit applies to all workers together. One token allows one
// observation or one write of one resource. A route without a limit makes no request to the store.
package ratelimit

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
	// maxWait is the longest that work occupies a slot while it waits for its first token. An edit waits longer,
	// which lets it get ahead of a backlog.
	maxWait     = time.Second
	maxEditWait = 10 * time.Second
	callTimeout = 10 * time.Second
)

// Limiter takes tokens from the rate limits in the store.
type Limiter struct {
	State workerv1.WorkServiceClient
}

// Admit waits for the token for a pass's first call. If the wait would be too long, it takes nothing and returns how
// much later the pass should run.
func (l *Limiter) Admit(
	ctx context.Context, route *workerv1.Route, lane workerv1.Lane,
) (later time.Duration, err error) {
	request := &workerv1.SpendRequest{Calls: 1, Patience: durationpb.New(maxWait), Queue: true}
	if lane == workerv1.Lane_LANE_EDIT {
		request.Patience = durationpb.New(maxEditWait)
	}
	return l.takeRateTokens(ctx, route, request)
}

// Continue waits for the token for a later call of a pass, however long that takes. If passes could be refused
// midway, a tight limit could be used up entirely by first observations.
func (l *Limiter) Continue(ctx context.Context, route *workerv1.Route) error {
	_, err := l.takeRateTokens(ctx, route, &workerv1.SpendRequest{Calls: 1})
	return err
}

// Await waits for tokens for read-only calls. It reserves them only a short time ahead, so that it builds up no
// backlog in front of passes. The number of calls must not exceed the route's burst.
func (l *Limiter) Await(ctx context.Context, route *workerv1.Route, calls int) error {
	for {
		later, err := l.takeRateTokens(ctx, route,
			&workerv1.SpendRequest{Calls: int32(calls), Patience: durationpb.New(maxWait)})
		if err != nil || later == 0 {
			return err
		}
		if !loop.Sleep(ctx, later) {
			return ctx.Err()
		}
	}
}

// takeRateTokens takes tokens and waits until they may be used. If they are refused, it returns when to try again.
func (l *Limiter) takeRateTokens(
	ctx context.Context, route *workerv1.Route, request *workerv1.SpendRequest,
) (later time.Duration, err error) {
	if route.GetRateLimit() == nil {
		return 0, nil
	}
	request.ConfigKey = route.GetConfigKey()
	request.RateLimit = route.GetRateLimit()
	asking, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	response, err := l.State.Spend(asking, request)
	if err != nil {
		return 0, fmt.Errorf("take tokens from the rate limit: %w", err)
	}
	wait := response.GetWait().AsDuration()
	if !response.GetTaken() {
		// Jitter keeps callers that were given the same time from all coming back at once.
		return wait + rand.N(wait/8+maxWait/10) + 1, nil
	}
	if wait > 0 && !loop.Sleep(ctx, wait) {
		return 0, ctx.Err()
	}
	return 0, nil
}
