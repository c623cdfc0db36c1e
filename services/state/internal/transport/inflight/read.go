package inflight

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/setpoint/setpoint/services/state/internal/model/fault"
)

// A transport may learn the size of a request only once all of it is in memory, as gRPC does. So the requests that
// are being read are bounded by their number.
const (
	// maxReaders is how many requests of a class are read at once. Each connection has only one of them.
	maxReaders = 4
	// A request that takes longer than slowRead makes way for the others, if it can be one of the slow ones.
	slowRead       = time.Second
	maxSlowReaders = 4
	// readTimeout is how long a request may take to arrive.
	readTimeout = 2 * time.Minute
)

type readers struct {
	fast, slow *semaphore.Weighted

	mu          *sync.Mutex
	connections map[string]*connection
}

// connection is the turn of the calls on one connection.
type connection struct {
	turn  *semaphore.Weighted
	calls int
}

func newReaders() readers {
	return readers{
		fast: semaphore.NewWeighted(maxReaders), slow: semaphore.NewWeighted(maxSlowReaders),
		mu: &sync.Mutex{}, connections: map[string]*connection{},
	}
}

// Read calls read, which receives the call's request, when it is the call's turn. If Read fails, read may still be
// running, and the caller must end the call to stop it.
func (r *Reservation) Read(ctx context.Context, connection string, read func() error) error {
	readers := r.class.readers
	endTurn, err := readers.awaitTurn(ctx, connection)
	if err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- read() }()
	timer := time.NewTimer(slowRead)
	defer timer.Stop()
	select {
	case err := <-done:
		endTurn()
		return err
	case <-timer.C:
		endTurn()
	}

	if !readers.slow.TryAcquire(1) {
		return overloaded("slow requests")
	}
	defer readers.slow.Release(1)
	timer.Reset(readTimeout - slowRead)
	select {
	case err := <-done:
		return err
	case <-timer.C:
		return fault.New(fault.Overloaded,
			"the request did not arrive within %s; this call did nothing, send it again", readTimeout)
	}
}

func (rs readers) awaitTurn(ctx context.Context, name string) (end func(), err error) {
	rs.mu.Lock()
	c := rs.connections[name]
	if c == nil {
		c = &connection{turn: semaphore.NewWeighted(1)}
		rs.connections[name] = c
	}
	c.calls++
	rs.mu.Unlock()
	leave := func() {
		rs.mu.Lock()
		defer rs.mu.Unlock()
		c.calls--
		if c.calls == 0 {
			delete(rs.connections, name)
		}
	}

	if err := c.turn.Acquire(ctx, 1); err != nil {
		leave()
		return nil, err
	}
	if err := rs.fast.Acquire(ctx, 1); err != nil {
		c.turn.Release(1)
		leave()
		return nil, err
	}
	return func() {
		rs.fast.Release(1)
		c.turn.Release(1)
		leave()
	}, nil
}
