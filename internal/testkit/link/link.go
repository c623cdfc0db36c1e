// Package link carries TCP between two services on loopback, and misbehaves on request.
package link

import (
	"bufio"
	"context"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Fault describes how a link misbehaves. The zero value is a healthy link.
type Fault struct {
	// Hold keeps all bytes back, as a partition does. They flow again when it ends.
	Hold bool
	// Delay is added in each direction.
	Delay time.Duration
	// Redirect, if set, is the address that new connections go to instead.
	Redirect string
	// CutBefore is called with the data that the server sends. If it returns true, the connection is closed and the
	// data is not delivered.
	CutBefore func(data []byte) bool
	// StallAfter is called with the data that the client sends. If it returns less than its length, only that many bytes
	// are delivered. The connection then carries nothing more, and stays open until the link is cut.
	StallAfter func(data []byte) int
	// Mangle is the chance that a wake-up or a change published to NATS is dropped,
	// repeated or held back behind the next.
	Mangle float64
}

// Link is a listener that balances its connections over servers, at random.
type Link struct {
	listener net.Listener
	servers  func() []string
	nats     bool
	running  sync.WaitGroup

	mu    sync.Mutex
	fault Fault
	// changed is closed when the fault changes.
	changed chan struct{}
	cuts    map[net.Conn]context.CancelFunc
}

// Open starts a link. It calls servers for each new connection. If nats is set, the link parses its clients' NATS
// messages.
func Open(ctx context.Context, servers func() []string, nats bool) (*Link, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &Link{
		listener: listener, servers: servers, nats: nats, changed: make(chan struct{}),
		cuts: map[net.Conn]context.CancelFunc{},
	}
	l.running.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			ctx, cut := context.WithCancel(context.Background())
			l.mu.Lock()
			l.cuts[client] = cut
			l.mu.Unlock()
			l.running.Go(func() { l.carry(ctx, cut, client) })
		}
	})
	return l, nil
}

// Address returns where clients connect.
func (l *Link) Address() string { return l.listener.Addr().String() }

// Set replaces the link's fault.
func (l *Link) Set(t Fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.changed)
	l.fault = t
	l.changed = make(chan struct{})
}

// Cut ends every connection.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, cut := range l.cuts {
		cut()
	}
}

// Close ends the link. Its clients must have gone.
func (l *Link) Close() {
	_ = l.listener.Close()
	l.Cut()
	l.running.Wait()
}

// await returns the current fault once bytes may flow, or false if ctx ends first.
func (l *Link) await(ctx context.Context) (Fault, bool) {
	for {
		l.mu.Lock()
		fault, changed := l.fault, l.changed
		l.mu.Unlock()
		if !fault.Hold {
			return fault, ctx.Err() == nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return fault, false
		}
	}
}

func (l *Link) carry(ctx context.Context, cut context.CancelFunc, client net.Conn) {
	defer func() {
		cut()
		_ = client.Close()
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.cuts, client)
	}()
	server := l.dial(ctx)
	if server == nil {
		return
	}
	defer func() { _ = server.Close() }()
	context.AfterFunc(ctx, func() {
		_ = client.Close()
		_ = server.Close()
	})
	next := chunks(client)
	if l.nats {
		next = l.mangled(bufio.NewReader(client))
	}
	var both sync.WaitGroup
	var stalled atomic.Bool
	carry := func(next func() ([]byte, error), to net.Conn) {
		l.pump(ctx, next, to, to == client, &stalled)
		if !stalled.Load() {
			cut()
		}
	}
	both.Go(func() { carry(next, server) })
	both.Go(func() { carry(chunks(server), client) })
	<-ctx.Done()
	both.Wait()
}

func (l *Link) dial(ctx context.Context) net.Conn {
	fault, ok := l.await(ctx)
	servers := l.servers()
	if fault.Redirect != "" {
		servers = []string{fault.Redirect}
	}
	for _, i := range rand.Perm(len(servers)) {
		if conn, err := new(net.Dialer).DialContext(ctx, "tcp", servers[i]); ok && err == nil {
			return conn
		}
	}
	return nil
}

func chunks(r io.Reader) func() ([]byte, error) {
	buffer := make([]byte, 32<<10)
	return func() ([]byte, error) {
		n, err := r.Read(buffer)
		return append([]byte(nil), buffer[:n]...), err
	}
}

type packet struct {
	data []byte
	sent time.Time
}

// pump copies data in one direction. As a network would, it still delivers what was sent before the sender closed.
func (l *Link) pump(
	ctx context.Context, next func() ([]byte, error), to net.Conn, fromServer bool, stalled *atomic.Bool,
) {
	inFlight := make(chan packet, 256)
	l.running.Go(func() {
		defer close(inFlight)
		for data, err := next(); err == nil; data, err = next() {
			select {
			case inFlight <- packet{data, time.Now()}:
			case <-ctx.Done():
				return
			}
		}
	})
	for p := range inFlight {
		fault, ok := l.await(ctx)
		if !ok || stalled.Load() || fromServer && fault.CutBefore != nil && fault.CutBefore(p.data) {
			return
		}
		if !fromServer && fault.StallAfter != nil {
			delivered := fault.StallAfter(p.data)
			stalled.Store(delivered < len(p.data))
			p.data = p.data[:delivered]
		}
		time.Sleep(time.Until(p.sent.Add(fault.Delay)))
		if _, err := to.Write(p.data); err != nil {
			return
		}
	}
}
