package relay

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/setpoint/setpoint/internal/platform/bus"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

func expectReleased(t *testing.T, b *wakeupBatcher, added, want int) {
	t.Helper()
	if got := len(b.release(make([]store.Announcement, added))); got != want {
		t.Fatalf("adding %d released %d, want %d", added, got, want)
	}
}

func TestSequentialWritesAreAnnouncedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &wakeupBatcher{}
		for range 1000 {
			expectReleased(t, b, 1, 1)
			time.Sleep(2 * time.Millisecond)
		}
	})
}

func TestHeavyBulkTrafficGetsFullWakeupsUntilItSlows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &wakeupBatcher{}
		expectReleased(t, b, busyThreshold, busyThreshold)
		expectReleased(t, b, bus.WakeupItems-1, 0)
		expectReleased(t, b, 4, bus.WakeupItems)

		began := time.Now()
		<-b.deadline
		b.deadline = nil
		if time.Since(began) != fillTime {
			t.Fatalf("the rest waited %s, want %s", time.Since(began), fillTime)
		}
		expectReleased(t, b, 0, 3)
		expectReleased(t, b, 1, 1)
	})
}
