package relay

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/setpoint/setpoint/internal/platform/bus"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

func expectReleased(t *testing.T, f *filler, added, want int) {
	t.Helper()
	if got := len(f.release(make([]store.Announcement, added))); got != want {
		t.Fatalf("adding %d released %d, want %d", added, got, want)
	}
}

func TestOneResourceAfterAnotherNeverWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &filler{}
		for range 1000 {
			expectReleased(t, f, 1, 1)
			time.Sleep(2 * time.Millisecond)
		}
	})
}

func TestABusyLoadFillsItsWakeupsUntilItSlows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &filler{}
		expectReleased(t, f, busyLoad, busyLoad)
		expectReleased(t, f, bus.WakeupItems-1, 0)
		expectReleased(t, f, 4, bus.WakeupItems)

		began := time.Now()
		<-f.over
		if f.over = nil; time.Since(began) != fillTime {
			t.Fatalf("the rest waited %s, want %s", time.Since(began), fillTime)
		}
		expectReleased(t, f, 0, 3)
		expectReleased(t, f, 1, 1)
	})
}
