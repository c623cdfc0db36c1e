package slots

import (
	"context"
	"sync"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
)

// stall is how long a full target may admit no pass before it counts as saturated.
const stall = time.Second

// Targets caps the passes that run against each target, so that one that hangs
// cannot take all of a worker's slots. An eighth of each cap is kept for edits.
type Targets struct {
	mu    sync.Mutex
	limit int
	gates map[string]*gate
}

type gate struct {
	inside, editsOnly chan struct{}
	// callers counts those inside and those waiting.
	callers  int
	admitted time.Time
}

// NewTargets allows each target that many passes.
func NewTargets(limit int) *Targets { return &Targets{limit: limit, gates: map[string]*gate{}} }

// Enter admits a pass, and returns the function that ends it. For a saturated
// target it returns nil, and the work should be deferred. A target that is full
// but moving is worth a short wait.
func (t *Targets) Enter(ctx context.Context, lane workerv1.Lane, target string) (leave func()) {
	t.mu.Lock()
	g := t.gates[target]
	if g == nil {
		kept := t.limit / 8
		g = &gate{inside: make(chan struct{}, t.limit-kept), editsOnly: make(chan struct{}, kept), admitted: time.Now()}
		t.gates[target] = g
	}
	g.callers++
	patience := stall - time.Since(g.admitted)
	t.mu.Unlock()

	place := g.admit(ctx, lane, patience)
	if place == nil {
		t.depart(target, g)
		return nil
	}
	t.mu.Lock()
	g.admitted = time.Now()
	t.mu.Unlock()
	return func() {
		<-place
		t.depart(target, g)
	}
}

// admit returns the channel in which it has taken a place, if any.
func (g *gate) admit(ctx context.Context, lane workerv1.Lane, patience time.Duration) chan struct{} {
	var kept chan struct{}
	if lane == workerv1.Lane_LANE_EDIT {
		kept = g.editsOnly
	}
	for _, place := range [...]chan struct{}{kept, g.inside} {
		select {
		case place <- struct{}{}:
			return place
		default:
		}
	}
	select {
	case kept <- struct{}{}:
		return kept
	case g.inside <- struct{}{}:
		return g.inside
	case <-time.After(patience):
	case <-ctx.Done():
	}
	return nil
}

func (t *Targets) depart(target string, g *gate) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if g.callers--; g.callers == 0 {
		delete(t.gates, target)
	}
}
