package control

import (
	"sync"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const (
	trafficWindow = time.Second
	// When all connections together have written more than busyResources in a window, a request that arrives within
	// scriptPause of its connection's last response counts as bulk traffic. No person is that fast.
	busyResources = 64
	scriptPause   = 50 * time.Millisecond
)

// laneFor returns the lane for work on so many resources, so that bulk traffic does not delay people's edits.
func laneFor(resources int) workerv1.Lane {
	if resources > store.SmallOp {
		return workerv1.Lane_LANE_BULK
	}
	return workerv1.Lane_LANE_EDIT
}

// useBulkLaneIfLarge moves an operation to the bulk lane if it has turned out to be large.
func useBulkLaneIfLarge(tx *store.Tx, resources int) {
	if resources > store.SmallOp {
		tx.SetLane(workerv1.Lane_LANE_BULK)
	}
}

// bulkDetector recognises bulk traffic that arrives as many small requests. It counts the resources written in the
// current window and the previous one.
type bulkDetector struct {
	mu                sync.Mutex
	since             time.Time
	current, previous traffic
}

type traffic struct {
	resources   int
	connections map[string]connectionTraffic
}

type connectionTraffic struct {
	resources int
	answered  time.Time
}

// count notes a write of some resources on a connection, and reports whether it is bulk traffic. The caller calls
// answered when the write has ended.
func (d *bulkDetector) count(connection string, resources int) (bulk bool, answered func()) {
	if connection == "" || resources > store.SmallOp {
		return resources > store.SmallOp, func() {}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if age := time.Since(d.since); age > trafficWindow {
		d.previous = d.current
		if age > 2*trafficWindow {
			d.previous = traffic{}
		}
		d.since = time.Now()
		d.current = traffic{connections: map[string]connectionTraffic{}}
	}
	now, before := d.current.connections[connection], d.previous.connections[connection]
	now.resources += resources
	d.current.connections[connection] = now
	d.current.resources += resources

	// Without this rule, the first few writes of many connections would count as edits and fill that lane.
	rapid := min(time.Since(now.answered), time.Since(before.answered)) < scriptPause
	busy := d.current.resources+d.previous.resources > busyResources
	bulk = now.resources+before.resources > store.SmallOp || rapid && busy
	return bulk, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.current.connections[connection] = connectionTraffic{d.current.connections[connection].resources, time.Now()}
	}
}
