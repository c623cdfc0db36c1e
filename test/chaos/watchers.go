package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/testkit/wait"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/test/chaos/internal/judge"
)

// watchers is the state that a run's watchers share.
type watchers struct {
	log judge.Log
	// mayPrune says that the change log is kept for less time than the run takes.
	mayPrune bool
	// reached is the cursor of the watcher that follow runs. everExpired says whether that cursor has ever expired.
	reached     atomic.Int64
	everExpired atomic.Bool
	expired     atomic.Int64

	mu      sync.Mutex
	cursors []string
}

// watch reads from a cursor until ctx ends or enough returns true. It reports whether the cursor expired.
func (w *watchers) watch(
	ctx context.Context, c *client.Client, cursor string, enough func(*apiv1.WatchResponse) bool,
) (expired bool, err error) {
	for response, err := range c.Watch(ctx, &apiv1.WatchRequest{Cursor: cursor}) {
		switch {
		case errors.Is(err, client.ErrCursorExpired) && !w.mayPrune:
			return true, judge.Broken(judge.NoGap, "the cursor %s expired, though nothing was pruned: %v", cursor, err)
		case errors.Is(err, client.ErrCursorExpired):
			w.expired.Add(1)
			return true, nil
		case err != nil && ctx.Err() == nil && !errors.Is(err, client.ErrUnavailable) &&
			!errors.Is(err, context.DeadlineExceeded):
			return false, judge.Broken(judge.NoGap, "a watch from %s failed: %v", cursor, err)
		case err != nil:
			return false, nil
		}
		var got []judge.Revision
		for _, change := range response.GetChanges() {
			r := change.GetResource()
			got = append(got, judge.Revision{
				Number: judge.Number(r.GetMetadata().GetResourceVersion()),
				Type:   change.GetType().String(), Seen: seen(r), Status: r.GetStatus(),
			})
		}
		if err := w.log.Add(judge.Number(cursor), got, judge.Number(response.GetCursor())); err != nil {
			return false, err
		}
		cursor = response.GetCursor()
		if enough(response) {
			break
		}
	}
	return false, nil
}

// follow watches from a cursor until ctx ends, across every outage, and lists again if it has to.
func (w *watchers) follow(ctx context.Context, c *client.Client, cursor string) error {
	for ctx.Err() == nil {
		expired, err := w.watch(ctx, c, cursor, func(response *apiv1.WatchResponse) bool {
			cursor = response.GetCursor()
			w.reached.Store(judge.Number(cursor))
			w.mu.Lock()
			defer w.mu.Unlock()
			w.cursors = append(w.cursors, cursor)
			return false
		})
		if err != nil {
			return err
		}
		if expired {
			w.everExpired.Store(true)
			if page, err := c.List(ctx, &apiv1.ListRequest{PageSize: 1}); err == nil {
				cursor = page.GetCursor()
			}
		}
	}
	return nil
}

// resumeFromOldCursors keeps starting watches from earlier cursors, both before and after the oldest retained change.
func (w *watchers) resumeFromOldCursors(ctx context.Context, c *client.Client, random *rand.Rand) error {
	for loop.Sleep(ctx, 150*time.Millisecond) {
		w.mu.Lock()
		cursors := w.cursors
		w.mu.Unlock()
		if len(cursors) == 0 {
			continue
		}
		brief, cancel := context.WithTimeout(ctx, time.Second)
		_, err := w.watch(brief, c, oneOf(random, cursors...),
			func(response *apiv1.WatchResponse) bool { return len(response.GetChanges()) > 0 })
		cancel()
		if err != nil {
			return err
		}
	}
	return nil
}

// await returns once the watcher that follow runs has reached a revision.
func (w *watchers) await(ctx context.Context, revision int64, timeout time.Duration) error {
	return wait.Poll(ctx, timeout, func() error {
		if reached := w.reached.Load(); reached < revision {
			return judge.Broken(judge.NoGap, "a watcher is stuck at %d of %d revisions", reached, revision)
		}
		return nil
	})
}

// flood makes large applies so that the watchers get long pages, which the clients' single writes rarely cause.
func (w *watchers) flood(ctx context.Context, c *client.Client, timeout time.Duration) error {
	const applies, each = 4, 150
	for round := range applies {
		request := &apiv1.ApplyRequest{}
		for i := range each {
			request.Resources = append(request.Resources, &apiv1.Resource{
				ApiVersion: "v1", Kind: "Secret", Metadata: &apiv1.Metadata{Name: fmt.Sprintf("flood-%d-%d", round, i)},
			})
		}
		response, err := c.Apply(ctx, request)
		if err != nil {
			return err
		}
		if err := w.await(ctx, judge.Number(response.GetResults()[each-1].GetResource().GetMetadata().GetResourceVersion()),
			timeout); err != nil {
			return err
		}
	}
	return nil
}
