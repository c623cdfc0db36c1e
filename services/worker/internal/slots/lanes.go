// Package slots limits how many passes a worker runs at once, both in total and for each target. No lane and no slow
// target can take all the slots.
package slots

import (
	"context"
	"sync"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/bus"
)

// Lanes divides a worker's slots among the lanes. Each lane has an eighth to itself, so that it never waits for
// another's backlog, and all share the remaining half.
type Lanes struct {
	mu       sync.Mutex
	reserved int
	shared   int
	used     map[workerv1.Lane]int
	// freed is closed when slots are returned. It is nil while no one is waiting.
	freed chan struct{}
}

// NewLanes returns Lanes with that many free slots.
func NewLanes(slots int) *Lanes {
	reserved := slots / (2 * len(bus.Lanes()))
	return &Lanes{reserved: reserved, shared: slots - reserved*len(bus.Lanes()), used: map[workerv1.Lane]int{}}
}

// Take waits for slots in a lane and takes up to want of them. It returns 0 if ctx ends first. It waits until
// several are free, because claiming one item at a time would defeat batching.
func (l *Lanes) Take(ctx context.Context, lane workerv1.Lane, want int) int {
	for {
		l.mu.Lock()
		if free := l.free(lane); free >= min(want, max(1, l.reserved)) {
			taken := min(want, free)
			l.used[lane] += taken
			l.mu.Unlock()
			return taken
		}
		if l.freed == nil {
			l.freed = make(chan struct{})
		}
		freed := l.freed
		l.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
			return 0
		}
	}
}

func (l *Lanes) free(lane workerv1.Lane) int {
	free := l.shared + max(0, l.reserved-l.used[lane])
	for _, used := range l.used {
		free -= max(0, used-l.reserved)
	}
	return free
}

// Give returns slots to a lane.
func (l *Lanes) Give(lane workerv1.Lane, count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.used[lane] -= count
	if l.freed != nil {
		close(l.freed)
		l.freed = nil
	}
}

// Used returns how many slots are taken.
func (l *Lanes) Used() (total int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, count := range l.used {
		total += count
	}
	return total
}
