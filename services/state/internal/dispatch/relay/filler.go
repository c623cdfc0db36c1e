package relay

import (
	"time"

	"github.com/setpoint/setpoint/internal/platform/bus"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const (
	// fillTime is how long a wake-up of a busy load may wait to fill.
	fillTime = 100 * time.Millisecond
	// busyLoad is how much work within fillTime makes a load busy. A script that
	// awaits each resource before it sends the next stays below it.
	busyLoad = bus.WakeupItems / 2
)

// filler fills the wake-ups of a busy load, since all that follows from a wake-up is batched as it was.
type filler struct {
	held []store.Announcement
	// over is set while only full wake-ups go. Whoever receives from it clears it, and calls release.
	over <-chan time.Time

	since    time.Time
	released int
}

// release takes more work, and returns what should be announced now.
func (f *filler) release(more []store.Announcement) (due []store.Announcement) {
	due, f.held = append(f.held, more...), nil
	if f.over != nil {
		full := len(due) - len(due)%bus.WakeupItems
		due, f.held = due[:full], due[full:]
	}
	if len(due) == 0 {
		return nil
	}
	if time.Since(f.since) >= fillTime {
		f.since, f.released = time.Now(), 0
	}
	if f.released += len(due); f.released >= busyLoad {
		f.over = time.After(fillTime)
	}
	return due
}
