package rpc

import (
	"context"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"

	"github.com/setpoint/setpoint/internal/platform/replicas"
)

// Group is a connection that balances calls over a service's replicas. It also has a connection to each replica,
// for requests that only that replica can answer.
//
// A replica that was removed from its DNS name stays a member while its connection lasts, because it is removed
// when it begins to stop, and may still have work to finish.
type Group struct {
	*grpc.ClientConn
	peer    Peer
	several bool

	mu      sync.Mutex
	members []*Member
	// looked is closed and replaced after each lookup.
	looked chan struct{}
}

// Member is one replica of a Group.
type Member struct {
	replicas.Replica
	Conn *grpc.ClientConn

	left bool
	// kept ends when the member is dropped.
	kept context.Context
	drop context.CancelFunc
}

// DialGroup returns a group that has begun to connect.
func (p Peer) DialGroup() (*Group, error) {
	g := &Group{peer: p, looked: make(chan struct{})}
	var err error
	if g.ClientConn, g.several, err = p.follow(g.update, nil); err != nil {
		return nil, err
	}
	if g.several {
		g.Connect()
	} else {
		g.add(replicas.Replica{Name: p.Address, Addr: p.Address}, g.ClientConn)
	}
	return g, nil
}

func (g *Group) add(replica replicas.Replica, conn *grpc.ClientConn) {
	m := &Member{Replica: replica, Conn: conn}
	m.kept, m.drop = context.WithCancel(context.Background())
	g.members = append(g.members, m)
}

func (g *Group) update(found []replicas.Replica) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.members = slices.DeleteFunc(g.members, func(m *Member) bool {
		hadLeft := m.left
		state := m.Conn.GetState()
		m.left = !slices.Contains(found, m.Replica)
		switch {
		case m.left && !hadLeft:
			m.Conn.Connect()
		case m.left && state != connectivity.Ready && state != connectivity.Connecting:
			m.close()
			return true
		}
		return false
	})
	for _, replica := range found {
		if slices.ContainsFunc(g.members, func(m *Member) bool { return m.Replica == replica }) {
			continue
		}
		// This fails only for a malformed target, and the group's target is valid.
		if conn, err := g.peer.pin(replica); err == nil {
			g.add(replica, conn)
		}
	}
	close(g.looked)
	g.looked = make(chan struct{})
}

func (m *Member) close() {
	m.drop()
	_ = m.Conn.Close()
}

// Several reports whether the address may resolve to several replicas. If not, the only member uses the group's
// own connection.
func (g *Group) Several() bool { return g.several }

// Members returns the replicas that are known now.
func (g *Group) Members() []*Member {
	members, _ := g.snapshot()
	return members
}

// AwaitLookup waits until the members have been updated by the next lookup, or ctx has ended. It is for a group
// for which Several is true.
func (g *Group) AwaitLookup(ctx context.Context) {
	_, looked := g.snapshot()
	g.Connect() // A connection that has long been idle looks nothing up.
	select {
	case <-looked:
	case <-ctx.Done():
	}
}

func (g *Group) snapshot() ([]*Member, <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.members), g.looked
}

// each calls use concurrently forevery current and future member, with a context that ends when the member is
// dropped. It returns once ctx has ended and all the calls have returned.
func (g *Group) each(ctx context.Context, use func(context.Context, *Member)) {
	var using sync.WaitGroup
	defer using.Wait()
	for started := []*Member(nil); ; {
		members, looked := g.snapshot()
		for _, m := range members {
			if slices.Contains(started, m) {
				continue
			}
			using.Go(func() {
				ctx, cancel := context.WithCancel(ctx)
				defer cancel()
				defer context.AfterFunc(m.kept, cancel)()
				use(ctx, m)
			})
		}
		started = members
		select {
		case <-looked:
		case <-ctx.Done():
			return
		}
	}
}

// Close ends every connection.
func (g *Group) Close() {
	_ = g.ClientConn.Close() // No update follows.
	for _, m := range g.Members() {
		m.close()
	}
}
