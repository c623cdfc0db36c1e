package client

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/platform/secure"
)

const (
	// A server that was never reached is probably not there, and a person is waiting to hear so.
	absentPatience = 2 * time.Second
	// One that was reached may have committed the request, so its answer is worth a restart's wait.
	reachedPatience = 20 * time.Second

	firstPause   = 25 * time.Millisecond
	longestPause = time.Second
)

func call[Request, Response any](
	ctx context.Context, c *Client,
	rpc func(context.Context, Request, ...grpc.CallOption) (*Response, error), request Request,
) (*Response, error) {
	var pauses backoff
	giveUp, reached := time.Now().Add(absentPatience), false
	var unanswered error // From an attempt that may have been committed.
	for attempt := ctx; ; {
		var server peer.Peer
		response, err := rpc(attempt, request, grpc.Peer(&server))
		if err == nil {
			return response, nil
		}
		if !reached && server.Addr != nil {
			giveUp, reached = time.Now().Add(reachedPatience), true
		}
		hopeless := !reached && secure.Mismatch(err) != ""
		if err = c.explain(ctx, err, reached); unanswered != nil && errors.Is(err, ErrOverloaded) {
			// "Overloaded" promises that nothing was done, which holds for this attempt alone.
			err = unanswered
		}
		if !transient(err) || hopeless || time.Now().After(giveUp) {
			return nil, err
		}
		if !pauses.wait(ctx) {
			return nil, interrupted(ctx, err)
		}
		if reached && errors.Is(err, ErrUnavailable) && unanswered == nil {
			attempt, unanswered = metadata.AppendToOutgoingContext(ctx, "setpoint-retry", "true"), err
		}
	}
}

func transient(err error) bool {
	return errors.Is(err, ErrUnavailable) || errors.Is(err, ErrOverloaded)
}

// backoff spaces attempts out, with jitter so that clients do not return as a herd.
type backoff struct{ pause time.Duration }

// wait reports false if ctx ended first.
func (b *backoff) wait(ctx context.Context) bool {
	b.pause = min(max(2*b.pause, firstPause), longestPause)
	return loop.Sleep(ctx, b.pause/2+rand.N(b.pause/2)) //nolint:gosec // Jitter is no secret.
}
