package control

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/setpoint/setpoint/services/state/internal/store"
)

// countEdits sends single writes over some connections in turn, and counts those that are not taken for bulk traffic.
func countEdits(detector *bulkDetector, connections []string, rounds int, delay time.Duration) (count int) {
	for range rounds {
		for _, connection := range connections {
			bulk, answered := detector.count(connection, 1)
			answered()
			if !bulk {
				count++
			}
		}
		time.Sleep(delay)
	}
	return count
}

func addresses(count int) (all []string) {
	for port := range count {
		all = append(all, fmt.Sprint("127.0.0.1:", port))
	}
	return all
}

func TestRapidSmallWritesCountAsBulkTraffic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var detector bulkDetector
		script := []string{"a script"}
		if got := countEdits(&detector, script, 30, time.Millisecond); got != store.SmallOp {
			t.Errorf("%d writes of one loop were edits, want its first %d", got, store.SmallOp)
		}
		time.Sleep(3 * trafficWindow)
		if got := countEdits(&detector, addresses(100), 16, time.Millisecond); got != 100 {
			t.Errorf("%d writes of 100 loops were edits, want the first of each", got)
		}
		if got := countEdits(&detector, script, 20, 200*time.Millisecond); got != 20 {
			t.Errorf("%d of 20 slow writes during bulk traffic were edits, want all", got)
		}
	})
}
