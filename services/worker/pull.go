package worker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/bus"
	"github.com/setpoint/setpoint/internal/platform/failpoint"
	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/platform/telemetry"
)

const (
	// slotPatience is how long a worker keeps a wake-up that it has no room for.
	slotPatience = bus.AckWait / 3
	// claimPause keeps a wake-up from circling while the state service is away.
	claimPause = 250 * time.Millisecond
)

// pull takes a lane's wake-ups until ctx ends, whenever there is a slot for one.
// What it starts runs until draining ends.
func (w *worker) pull(ctx, draining context.Context, lane workerv1.Lane, queue *bus.Queue) {
	loop.Repeat(ctx, w.log, "pull "+bus.LaneName(lane)+" work", 0, func(ctx context.Context) error {
		if !w.lease.Await(ctx) || w.lanes.Take(ctx, lane, 1) == 0 {
			return nil
		}
		// Keeping the slot through an idle wait would take it from the other lanes.
		w.lanes.Give(lane, 1)
		delivery, err := queue.Next(ctx)
		if delivery != nil {
			w.dispatch(ctx, draining, lane, delivery)
		}
		return err
	})
}

// dispatch claims a wake-up's items as slots come free. It does not wait for the
// claims, so that the next wake-up can join the same commit.
func (w *worker) dispatch(ctx, draining context.Context, lane workerv1.Lane, delivery *bus.Delivery) {
	var claiming sync.WaitGroup
	var failed atomic.Bool
	items := delivery.Items
	for len(items) > 0 {
		waiting, cancel := context.WithTimeout(ctx, slotPatience)
		taken := w.lanes.Take(waiting, lane, len(items))
		if cancel(); taken == 0 {
			break
		}
		part := items[:taken]
		claiming.Go(func() {
			if !w.claim(ctx, draining, lane, part) {
				failed.Store(true)
			}
		})
		if items = items[taken:]; len(items) > 0 {
			delivery.Keep()
		}
	}
	w.working.Go(func() {
		// Once claimed, the work is the store's to remember, and the wake-up can go.
		if claiming.Wait(); failed.Load() {
			loop.Sleep(ctx, claimPause)
		}
		if failed.Load() || len(items) > 0 {
			delivery.Return()
		} else {
			delivery.Done()
		}
	})
}

// claim starts the work that items name, in the slots that were taken for them.
func (w *worker) claim(ctx, draining context.Context, lane workerv1.Lane, items []*workerv1.WakeupItem) bool {
	ids, traceparents := make([]string, len(items)), map[string]string{}
	for i, item := range items {
		if ids[i] = item.GetId(); item.GetTraceparent() != "" {
			traceparents[item.GetId()] = item.GetTraceparent()
		}
	}
	began := time.Now()
	claimed, err := w.desk.Claim(draining, lane, ids)
	w.lanes.Give(lane, len(items)-len(claimed))
	if err != nil {
		w.log.DebugContext(ctx, "cannot claim work", "error", err)
	}
	for _, c := range claimed {
		if c.GetManaged() != nil {
			failpoint.Hit("worker/after-claim")
		}
		// The trace runs through the bus, unless a newer cause has taken its place.
		parent := c.GetTraceparent()
		if viaBus := traceparents[c.GetId()]; viaBus != "" && telemetry.TraceID(viaBus) == telemetry.TraceID(parent) {
			parent = viaBus
		}
		w.working.Go(func() {
			// A stream of hints lasts for days, and is idle for most of them.
			if c.GetHints() != nil {
				w.lanes.Give(lane, 1)
			} else {
				defer w.lanes.Give(lane, 1)
			}
			w.work(telemetry.WithParent(draining, parent), job{Claim: c, began: began, woken: traceparents[c.GetId()], stopping: ctx})
		})
	}
	return err == nil
}
