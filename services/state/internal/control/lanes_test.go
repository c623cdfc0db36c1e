package control

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/setpoint/setpoint/services/state/internal/store"
)

// edits sends single writes over some connections in turn, and counts those that pass for edits.
func edits(p *bulkDetector, connections []string, rounds int, delay time.Duration) (count int) {
	for range rounds {
		for _, connection := range connections {
			load, answered := p.count(connection, 1)
			if answered(); !load {
				count++
			}
		}
		time.Sleep(delay)
	}
	return count
}

func connect(count int) (all []string) {
	for port := range count {
		all = append(all, fmt.Sprint("127.0.0.1:", port))
	}
	return all
}

func TestALoadOfSmallWritesIsToldFromEdits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p bulkDetector
		script := []string{"a script"}
		if got := edits(&p, script, 30, time.Millisecond); got != store.SmallOp {
			t.Errorf("%d writes of one loop were edits, want its first %d", got, store.SmallOp)
		}
		time.Sleep(3 * trafficWindow)
		if got := edits(&p, connect(100), 16, time.Millisecond); got != 100 {
			t.Errorf("%d writes of 100 loops were edits, want the first of each", got)
		}
		if got := edits(&p, script, 20, 200*time.Millisecond); got != 20 {
			t.Errorf("%d of 20 unhurried writes beside the load were edits", got)
		}
	})
}
