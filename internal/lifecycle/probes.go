package lifecycle

import (
	"sync/atomic"
	"time"

	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
)

// noticeTime is how long clients get to hear that a server is not serving, and for
// the calls that they had sent by then to arrive.
const noticeTime = 250 * time.Millisecond

// Probes is a server's gRPC health service.
type Probes struct {
	*health.Server
	watchers atomic.Int64
}

// NewProbes returns probes that say "serving".
func NewProbes() *Probes { return &Probes{Server: health.NewServer()} }

// Watch counts those who would hear of a withdrawal.
func (p *Probes) Watch(request *healthv1.HealthCheckRequest, stream healthv1.Health_WatchServer) error {
	p.watchers.Add(1)
	defer p.watchers.Add(-1)
	return p.Server.Watch(request, stream)
}

// Withdraw says "not serving", and returns once clients have had time to turn to other replicas.
func (p *Probes) Withdraw() {
	if p.Shutdown(); p.watchers.Load() > 0 {
		time.Sleep(noticeTime)
	}
}
