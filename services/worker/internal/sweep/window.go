package sweep

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/setpoint/setpoint/services/worker/internal/providers"
)

const (
	// checksPerCore is half of the resources in a full call.
	checksPerCore = 250
	// busyFor is how long a check counts against the window. After that it is assumed to be waiting for its target,
	// which costs no CPU.
	busyFor = 500 * time.Millisecond
)

// Window limits how many resources of one scope have checks that have only just started. Starting more would not
// finish them sooner, and a pass would have to queue behind them in the provider.
type Window struct {
	size int64

	mu     sync.Mutex
	scopes map[providers.Scope]*scopeLimit
}

type scopeLimit struct {
	*semaphore.Weighted
	// callers counts the checks that are running or waiting.
	callers int
}

// NewWindow returns the window of a worker with that many cores.
func NewWindow(cores int) *Window {
	return &Window{size: int64(cores * checksPerCore), scopes: map[providers.Scope]*scopeLimit{}}
}

// Enter waits until the window admits a check of that many resources, or ctx ends. It returns the function to call
// when the check has ended.
func (w *Window) Enter(ctx context.Context, scope providers.Scope, resources int) (done func()) {
	w.mu.Lock()
	r := w.scopes[scope]
	if r == nil {
		r = &scopeLimit{Weighted: semaphore.NewWeighted(w.size)}
		w.scopes[scope] = r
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
		r.callers--
		if r.callers == 0 {
			delete(w.scopes, scope)
		}
	})
	timer := time.AfterFunc(busyFor, release)
	return func() {
		timer.Stop()
		release()
	}
}
