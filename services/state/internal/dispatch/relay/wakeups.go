package relay

import (
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/bus"
	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/platform/telemetry"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const (
	// scanInterval is the resolution of retries, waits and sweeps.
	scanInterval = 100 * time.Millisecond
	// scanPauseRatio is how many times longer than a scan the pause after it is, at least.
	scanPauseRatio = 20
	// maxDeliveryTime is how long a wake-up may take from its commit to its queue on the bus.
	maxDeliveryTime = time.Second
)

// announce publishes the wake-ups of this replica's commits until ctx ends.
func (r *Relay) announce(ctx context.Context) {
	var bulk wakeupBatcher
	for {
		byLane := map[workerv1.Lane][]store.Announcement{}
		select {
		case announcements := <-r.Store.Announcements():
			for _, a := range announcements {
				byLane[a.Lane] = append(byLane[a.Lane], a)
			}
		case <-bulk.deadline:
			bulk.deadline = nil
		case <-ctx.Done():
			return
		}
		byLane[workerv1.Lane_LANE_BULK] = bulk.release(byLane[workerv1.Lane_LANE_BULK])
		for _, lane := range bus.Lanes() {
			size := bus.WakeupItems
			if lane == workerv1.Lane_LANE_SWEEP {
				size = 1 // Sweeps take long, so they are spread over the workers.
			}
			for part := range slices.Chunk(byLane[lane], size) {
				r.wake(ctx, lane, part)
			}
		}
	}
}

func (r *Relay) wake(ctx context.Context, lane workerv1.Lane, announcements []store.Announcement) {
	wakeup := &workerv1.Wakeup{AnnounceTime: timestamppb.New(announcements[0].Time)}
	spans := make([]trace.Span, len(announcements))
	options := publishSpanOptions(bus.WorkStream)
	for i, a := range announcements {
		var traced context.Context
		traced, spans[i] = telemetry.Continue(ctx, r.Tracer, a.Traceparent, "relay publish "+bus.WorkStream, options...)
		wakeup.Items = append(wakeup.Items, &workerv1.WakeupItem{Id: a.ID, Traceparent: telemetry.Traceparent(traced)})
	}
	// An error is only traced here. The scanner sends lost wake-ups again, and logs an outage.
	err := r.Bus.Wake(lane, wakeup)
	for _, span := range spans {
		span.RecordError(err)
		span.End()
	}
}

// scanner wakes the work that has come due, has lost its wake-up or is claimed by a dead worker.
type scanner struct {
	*Relay
	checked time.Time
	// took has the durations of the latest scans. The shortest reflects the backlog best, since a busy machine slows the
	// others.
	took [16]time.Duration
}

func (s *scanner) scan(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	var cutoffs map[workerv1.Lane]time.Time
	if err := s.Bus.Ready(); err != nil {
		return err
	}
	if time.Since(s.checked) >= maxDeliveryTime {
		var err error
		if cutoffs, err = s.cutoffs(ctx); err != nil {
			return err
		}
		s.checked = time.Now()
	}
	// A scan reads all pending work, so a long backlog is scanned less often.
	took, err := s.Store.Rescue(ctx, cutoffs)
	copy(s.took[1:], s.took[:])
	s.took[0] = took
	loop.Sleep(ctx, min(scanPauseRatio*slices.Min(s.took[:]), maxDeliveryTime)-scanInterval)
	return err
}

// cutoffs returns, for each lane, a time such that no earlier wake-up is still in the queue. Unclaimed work that was
// announced before it has lost its wake-up. Work that is only waiting in a long queue is not announced again.
func (s *scanner) cutoffs(ctx context.Context) (map[workerv1.Lane]time.Time, error) {
	now, err := s.Store.Monitor.Now(ctx)
	if err != nil {
		return nil, err
	}
	oldest, err := s.Bus.OldestWakeups(ctx)
	if err != nil {
		return nil, err
	}
	cutoffs := map[workerv1.Lane]time.Time{}
	for _, lane := range bus.Lanes() {
		cutoff := now
		if t, queued := oldest[lane]; queued && t.Before(now) {
			cutoff = t
		}
		cutoffs[lane] = cutoff.Add(-maxDeliveryTime)
	}
	return cutoffs, nil
}
