package rpc

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/setpoint/setpoint/internal/platform/loop"
)

const (
	// A search ends after this many connections in a row found no new server.
	maxDialsWithoutNewServer = 4
	// The pause between searches doubles while they find nothing and no stream ends.
	firstSearchPause   = 500 * time.Millisecond
	longestSearchPause = 20 * time.Second
)

// QueryServer answers the queries that one server sends, until its stream or the context ends.
type QueryServer func(context.Context, grpc.ClientConnInterface) error

// ServeQueries keeps a query stream open to every replica until ctx ends, so that each replica has a worker to ask.
func (g *Group) ServeQueries(ctx context.Context, log *slog.Logger, serve QueryServer) {
	g.each(ctx, func(ctx context.Context, m *Member) {
		s := &balancerSearch{peer: g.peer, member: m, serve: serve, changed: make(chan struct{}, 1)}
		defer s.running.Wait()
		s.running.Go(func() { s.run(ctx) })
		loop.Repeat(ctx, log.With("replica", m.Addr), "answer queries", 0, func(ctx context.Context) error {
			defer s.notify()
			return serve(ctx, m.Conn)
		})
	})
}

// balancerSearch finds the other servers behind a member that is a load balancer, and opens a query stream to
// each. A load balancer offers no way to choose a server, so the search connects repeatedly.
type balancerSearch struct {
	peer    Peer
	member  *Member
	serve   QueryServer
	changed chan struct{}
	running sync.WaitGroup
	// connected has the servers to which the search has a stream, by the name that identify returns.
	connected sync.Map
}

func (s *balancerSearch) notify() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *balancerSearch) run(ctx context.Context) {
	for pause := firstSearchPause; loop.Sleep(ctx, firstSearchPause); {
		s.search(ctx)
		select {
		case <-time.After(pause):
			pause = min(2*pause, longestSearchPause)
		case <-s.changed:
			pause = firstSearchPause
		case <-ctx.Done():
		}
	}
}

func (s *balancerSearch) search(ctx context.Context) {
	own := identify(ctx, s.member.Conn)
	for misses := 0; own != "" && misses < maxDialsWithoutNewServer && ctx.Err() == nil; misses++ {
		conn, err := s.peer.pin(s.member.Replica)
		if err != nil {
			return
		}
		server := identify(ctx, conn)
		if _, known := s.connected.Load(server); known || server == "" || server == own {
			_ = conn.Close()
			continue
		}
		s.connected.Store(server, true)
		s.running.Go(func() {
			_ = s.serve(ctx, failFastConn{conn}) // The member's own stream logs an outage.
			_ = conn.Close()
			s.connected.Delete(server)
			s.notify()
		})
		misses = -1
	}
}

// failFastConn opens a stream immediately or fails, because after a reconnect the connection may lead to another
// server.
type failFastConn struct{ *grpc.ClientConn }

func (c failFastConn) NewStream(
	ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	return c.ClientConn.NewStream(ctx, desc, method, append(options, grpc.WaitForReady(false))...)
}
