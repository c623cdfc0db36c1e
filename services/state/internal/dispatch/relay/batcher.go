package relay

import (
	"time"

	"github.com/setpoint/setpoint/internal/platform/bus"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const (
	// fillTime is how long a wake-up may wait for more items during heavy bulk traffic.
	fillTime = 100 * time.Millisecond
	// busyThreshold is how many items within fillTime count as heavy traffic. A script that waits for each resource before
	// it sends the next stays below it.
	busyThreshold = bus.WakeupItems / 2
)

// wakeupBatcher fills the wake-ups of heavy bulk traffic. A full wake-up is cheaper for each item, because its claim,
// marks and report are batched the same way.
type wakeupBatcher struct {
	held []store.Announcement
	// deadline is set while only full wake-ups are released. When it fires, the caller clears it and calls release.
	deadline <-chan time.Time

	since    time.Time
	released int
}

// release adds items, and returns those that should be announced now.
func (b *wakeupBatcher) release(more []store.Announcement) (due []store.Announcement) {
	due = append(b.held, more...)
	b.held = nil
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
	b.released += len(due)
	if b.released >= busyThreshold {
		b.deadline = time.After(fillTime)
	}
	return due
}
