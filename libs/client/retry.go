package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/platform/secure"
)

const (
	// A server that was never reached is probably not running, and the user should find out quickly.
	unreachedRetryTime = 2 * time.Second
	// A server that was reached may have committed the request, so the client waits long enough for it to restart.
	reachedRetryTime = 20 * time.Second

	firstPause   = 25 * time.Millisecond
	longestPause = time.Second
)

func call[Request, Response any](
	ctx context.Context, c *Client,
	rpc func(context.Context, Request, ...grpc.CallOption) (*Response, error), request Request,
) (*Response, error) {
	var pauses backoff
	giveUp := time.Now().Add(unreachedRetryTime)
	reached := false
	var unanswered error // The error of an attempt that may have been committed.
	var last error
	for attempt := ctx; ; {
		var server peer.Peer
		response, err := rpc(attempt, request, grpc.Peer(&server))
		if err == nil {
			return response, nil
		}
		if !reached && server.Addr != nil {
			giveUp = time.Now().Add(reachedRetryTime)
			reached = true
		}
		hopeless := !reached && secure.Mismatch(err) != ""
		err = c.convertError(ctx, err, reached)
		if unanswered != nil && errors.Is(err, ErrOverloaded) {
			// ErrOverloaded promises that nothing was done, but that is true only of this attempt.
			err = unanswered
		}
		if errors.Is(err, context.DeadlineExceeded) && last != nil {
			// The earlier failure is only quoted, because this attempt may have been committed.
			return nil, fmt.Errorf("%w; before that: %s", err, last.Error())
		}
		last = err
		if !transient(err) || hopeless || time.Now().After(giveUp) {
			return nil, err
		}
		if !pauses.wait(ctx) {
			return nil, interrupted(ctx, err)
		}
		if reached && errors.Is(err, ErrUnavailable) && unanswered == nil {
			attempt = metadata.AppendToOutgoingContext(ctx, "setpoint-retry", "true")
			unanswered = err
		}
	}
}

func transient(err error) bool {
	return errors.Is(err, ErrUnavailable) || errors.Is(err, ErrOverloaded)
}

// backoff is an exponential backoff, with jitter so that clients do not all retry at the same time.
type backoff struct{ pause time.Duration }

// wait sleeps until the next attempt. It returns false if ctx ended first.
func (b *backoff) wait(ctx context.Context) bool {
	b.pause = min(max(2*b.pause, firstPause), longestPause)
	return loop.Sleep(ctx, b.pause/2+rand.N(b.pause/2)) //nolint:gosec // Jitter need not be unpredictable.
}
