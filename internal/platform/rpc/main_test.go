package rpc_test

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/peer"

	"github.com/setpoint/setpoint/internal/platform/endpoint"
	"github.com/setpoint/setpoint/internal/platform/rpc"
	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/internal/testkit/dnstest"
)

var zone *dnstest.Zone

func TestMain(m *testing.M) {
	zone = dnstest.Install()
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serve runs a gRPC server until the test ends or stop is called.
func serve(t *testing.T, address string, policy secure.Policy) (at string, stop func()) {
	t.Helper()
	listener, err := endpoint.ListenGRPC(t.Context(), address, policy)
	check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	served := make(chan error, 1)
	go func() { served <- rpc.ServeGRPC(ctx, rpc.NewServer(), listener) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if <-served != nil {
			t.Error("the server failed")
		}
	})
	t.Cleanup(stop)
	return listener.Addr().String(), stop
}

// ping returns the address that answered a call.
func ping(ctx context.Context, conn grpc.ClientConnInterface) (string, error) {
	var server peer.Peer
	if _, err := healthv1.NewHealthClient(conn).Check(ctx,
		&healthv1.HealthCheckRequest{}, grpc.Peer(&server)); err != nil {
		return "", err
	}
	return server.Addr.String(), nil
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// eventually has a timeout that is too short for gRPC's own resolver, which takes 30 s.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(25 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}
