package control

import (
	"context"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc/peer"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const (
	paceWindow = time.Second
	// crowd is how many resources all connections may send before haste gives a load away.
	crowd = 64
	// haste is a pause after an answer that only a loop makes.
	haste = 50 * time.Millisecond
)

// laneFor keeps bulk loads out of the way of people's edits.
func laneFor(resources int) workerv1.Lane {
	if resources > store.SmallOp {
		return workerv1.Lane_LANE_BULK
	}
	return workerv1.Lane_LANE_EDIT
}

// sizeLane moves an operation to the bulk lane if it has turned out to be large.
func sizeLane(tx *store.Tx, resources int) {
	if resources > store.SmallOp {
		tx.InLane(workerv1.Lane_LANE_BULK)
	}
}

// pace tells a load that comes in small requests from edits, by what has been sent in
// this second and the one before.
type pace struct {
	mu            sync.Mutex
	since         time.Time
	current, last tally
}

type tally struct {
	resources int
	senders   map[net.Addr]sender
}

type sender struct {
	resources int
	answered  time.Time
}

// count notes a write of the call's connection, and reports whether it is part of a load.
// The caller calls answered when the write has ended.
func (p *pace) count(ctx context.Context, resources int) (load bool, answered func()) {
	from, known := peer.FromContext(ctx)
	if !known || resources > store.SmallOp {
		return resources > store.SmallOp, func() {}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if age := time.Since(p.since); age > paceWindow {
		if p.last = p.current; age > 2*paceWindow {
			p.last = tally{}
		}
		p.since, p.current = time.Now(), tally{senders: map[net.Addr]sender{}}
	}
	now, before := p.current.senders[from.Addr], p.last.senders[from.Addr]
	now.resources += resources
	p.current.senders[from.Addr], p.current.resources = now, p.current.resources+resources
	// Were each of many connections allowed its first few, those alone would be a long queue.
	hasty := min(time.Since(now.answered), time.Since(before.answered)) < haste
	load = now.resources+before.resources > store.SmallOp || hasty && p.current.resources+p.last.resources > crowd
	return load, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.current.senders[from.Addr] = sender{p.current.senders[from.Addr].resources, time.Now()}
	}
}
