package rpc

import (
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/keepalive"

	"github.com/setpoint/setpoint/internal/platform/bearer"
	"github.com/setpoint/setpoint/internal/platform/replicas"
	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/internal/resource/limits"
)

const (
	roundRobin        = `{"loadBalancingConfig": [{"round_robin": {}}]}`
	healthyRoundRobin = `{"loadBalancingConfig": [{"round_robin": {}}], "healthCheckConfig": {"serviceName": ""}}`
	pickOne           = `{"loadBalancingConfig": [{"pick_first": {"shuffleAddressList": true}}]}`
)

// Peer is a gRPC service to dial.
type Peer struct {
	// Address is in the format that the package replicas describes.
	Address  string
	Token    string
	Security secure.Policy
	// CheckHealth skips a replica while its health service says that it is not serving.
	CheckHealth bool
}

// Dial is Peer.Dial with the default security.
func Dial(address, token string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	return Peer{Address: address, Token: token}.Dial(options...)
}

// OneReplica makes a connection use a single replica, chosen at random.
func OneReplica() grpc.DialOption { return grpc.WithDefaultServiceConfig(pickOne) }

// Dial returns a connection that sends the token and balances calls over the replicas. It detects an unresponsive
// replica, and reconnects within a second of its return.
func (p Peer) Dial(options ...grpc.DialOption) (*grpc.ClientConn, error) {
	conn, _, err := p.follow(nil, options)
	return conn, err
}

// follow dials the peer, and reports whether its address may have several replicas. Only then does it call seen.
func (p Peer) follow(
	seen func([]replicas.Replica), options []grpc.DialOption,
) (conn *grpc.ClientConn, several bool, err error) {
	if isTarget(p.Address) {
		conn, err = p.pin(replicas.Replica{Name: p.Address}, options...)
		return conn, false, err
	}
	names, err := replicas.Split(p.Address)
	if err != nil {
		return nil, false, err
	}
	if replicas.Single(names) {
		conn, err = p.pin(replicas.Replica{Name: names[0], Addr: names[0]}, options...)
		return conn, false, err
	}
	balancing := roundRobin
	if p.CheckHealth {
		balancing = healthyRoundRobin
	}
	target, resolver := replicas.Follow(names, seen)
	conn, err = p.dial(target, names[0],
		append([]grpc.DialOption{resolver, grpc.WithDefaultServiceConfig(balancing)}, options...)...)
	return conn, true, err
}

// isTarget reports whether an address is in gRPC's own syntax.
func isTarget(address string) bool {
	return strings.HasPrefix(address, "unix:/") || strings.Contains(address, ":///")
}

func (p Peer) pin(replica replicas.Replica, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	if isTarget(replica.Name) {
		return p.dial(replica.Name, "", options...)
	}
	target, resolver := replicas.Pin(replica)
	return p.dial(target, replica.Name, append([]grpc.DialOption{resolver}, options...)...)
}

func (p Peer) dial(target, name string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	conn, err := grpc.NewClient(target, append([]grpc.DialOption{
		grpc.WithTransportCredentials(p.Security.Credentials(name)),
		grpc.WithPerRPCCredentials(bearer.Token(p.Token)),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(limits.MessageBytes), grpc.ForceCodecV2(codec{})),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: pingInterval}),
		grpc.WithStaticStreamWindowSize(streamWindow), grpc.WithStaticConnWindowSize(connWindow),
		// A lookup of DNS TXT records can stall the first call for seconds.
		grpc.WithDisableServiceConfig(),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff: backoff.Config{
				BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second,
			},
			MinConnectTimeout: 5 * time.Second,
		}),
	}, options...)...)
	if err != nil {
		return nil, fmt.Errorf("connect to %q: %w", p.Address, err)
	}
	return conn, nil
}
