// Package endpoint opens a service's listeners, and serves its health and metrics endpoints.
package endpoint

import (
	"context"
	"fmt"
	"net"

	"github.com/setpoint/setpoint/internal/platform/secure"
)

// Listen opens a TCP listener without TLS. Tokens are sent over it unencrypted, so an address other than loopback
// is refused unless insecure is set.
func Listen(ctx context.Context, address string, insecure bool) (net.Listener, error) {
	return listen(ctx, address, insecure, "pass --insecure if the network is trusted")
}

// ListenGRPC opens a gRPC server's listener, which has TLS if the policy has a certificate.
func ListenGRPC(ctx context.Context, address string, policy secure.Policy) (net.Listener, error) {
	listener, err := listenUnder(ctx, address, policy)
	if err != nil {
		return nil, err
	}
	return policy.GRPC(listener), nil
}

// ListenHTTP is ListenGRPC for an HTTP server.
func ListenHTTP(ctx context.Context, address string, policy secure.Policy) (net.Listener, error) {
	listener, err := listenUnder(ctx, address, policy)
	if err != nil {
		return nil, err
	}
	return policy.HTTP(listener), nil
}

// ListenHealth opens the listener of ServeHealth. It has no TLS on loopback, and never
// asks for a client's certificate, which an orchestrator's probes lack.
func ListenHealth(ctx context.Context, address string, policy secure.Policy) (net.Listener, error) {
	listener, err := listenUnder(ctx, address, policy)
	if err != nil {
		return nil, err
	}
	if tcp, ok := listener.Addr().(*net.TCPAddr); ok && tcp.IP.IsLoopback() {
		return listener, nil
	}
	return policy.AnyClient().HTTP(listener), nil
}

func listenUnder(ctx context.Context, address string, policy secure.Policy) (net.Listener, error) {
	return listen(ctx, address, policy.Insecure || policy.Serves(),
		"pass --tls-cert and --tls-key, or --insecure if the network is trusted")
}

func listen(ctx context.Context, address string, anywhere bool, advice string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("listen on %q: %w; write it as HOST:PORT", address, err)
	}
	if !anywhere && !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("listen on %s: not a loopback address, and the connection is not encrypted; %s",
			address, advice)
	}
	return new(net.ListenConfig).Listen(ctx, "tcp", resolved.String())
}
