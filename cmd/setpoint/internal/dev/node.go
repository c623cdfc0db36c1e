package dev

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/services/node"
)

const (
	nodeName = "local"
	nodeDir  = "node"
	// podStopTimeout is the longest grace period that a Pod gets when dev is stopped.
	podStopTimeout = 10 * time.Second
	// joinTimeout is longer than the lease of another dev's agent, which a restored store may still hold.
	joinTimeout = 15 * time.Second
)

// startNode starts the agent and waits until its Node is Ready. If another agent or a delete prevents that, it
// only warns, because the user needs a running dev to fix the problem.
func (d *instance) startNode(ctx context.Context) error {
	joining, joined := context.WithTimeout(ctx, joinTimeout)
	defer joined()
	d.nodeTier = newTier(d.fail)
	d.nodeTier.start("node", d.log.of("node"), func(ctx context.Context, log *slog.Logger, _ trace.TracerProvider) error {
		for {
			err := node.Run(ctx, node.Config{
				Server: d.address(), Token: d.credentials.adminToken, Security: d.security(), Name: nodeName,
				DataDir:    d.folder.path(nodeDir),
				DockerHost: os.Getenv("SETPOINT_DOCKER_HOST"), StopPods: true, StopTimeout: podStopTimeout, Joined: joined,
				Log: log,
			})
			if !errors.Is(err, node.ErrNameTaken) {
				return err
			}
			if !loop.Sleep(ctx, time.Second) {
				return nil
			}
		}
	})
	<-joining.Done()
	if errors.Is(joining.Err(), context.DeadlineExceeded) {
		d.log.of("dev").WarnContext(ctx,
			"this dev runs no Pods yet: another agent has its node's name, or that Node is being deleted", "node", nodeName)
	}
	return ctx.Err()
}
