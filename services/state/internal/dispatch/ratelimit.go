package dispatch

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/store/ratelimit"
)

// callsPerTurn spaces out the passes that the rate limit has deferred. Most passes make one to three calls.
const callsPerTurn = 2

// TakeRateTokens takes tokens for some provider calls from a ProviderConfig's rate limit.
func (d *Dispatcher) TakeRateTokens(
	ctx context.Context, request *workerv1.SpendRequest,
) (*workerv1.SpendResponse, error) {
	limit := request.GetRateLimit()
	if limit.GetPerSecond() <= 0 || request.GetCalls() < 1 || request.GetCalls() > limit.GetBurst() {
		return nil, fault.New(fault.Invalid, "the rate must be positive, and the calls must be between 1 and the burst")
	}
	each := time.Duration(float64(time.Second) / limit.GetPerSecond())
	asked := ratelimit.Request{
		Config:   request.GetConfigKey(),
		Cost:     each * time.Duration(request.GetCalls()),
		Credit:   each * time.Duration(limit.GetBurst()),
		Patience: 24 * time.Hour,
	}
	if patience := request.GetPatience(); patience != nil {
		asked.Patience = patience.AsDuration()
	}
	if request.GetQueue() {
		asked.Turn = each * callsPerTurn
	}
	taken, wait, err := d.Store.RateLimits.Take(ctx, asked)
	return &workerv1.SpendResponse{Taken: taken, Wait: durationpb.New(wait)}, err
}
