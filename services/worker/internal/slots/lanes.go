// Package slots bounds how many passes a worker runs, in all and for one target.
package slots

import (
	"context"
	"sync"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/bus"
)

// Lanes shares out a worker's slots. Each lane has an eighth to itself, so none
// waits for another's backlog, and all draw on the remaining half.
type Lanes struct {
	mu       sync.Mutex
	reserved int
	shared   int
	used     map[workerv1.Lane]int
	// freed is nil while no one waits.
	freed chan struct{}
}

// NewLanes returns that many free slots.
func NewLanes(slots int) *Lanes {
	reserved := slots / (2 * len(bus.Lanes()))
	return &Lanes{reserved: reserved, shared: slots - reserved*len(bus.Lanes()), used: map[workerv1.Lane]int{}}
}

// Take waits for slots in a lane and takes up to want. It returns 0 if ctx ends
// first. It waits for a fair handful, since claims of one would not batch.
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
	if l.used[lane] -= count; l.freed != nil {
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
