package relay

import (
	"time"

	"github.com/setpoint/setpoint/internal/platform/bus"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const (
	// fillTime is how long a wake-up of a busy load may wait to fill.
	fillTime = 100 * time.Millisecond
	// busyThreshold is how much work within fillTime makes a load busy. A script that
	// awaits each resource before it sends the next stays below it.
	busyThreshold = bus.WakeupItems / 2
)

// wakeupBatcher fills the wake-ups of a busy load, since all that follows from a wake-up is batched as it was.
type wakeupBatcher struct {
	held []store.Announcement
	// deadline is set while only full wake-ups go. Whoever receives from it clears it, and calls release.
	deadline <-chan time.Time

	since    time.Time
	released int
}

// release takes more work, and returns what should be announced now.
func (b *wakeupBatcher) release(more []store.Announcement) (due []store.Announcement) {
	due, b.held = append(b.held, more...), nil
	if b.deadline != nil {
		full := len(due) - len(due)%bus.WakeupItems
		due, b.held = due[:full], due[full:]
	}
	if len(due) == 0 {
		return nil
	}
	if time.Since(b.since) >= fillTime {
		b.since, b.released = time.Now(), 0
	}
	if b.released += len(due); b.released >= busyThreshold {
		b.deadline = time.After(fillTime)
	}
	return due
}
