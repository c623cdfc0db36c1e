package client

import (
	"context"
	"errors"
	"io"
	"iter"
	"time"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Watch yields every change after the request's cursor, in order. A response
// without changes is a bookmark; the first is always one.
//
// Once the watch has started, it retries through any outage and resumes from its last cursor. An error ends the
// sequence. It is the context's error, a rejection by the server, or ErrCursorExpired, after which the caller must
// list again.
func (c *Client) Watch(ctx context.Context, request *apiv1.WatchRequest) iter.Seq2[*apiv1.WatchResponse, error] {
	return func(yield func(*apiv1.WatchResponse, error) bool) {
		w := watch{client: c, selector: request.GetSelector(), cursor: request.GetCursor()}
		if err := w.run(ctx, func(r *apiv1.WatchResponse) bool { return yield(r, nil) }); err != nil {
			yield(nil, err)
		}
	}
}

type watch struct {
	client   *Client
	selector *apiv1.Selector
	cursor   string
	started  bool
	// accepted says that the server has accepted the latest stream.
	accepted bool
	pauses   backoff
}

// run returns nil once deliver has returned false.
func (w *watch) run(ctx context.Context, deliver func(*apiv1.WatchResponse) bool) error {
	giveUp := time.Now().Add(unreachedRetryTime)
	for {
		err := w.stream(ctx, deliver)
		if err == nil {
			return nil
		}
		// A server that shuts down ends its streams cleanly.
		if !errors.Is(err, io.EOF) {
			err = w.client.convertError(ctx, err, false)
			// The server ends a stream when its token expires or loses a role. The next may have a new token or another role.
			outlived := w.accepted && errors.Is(err, ErrUnauthenticated)
			if !transient(err) && !outlived || !w.started && time.Now().After(giveUp) {
				return err
			}
		}
		if !w.pauses.wait(ctx) {
			return interrupted(ctx, err)
		}
	}
}

func (w *watch) stream(ctx context.Context, deliver func(*apiv1.WatchResponse) bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w.accepted = false
	stream, err := w.client.api.Watch(ctx, &apiv1.WatchRequest{Selector: w.selector, Cursor: w.cursor})
	if err != nil {
		return err
	}
	for first := true; ; first = false {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		// The opening bookmark does not reset the backoff, because a stream may fail right after it.
		if !first {
			w.pauses = backoff{}
		}
		w.cursor = response.GetCursor()
		w.started, w.accepted = true, true
		if !deliver(response) {
			return nil
		}
	}
}
