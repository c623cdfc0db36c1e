package replicas

import (
	"context"
	"net/url"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
)

const (
	scheme = "replicas"
	// Names are looked up every interval, and as often as every leastInterval while
	// connections fail. gRPC's own resolver waits for a failure and then for 30 s, so it
	// never sees a replica that is added.
	interval    = 2 * time.Second
	minInterval = 250 * time.Millisecond
	// quickRetries is the number of early retries for a name that has never been resolved.
	quickRetries = 8
)

// Follow returns the target and the option with which gRPC dials every replica of names. Unless it is nil, seen is
// called after each lookup, before gRPC gets the result.
func Follow(names []string, seen func([]Replica)) (target string, option grpc.DialOption) {
	return scheme + ":///" + url.PathEscape(names[0]), grpc.WithResolvers(builder{names, seen})
}

// Pin is like Follow, for exactly one replica.
func Pin(replica Replica) (target string, option grpc.DialOption) {
	fixed := manual.NewBuilderWithScheme(scheme)
	fixed.InitialState(stateOf([]Replica{replica}))
	return scheme + ":///" + url.PathEscape(replica.Name), grpc.WithResolvers(fixed)
}

func stateOf(found []Replica) (state resolver.State) {
	for _, r := range found {
		state.Endpoints = append(state.Endpoints, resolver.Endpoint{
			Addresses: []resolver.Address{{Addr: r.Addr, ServerName: r.Name}},
		})
	}
	return state
}

type builder struct {
	names []string
	seen  func([]Replica)
}

func (builder) Scheme() string { return scheme }

func (b builder) Build(
	_ resolver.Target, conn resolver.ClientConn, _ resolver.BuildOptions,
) (resolver.Resolver, error) {
	ctx, cancel := context.WithCancel(context.Background())
	f := &follower{builder: b, conn: conn, cancel: cancel, failed: make(chan struct{}, 1)}
	f.running.Go(func() { f.run(ctx) })
	return f, nil
}

type follower struct {
	builder
	conn    resolver.ClientConn
	failed  chan struct{}
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (f *follower) run(ctx context.Context) {
	d := directory{names: f.names, known: make([][]Replica, len(f.names))}
	for told, misses := []Replica(nil), 0; ; {
		found, err := d.refresh(ctx)
		if ctx.Err() != nil {
			return
		}
		if f.seen != nil {
			f.seen(found)
		}
		if err != nil {
			f.conn.ReportError(err)
			misses++
			if misses < quickRetries {
				f.ResolveNow(resolver.ResolveNowOptions{})
			}
		} else if !slices.Equal(found, told) {
			_ = f.conn.UpdateState(stateOf(found)) // Only an empty list is refused.
			told = found
		}
		if !wait(ctx, minInterval, nil) || !wait(ctx, interval-minInterval, f.failed) {
			return
		}
	}
}

// wait reports false if ctx ended first.
func wait(ctx context.Context, d time.Duration, sooner <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-sooner:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (f *follower) ResolveNow(resolver.ResolveNowOptions) {
	select {
	case f.failed <- struct{}{}:
	default:
	}
}

func (f *follower) Close() {
	f.cancel()
	f.running.Wait()
}
