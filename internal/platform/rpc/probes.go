package rpc

import (
	"context"
	"crypto/rand"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"

	"github.com/setpoint/setpoint/internal/platform/endpoint"
)

// noticeTime is how long clients get to learn that a server is not serving, and for the calls that they have
// already sent to arrive.
const noticeTime = 250 * time.Millisecond

const replicaHeader = "setpoint-replica"

// Probes is a server's gRPC health service.
type Probes struct {
	*health.Server
	watchers atomic.Int64
	replica  string
}

// NewProbes returns probes that say "serving".
func NewProbes() *Probes { return &Probes{Server: health.NewServer(), replica: rand.Text()} }

// Check answers a health check, with a header that distinguishes this server from others behind a load balancer.
func (p *Probes) Check(
	ctx context.Context, request *healthv1.HealthCheckRequest,
) (*healthv1.HealthCheckResponse, error) {
	if err := grpc.SetHeader(ctx, metadata.Pairs(replicaHeader, p.replica)); err != nil {
		return nil, err
	}
	return p.Server.Check(ctx, request)
}

// identify returns a name for the server that a connection leads to, or "" if none answers.
func identify(ctx context.Context, conn grpc.ClientConnInterface) string {
	ctx, cancel := context.WithTimeout(ctx, endpoint.ProbeTimeout)
	defer cancel()
	var header metadata.MD
	_, _ = healthv1.NewHealthClient(conn).Check(ctx, &healthv1.HealthCheckRequest{}, grpc.Header(&header))
	return strings.Join(header.Get(replicaHeader), "")
}

// Watch serves a health watch, and counts the watchers.
func (p *Probes) Watch(request *healthv1.HealthCheckRequest, stream healthv1.Health_WatchServer) error {
	p.watchers.Add(1)
	defer p.watchers.Add(-1)
	return p.Server.Watch(request, stream)
}

// StopServing reports "not serving", and returns once clients have had time to switch to other replicas.
func (p *Probes) StopServing() {
	p.Shutdown()
	if p.watchers.Load() > 0 {
		time.Sleep(noticeTime)
	}
}
