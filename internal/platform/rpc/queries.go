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
	fruitlessDials = 4
	// The pause between searches doubles while they find nothing and no stream ends.
	firstSearchPause, longestSearchPause = 500 * time.Millisecond, 20 * time.Second
)

// QueryServer answers the queries that one server sends, until its stream or the context ends.
type QueryServer func(context.Context, grpc.ClientConnInterface) error

// ServeQueries keeps a stream of queries open to every replica until ctx ends, so that
// whichever is asked has someone to ask.
func (g *Group) ServeQueries(ctx context.Context, log *slog.Logger, attend QueryServer) {
	g.each(ctx, func(ctx context.Context, m *Member) {
		s := &scout{peer: g.peer, member: m, attend: attend, changed: make(chan struct{}, 1)}
		defer s.running.Wait()
		s.running.Go(func() { s.run(ctx) })
		loop.Repeat(ctx, log.With("replica", m.Addr), "answer queries", 0, func(ctx context.Context) error {
			defer s.notify()
			return attend(ctx, m.Conn)
		})
	})
}

// scout attends the further servers behind a member that is a load balancer. That gives
// no way to name one, so they are found by connecting again and again.
type scout struct {
	peer    Peer
	member  *Member
	attend  QueryServer
	changed chan struct{}
	running sync.WaitGroup
	// attended has the servers to which the scout has a stream, by what identify calls them.
	attended sync.Map
}

func (s *scout) notify() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *scout) run(ctx context.Context) {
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

func (s *scout) search(ctx context.Context) {
	own := identify(ctx, s.member.Conn)
	for fruitless := 0; own != "" && fruitless < fruitlessDials && ctx.Err() == nil; fruitless++ {
		conn, err := s.peer.pin(s.member.Replica)
		if err != nil {
			return
		}
		server := identify(ctx, conn)
		if _, known := s.attended.Load(server); known || server == "" || server == own {
			_ = conn.Close()
			continue
		}
		s.attended.Store(server, true)
		s.running.Go(func() {
			_ = s.attend(ctx, steadfast{conn}) // The member's own stream logs an outage.
			_ = conn.Close()
			s.attended.Delete(server)
			s.notify()
		})
		fruitless = -1
	}
}

// steadfast opens a stream at once or not at all, since a connection that is made
// again may lead to another server.
type steadfast struct{ *grpc.ClientConn }

func (c steadfast) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	return c.ClientConn.NewStream(ctx, desc, method, append(options, grpc.WaitForReady(false))...)
}
