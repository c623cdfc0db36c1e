package slots

import (
	"context"
	"sync"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
)

// stall is how long a full target may go without admitting a pass before it counts as saturated.
const stall = time.Second

// Targets limits the passes that run against each target, so that a target that hangs cannot take all of a worker's
// slots. An eighth of each limit is reserved for edits.
type Targets struct {
	mu       sync.Mutex
	limit    int
	limiters map[string]*limiter
}

// limiter limits the passes in flight for one target.
type limiter struct {
	shared, editsOnly chan struct{}
	// callers counts the passes that are running or waiting.
	callers  int
	admitted time.Time
}

// NewTargets returns Targets that allow each target that many passes.
func NewTargets(limit int) *Targets { return &Targets{limit: limit, limiters: map[string]*limiter{}} }

// Enter admits a pass, and returns the function that releases its slot. If the target is full but making progress,
// it waits briefly. If the target is saturated, it returns nil, and the work should be deferred.
func (t *Targets) Enter(ctx context.Context, lane workerv1.Lane, target string) (release func()) {
	t.mu.Lock()
	lim := t.limiters[target]
	if lim == nil {
		reserved := t.limit / 8
		lim = &limiter{
			shared: make(chan struct{}, t.limit-reserved), editsOnly: make(chan struct{}, reserved), admitted: time.Now(),
		}
		t.limiters[target] = lim
	}
	lim.callers++
	maxWait := stall - time.Since(lim.admitted)
	t.mu.Unlock()

	slot := lim.admit(ctx, lane, maxWait)
	if slot == nil {
		t.leave(target, lim)
		return nil
	}
	t.mu.Lock()
	lim.admitted = time.Now()
	t.mu.Unlock()
	return func() {
		<-slot
		t.leave(target, lim)
	}
}

// admit takes a slot and returns the channel that it belongs to, or nil if none became free in time.
func (lim *limiter) admit(ctx context.Context, lane workerv1.Lane, maxWait time.Duration) chan struct{} {
	var reserved chan struct{}
	if lane == workerv1.Lane_LANE_EDIT {
		reserved = lim.editsOnly
	}
	for _, slot := range [...]chan struct{}{reserved, lim.shared} {
		select {
		case slot <- struct{}{}:
			return slot
		default:
		}
	}
	select {
	case reserved <- struct{}{}:
		return reserved
	case lim.shared <- struct{}{}:
		return lim.shared
	case <-time.After(maxWait):
	case <-ctx.Done():
	}
	return nil
}

func (t *Targets) leave(target string, lim *limiter) {
	t.mu.Lock()
	defer t.mu.Unlock()
	lim.callers--
	if lim.callers == 0 {
		delete(t.limiters, target)
	}
}
