// Package rpc runs gRPC servers, and connects to the replicas of a gRPC service.
package rpc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"google.golang.org/grpc"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/setpoint/setpoint/internal/resource/limits"
)

const (
	drainTimeout = 10 * time.Second
	pingInterval = 10 * time.Second
	// Fixed window sizes avoid the ping that gRPC would send with each small call to estimate them.
	streamWindow = 1 << 20
	connWindow   = 4 << 20
)

// NewServer returns a gRPC server with the limits and keepalives that Dial expects.
func NewServer(options ...grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append([]grpc.ServerOption{
		grpc.MaxRecvMsgSize(limits.MessageBytes), grpc.ForceServerCodecV2(codec{}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingInterval / 2, PermitWithoutStream: true}),
		// Detect a client whose machine is gone, so that queries are not sent down its dead stream.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 2 * pingInterval, Timeout: 2 * pingInterval}),
		grpc.StaticStreamWindowSize(streamWindow), grpc.StaticConnWindowSize(connWindow),
		grpc.WaitForHandlers(true),
	}, options...)...)
}

// ServeGRPC adds health and reflection to server and runs it until ctx ends. Calls in progress then get a few
// seconds to finish.
func ServeGRPC(ctx context.Context, server *grpc.Server, listener net.Listener) error {
	return NewProbes().ServeGRPC(ctx, server, listener)
}

// ServeGRPC is like the function ServeGRPC, for a server that calls StopServing before it stops.
func (p *Probes) ServeGRPC(ctx context.Context, server *grpc.Server, listener net.Listener) error {
	healthv1.RegisterHealthServer(server, p)
	reflection.Register(server)

	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	select {
	case err := <-served:
		server.Stop()
		return fmt.Errorf("serve gRPC on %s: %w", listener.Addr(), err)
	case <-ctx.Done():
	}
	p.Shutdown()
	defer time.AfterFunc(drainTimeout, server.Stop).Stop()
	server.GracefulStop()
	if err := <-served; !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}
