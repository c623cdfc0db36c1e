package node

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/loop"
)

// keepLease renews the lease until ctx ends or the server rejects the agent permanently.
func (a *agent) keepLease(ctx context.Context) error {
	beat := time.NewTicker(a.Lease / 3)
	defer beat.Stop()
	outage := loop.Outage{Log: a.Log, What: "renew the node's lease"}
	// The first attempt does not wait for a connection, so that a wrong address or token is reported at once.
	for waitForReady := false; ; waitForReady = true {
		err := a.renew(ctx, a.Lease, waitForReady)
		switch code := status.Code(err); {
		case ctx.Err() != nil:
			return nil
		case code == codes.AlreadyExists:
			return fmt.Errorf("join as node/%s: %w (%s); stop that one, or choose another --name",
				a.Name, ErrNameTaken, status.Convert(err).Message())
		case code == codes.InvalidArgument, code == codes.Unauthenticated,
			code == codes.PermissionDenied, code == codes.Unimplemented:
			return fmt.Errorf("join %s as node/%s: %s", a.Server, a.Name, status.Convert(err).Message())
		case err == nil && a.renewed.Swap(new(time.Now())) == nil:
			a.Log.InfoContext(ctx, "joined", "node", a.Name, "folder", a.DataDir, "images", a.images.Load())
			close(a.joined)
			if a.Joined != nil {
				a.Joined()
			}
		}
		outage.Note(ctx, err)
		if err != nil && !waitForReady {
			continue
		}
		select {
		case <-beat.C:
		case <-a.heartbeatNow:
		case <-ctx.Done():
		}
	}
}

// renew sends one heartbeat. With waitForReady it waits for a connection, so that the heartbeat arrives as
// soon as the server is back.
func (a *agent) renew(ctx context.Context, lease time.Duration, waitForReady bool) error {
	ctx, cancel := context.WithTimeout(ctx, a.Lease)
	defer cancel()
	_, err := a.state.RenewNode(ctx, &workerv1.RenewNodeRequest{
		Name: a.Name, Agent: a.folder.Agent, Lease: durationpb.New(lease),
		Labels: a.Labels, Volumes: a.folder.Volumes(), Images: a.images.Load(),
		MilliCpu: int64(runtime.NumCPU()) * 1000, MemoryBytes: a.memory,
	}, grpc.WaitForReady(waitForReady))
	return err
}

// requestHeartbeat has the next heartbeat sent now.
func (a *agent) requestHeartbeat() {
	select {
	case a.heartbeatNow <- struct{}{}:
	default:
	}
}

// deregister tells the server that nothing runs on this node any more.
func (a *agent) deregister(ctx context.Context) {
	if a.renewed.Load() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, shortCallTimeout)
	defer cancel()
	a.supervisor.ReportHalt(ctx)
	_ = a.renew(ctx, 0, false) // If this fails, the lease expires by itself.
}

func (a *agent) ready(context.Context) error {
	if renewed := a.renewed.Load(); renewed == nil || time.Since(*renewed) > a.Lease {
		return errors.New("the node holds no lease")
	}
	return nil
}

// findEngine pings the Docker engine. It returns true if the engine answers or the node has none.
func (a *agent) findEngine(ctx context.Context) bool {
	if a.engine == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, shortCallTimeout)
	defer cancel()
	a.images.Store(a.engine.Ping(ctx) == nil)
	return a.images.Load()
}

func (a *agent) awaitEngine(ctx context.Context) {
	a.Log.InfoContext(ctx, "the Docker engine does not answer; until it does, this node runs no images",
		"host", a.DockerHost)
	for loop.Sleep(ctx, a.Lease) && !a.findEngine(ctx) {
	}
	a.requestHeartbeat()
}
