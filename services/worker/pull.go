package worker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/bus"
	"github.com/setpoint/setpoint/internal/platform/failpoint"
	"github.com/setpoint/setpoint/internal/platform/goroutine"
	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/platform/telemetry"
)

const (
	// maxSlotWait is how long a worker keeps a wake-up for which it has no free slot.
	maxSlotWait = bus.AckWait / 3
	// claimPause keeps a wake-up from being redelivered in a tight loop while the state service is unavailable.
	claimPause = 250 * time.Millisecond
)

// pull receives a lane's wake-ups whenever a slot is free, until ctx ends. The work that it starts runs until
// draining ends.
func (w *worker) pull(ctx, draining context.Context, lane workerv1.Lane, queue *bus.Queue) {
	loop.Repeat(ctx, w.log, "pull "+bus.LaneName(lane)+" work", 0, func(ctx context.Context) error {
		if !w.lease.Await(ctx) || w.lanes.Take(ctx, lane, 1) == 0 {
			return nil
		}
		// Holding the slot while the queue is empty would keep it from the other lanes.
		w.lanes.Give(lane, 1)
		delivery, err := queue.Next(ctx)
		if delivery != nil {
			w.dispatch(ctx, draining, lane, delivery)
		}
		return err
	})
}

// dispatch claims a wake-up's items as slots become free. It does not wait for the claims, so that the next
// wake-up's claims can join the same commit.
func (w *worker) dispatch(ctx, draining context.Context, lane workerv1.Lane, delivery *bus.Delivery) {
	var claiming sync.WaitGroup
	var failed atomic.Bool
	items := delivery.Items
	for len(items) > 0 {
		waiting, cancel := context.WithTimeout(ctx, maxSlotWait)
		taken := w.lanes.Take(waiting, lane, len(items))
		cancel()
		if taken == 0 {
			break
		}
		part := items[:taken]
		claiming.Go(func() {
			if !w.claim(ctx, draining, lane, part) {
				failed.Store(true)
			}
		})
		items = items[taken:]
		if len(items) > 0 {
			delivery.Keep()
		}
	}
	w.working.Go(func() {
		// Once the work is claimed, the store tracks it, and the wake-up can be acknowledged.
		claiming.Wait()
		if failed.Load() {
			loop.Sleep(ctx, claimPause)
		}
		if failed.Load() || len(items) > 0 {
			delivery.Return()
		} else {
			delivery.Done()
		}
	})
}

// claim claims the items and starts them in the slots that were taken for them. It reports whether the request
// succeeded.
func (w *worker) claim(ctx, draining context.Context, lane workerv1.Lane, items []*workerv1.WakeupItem) bool {
	ids := make([]string, len(items))
	traceparents := map[string]string{}
	for i, item := range items {
		ids[i] = item.GetId()
		if item.GetTraceparent() != "" {
			traceparents[item.GetId()] = item.GetTraceparent()
		}
	}
	began := time.Now()
	claimed, err := w.client.Claim(draining, lane, ids)
	w.lanes.Give(lane, len(items)-len(claimed))
	if err != nil {
		w.log.DebugContext(ctx, "cannot claim work", "error", err)
	}
	for _, c := range claimed {
		if c.GetManaged() != nil {
			failpoint.Hit("worker/after-claim")
		}
		// Continue the trace from the bus message, unless a newer request has replaced it as the cause.
		parent := c.GetTraceparent()
		if viaBus := traceparents[c.GetId()]; viaBus != "" && telemetry.TraceID(viaBus) == telemetry.TraceID(parent) {
			parent = viaBus
		}
		w.working.Go(func() {
			goroutine.GrowStack()
			// A stream of hints lasts for days and is mostly idle, so it does not keep its slot.
			if c.GetHints() != nil {
				w.lanes.Give(lane, 1)
			} else {
				defer w.lanes.Give(lane, 1)
			}
			j := job{Claim: c, began: began, woken: traceparents[c.GetId()], stopping: ctx}
			w.work(telemetry.WithParent(draining, parent), j)
		})
	}
	return err == nil
}
