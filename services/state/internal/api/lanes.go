package api

import (
	"context"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc/peer"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// laneFor keeps bulk loads out of the way of people's edits.
func laneFor(resources int) workerv1.Lane {
	if resources > store.SmallOp {
		return workerv1.Lane_LANE_BULK
	}
	return workerv1.Lane_LANE_EDIT
}

// pace tells a load that comes in small requests from edits, by how many each connection
// has sent in this second and the one before.
type pace struct {
	mu            sync.Mutex
	since         time.Time
	current, last map[net.Addr]int
}

const paceWindow = time.Second

// lane counts a write of the call's connection, and returns the lane of its passes.
func (p *pace) lane(ctx context.Context, resources int) workerv1.Lane {
	from, known := peer.FromContext(ctx)
	if !known || resources > store.SmallOp {
		return laneFor(resources)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if age := time.Since(p.since); age > paceWindow {
		if p.last = p.current; age > 2*paceWindow {
			p.last = nil
		}
		p.since, p.current = time.Now(), map[net.Addr]int{}
	}
	p.current[from.Addr] += resources
	return laneFor(p.current[from.Addr] + p.last[from.Addr])
}
