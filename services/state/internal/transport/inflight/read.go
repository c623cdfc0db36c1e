package inflight

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/setpoint/setpoint/internal/platform/goroutine"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
)

// A transport may learn the size of a request only once all of it is in memory, as gRPC does. So the requests that are
// being read are limited by number instead of by size.
const (
	// maxUnread is how many calls of a class may be waiting for their request to be read. The transport may already
	// have buffered SmallRequest bytes of each, which their reservations do not cover yet.
	maxUnread = 1024
	// maxReaders is how many requests of a class are read at once. A connection may have only one of them.
	maxReaders = 4
	// A request that takes longer than slowRead gives up its reader slot, so that it blocks no other. It continues in one
	// of maxSlowReaders further slots, of which a connection may also have only one, or else is refused.
	slowRead       = time.Second
	maxSlowReaders = 4
	// readTimeout is how long a request may take to arrive.
	readTimeout = 2 * time.Minute
)

// readers has the reader slots of one class.
type readers struct {
	unread     *semaphore.Weighted
	fast, slow *semaphore.Weighted

	mu          sync.Mutex
	connections map[string]*connection
}

// connection limits the calls on one connection to one slot of each sort.
type connection struct {
	fast, slow *semaphore.Weighted
	// calls is how many calls use this entry. It is guarded by readers.mu.
	calls int
}

func newReaders() *readers {
	return &readers{
		unread:      semaphore.NewWeighted(maxUnread),
		fast:        semaphore.NewWeighted(maxReaders),
		slow:        semaphore.NewWeighted(maxSlowReaders),
		connections: map[string]*connection{},
	}
}

// Read waits for a reader slot and then calls read, which receives the call's request and must return when ctx ends. If
// Read fails, read may still be running, and the caller must end the call to stop it.
func (r *Reservation) Read(ctx context.Context, connection string, read func() error) error {
	readers := r.class.readers
	if !readers.unread.TryAcquire(1) {
		return overloaded("unread requests")
	}
	defer readers.unread.Release(1)
	conn := readers.open(connection)
	defer readers.close(connection)

	if err := conn.fast.Acquire(ctx, 1); err != nil {
		return err
	}
	if err := readers.fast.Acquire(ctx, 1); err != nil {
		conn.fast.Release(1)
		return err
	}
	done := make(chan error, 1)
	go func() {
		goroutine.GrowStack()
		done <- read()
	}()
	finished, err := await(done, slowRead)
	readers.fast.Release(1)
	conn.fast.Release(1)
	if finished {
		return err
	}

	for _, slots := range []*semaphore.Weighted{conn.slow, readers.slow} {
		if !slots.TryAcquire(1) {
			return overloaded("slow requests")
		}
		defer slots.Release(1)
	}
	if finished, err := await(done, readTimeout-slowRead); finished {
		return err
	}
	return fault.New(fault.Overloaded,
		"the request did not arrive within %s; this call did nothing, send it again", readTimeout)
}

// await returns the result of a read, if that finishes within the timeout.
func await(done <-chan error, timeout time.Duration) (finished bool, err error) {
	select {
	case err := <-done:
		return true, err
	case <-time.After(timeout):
		return false, nil
	}
}

// open returns the entry of a connection, which is kept until each open has had its close.
func (rs *readers) open(name string) *connection {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	c := rs.connections[name]
	if c == nil {
		c = &connection{fast: semaphore.NewWeighted(1), slow: semaphore.NewWeighted(1)}
		rs.connections[name] = c
	}
	c.calls++
	return c
}

func (rs *readers) close(name string) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	c := rs.connections[name]
	c.calls--
	if c.calls == 0 {
		delete(rs.connections, name)
	}
}
