package sweep

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/setpoint/setpoint/services/worker/internal/providers"
)

const (
	// checksPerCore is half a call.
	checksPerCore = 250
	// busyFor is how long a check counts. After that it is taken to wait for its target, which costs nothing.
	busyFor = 500 * time.Millisecond
)

// Window bounds the resources of one scope whose checks have just begun. More would not be
// done sooner, and a pass would have to queue behind them in the provider.
type Window struct {
	size int64

	mu    sync.Mutex
	rooms map[providers.Scope]*room
}

type room struct {
	*semaphore.Weighted
	// callers counts those inside and those waiting.
	callers int
}

// NewWindow returns the window of a worker with that many cores.
func NewWindow(cores int) *Window {
	return &Window{size: int64(cores * checksPerCore), rooms: map[providers.Scope]*room{}}
}

// Enter waits until there is room for a check or ctx ends, and returns the function that ends the check.
func (w *Window) Enter(ctx context.Context, scope providers.Scope, resources int) (leave func()) {
	w.mu.Lock()
	r := w.rooms[scope]
	if r == nil {
		r = &room{Weighted: semaphore.NewWeighted(w.size)}
		w.rooms[scope] = r
	}
	r.callers++
	w.mu.Unlock()

	weight := min(int64(resources), w.size)
	if r.Acquire(ctx, weight) != nil {
		weight = 0
	}
	release := sync.OnceFunc(func() {
		r.Release(weight)
		w.mu.Lock()
		defer w.mu.Unlock()
		if r.callers--; r.callers == 0 {
			delete(w.rooms, scope)
		}
	})
	timer := time.AfterFunc(busyFor, release)
	return func() {
		timer.Stop()
		release()
	}
}
