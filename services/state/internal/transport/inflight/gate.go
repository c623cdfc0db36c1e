// Package inflight bounds the memory that callers of the API can make a replica hold.
//
// A call takes room for its request before the request is read, and keeps it until
// it is answered. One that finds no room is refused as OVERLOADED, having done
// nothing. Each sort of call has a room of its own, so a flood of one sort turns
// away no other. Workers do not pass the gate: their slots bound what they send.
package inflight

import (
	"context"
	"sync"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
)

const (
	// Together, the rooms of writes fit the part of the store's queue that edits may use.
	largeRoom   = 48 << 20
	writeRoom   = 24 << 20
	controlRoom = 4 << 20
	readRoom    = 16 << 20
	watchRoom   = 32 << 20

	// smallRequest is the most that a request may hold and stay out of the large ones' room.
	smallRequest = 64 << 10
	// callOverhead stands for a call's goroutine and buffers.
	callOverhead = 8 << 10

	// checkers is how many large requests are validated at once. A parsed spec can
	// take thirty times the memory of its text.
	checkers = 2
	// planners is how many plans and discoveries run at once. Each keeps all that it
	// has read, which may be a whole kind, while it waits for providers.
	planners = 16
)

// Gate admits the calls of one replica.
type Gate struct {
	large, writes, controls, reads, watches room
	checking, planning                      turns
}

// New returns a gate whose rooms are empty.
func New() *Gate {
	return &Gate{
		large:    room{holds: "large requests", size: largeRoom},
		writes:   room{holds: "writes", size: writeRoom},
		controls: room{holds: "pauses and freezes", size: controlRoom},
		reads:    room{holds: "reads", size: readRoom},
		watches:  room{holds: "watches", size: watchRoom},
		checking: make(turns, checkers), planning: make(turns, planners),
	}
}

func (g *Gate) roomFor(request proto.Message, bytes int) *room {
	if bytes > smallRequest {
		return &g.large
	}
	switch request.(type) {
	case *apiv1.WatchRequest:
		return &g.watches
	case *apiv1.PauseRequest, *apiv1.FreezeRequest:
		// These stop a flood from doing harm, so they must not wait for it to end.
		return &g.controls
	case interface{ GetRequestId() string }, *apiv1.ReconcileRequest, *apiv1.PlanRequest, *apiv1.DiscoverRequest:
		return &g.writes
	default:
		return &g.reads
	}
}

type room struct {
	holds string
	size  int

	mu   sync.Mutex
	used int
}

// resize changes a call's share. One that is alone may have any, so that no request
// is too large for ever.
func (r *room) resize(from, to int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if others := r.used - from; to > from && others > 0 && others+to > r.size {
		return fault.New(fault.Overloaded, "the server has as many %s under way as it can hold; this call did nothing, try again shortly", r.holds)
	}
	r.used += to - from
	return nil
}

func (r *room) give(bytes int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.used -= bytes
}

// turns lets a few calls go on at once. The others wait, in the room that they have taken.
type turns chan struct{}

func (t turns) run(ctx context.Context, f func() error) error {
	select {
	case t <- struct{}{}:
		defer func() { <-t }()
		return f()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Pass is one call's way through the gate. It is for one goroutine.
type Pass struct {
	gate  *Gate
	room  *room
	bytes int
}

type passKey struct{}

// Enter returns a pass that holds nothing yet, and a context that carries it.
func (g *Gate) Enter(ctx context.Context) (context.Context, *Pass) {
	p := &Pass{gate: g}
	return context.WithValue(ctx, passKey{}, p), p
}

// hold makes what the pass holds for a request that many bytes.
func (p *Pass) hold(request proto.Message, bytes int) error {
	r := p.gate.roomFor(request, bytes)
	if r != p.room {
		p.Leave()
	}
	if err := r.resize(p.bytes, bytes+callOverhead); err != nil {
		return err
	}
	p.room, p.bytes = r, bytes+callOverhead
	return nil
}

// Leave gives back what the pass holds.
func (p *Pass) Leave() {
	if p.room != nil {
		p.room.give(p.bytes)
		p.room, p.bytes = nil, 0
	}
}

// Validate runs check, which parses the request of the call with that context, in its turn.
func Validate(ctx context.Context, check func() error) error {
	p, _ := ctx.Value(passKey{}).(*Pass)
	if p == nil || p.room != &p.gate.large {
		return check()
	}
	return p.gate.checking.run(ctx, check)
}

// Plan runs ask, which waits for providers, in the turn of the call with that context.
func Plan(ctx context.Context, ask func() error) error {
	p, _ := ctx.Value(passKey{}).(*Pass)
	if p == nil {
		return ask()
	}
	return p.gate.planning.run(ctx, ask)
}
