package rpc_test

import (
	"context"
	"io"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/setpoint/setpoint/internal/platform/rpc"
	"github.com/setpoint/setpoint/internal/platform/secure"
)

func dialGroup(t *testing.T, address string) *rpc.Group {
	t.Helper()
	peer := rpc.Peer{Address: address}
	peer.Security.Insecure = true
	group, err := peer.DialGroup()
	check(t, err)
	t.Cleanup(group.Close)
	return group
}

func TestCallsFollowTheReplicasOfANameAndNoneFails(t *testing.T) {
	t.Parallel()
	first, stopFirst := serve(t, "127.0.0.2:0", secure.Policy{})
	second, _ := serve(t, "127.0.0.3:"+portOf(first), secure.Policy{})
	third, _ := serve(t, "127.0.0.4:"+portOf(first), secure.Policy{})
	zone.Set("moving.test", "127.0.0.2", "127.0.0.3")
	group := dialGroup(t, "moving.test:"+portOf(first))
	answer := func(want ...string) func() bool {
		return func() bool {
			got := map[string]bool{}
			for range 6 {
				server, err := ping(t.Context(), group)
				check(t, err)
				got[server] = true
			}
			return slices.Equal(slices.Sorted(maps.Keys(got)), want)
		}
	}
	eventually(t, "both replicas answer", answer(first, second))

	zone.Set("moving.test", "127.0.0.3", "127.0.0.4")
	eventually(t, "a new replica takes the place of one that has left", answer(second, third))
	if members := group.Members(); len(members) != 3 || members[0].Addr != first {
		t.Fatalf("the replica that has left is still up, and the members are %v", members)
	}

	zone.Set("moving.test")
	stopFirst()
	eventually(t, "the replica that has stopped is forgotten", func() bool { return len(group.Members()) == 2 })
	if !answer(second, third)() {
		t.Error("the replicas were lost with their name")
	}
}

func TestANameThatDoesNotExistYetIsFoundLater(t *testing.T) {
	t.Parallel()
	address, _ := serve(t, "127.0.0.1:0", secure.Policy{})
	group := dialGroup(t, "late.test:"+portOf(address))
	if _, err := ping(t.Context(), group); status.Code(err) != codes.Unavailable {
		t.Fatalf("got %v", err)
	}
	zone.Set("late.test", "127.0.0.1")
	eventually(t, "a call works", func() bool {
		_, err := ping(t.Context(), group)
		return err == nil
	})
}

// balance returns an address that hands its connections to each of the backends in turn.
func balance(t *testing.T, backends ...string) string {
	listener := listen(t)
	go func() {
		for turn := 0; ; turn++ {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", backends[turn%len(backends)])
			if err != nil {
				_ = near.Close()
				continue
			}
			go func() { _, _ = io.Copy(near, far); _ = near.Close() }()
			go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
		}
	}()
	return listener.Addr().String()
}

func TestEveryReplicaGetsOneQueryStreamAlsoBehindABalancer(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	streams := make([]int, 4)
	var addresses []string
	for i := range streams {
		listener := listen(t)
		server := rpc.NewServer(grpc.StreamInterceptor(
			func(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
				mu.Lock()
				streams[i]++
				mu.Unlock()
				return next(service, stream)
			}))
		go func() { _ = rpc.ServeGRPC(t.Context(), server, listener) }()
		addresses = append(addresses, listener.Addr().String())
	}
	group := dialGroup(t, addresses[0]+","+balance(t, addresses[1:]...))
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	serving.Go(func() {
		group.ServeQueries(t.Context(), slog.New(slog.DiscardHandler),
			func(ctx context.Context, conn grpc.ClientConnInterface) error {
				stream, err := healthv1.NewHealthClient(conn).Watch(ctx, &healthv1.HealthCheckRequest{})
				for err == nil {
					_, err = stream.Recv()
				}
				return err
			})
	})
	eventually(t, "each replica has one stream", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return slices.Equal(streams, []int{1, 1, 1, 1})
	})
}
