package pods

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/services/node/internal/probe"
	"github.com/setpoint/setpoint/services/node/internal/task"
)

// readiness holds a task's latest probe result.
type readiness struct {
	result    atomic.Pointer[probeResult]
	endProbes context.CancelFunc
}

type probeResult struct {
	ready bool
	cause string
}

func (r *readiness) stopProbing() {
	if r.endProbes != nil {
		r.endProbes()
	}
}

func (c *container) lastProbe() probeResult {
	if c.monitor != nil {
		if v := c.monitor.result.Load(); v != nil {
			return *v
		}
	}
	return probeResult{}
}

func (p *pass) watchReadiness(ctx context.Context, wanted pod.Container) {
	c := p.container(wanted.Name)
	a := c.monitor
	if a == nil || a.endProbes != nil || c.state.StartedAt.IsZero() || c.Digest != digest(p.spec, wanted) {
		return
	}
	// Wait until the task was seen running after settleTime. That is also measured by the agent's clock,
	// since the engine's may differ.
	if c.inspected.Sub(c.state.StartedAt) < settleTime && c.inspected.Sub(c.Seen) < settleTime {
		p.wakeIn(min(max(settleTime-time.Since(c.state.StartedAt), shortWait/5), settleTime))
		return
	}
	// This also caches the Secrets, which an agent that found the task running needs for a restart.
	resolved, err := p.resolve(ctx, wanted, false)
	if wanted.ReadinessProbe == nil {
		a.result.Store(&probeResult{ready: true})
		return
	}
	wasReady := slices.ContainsFunc(p.reported.ContainerStatuses, func(s pod.ContainerStatus) bool {
		return s.Name == wanted.Name && s.Ready && s.PID == c.state.PID && s.ContainerID == c.state.ContainerID
	})
	a.result.Store(&probeResult{ready: wasReady})
	runtime, _ := p.runtime(c.Image) // This succeeded when the task was inspected.
	id := p.taskID(wanted.Name)
	var secrets []string
	if c.Image && wanted.ReadinessProbe.Exec != nil {
		secrets = p.secretValues() // The engine's errors quote the command.
	}
	if err != nil && wanted.ReadinessProbe.Exec != nil {
		a.result.Store(&probeResult{ready: wasReady, cause: err.Error()})
		p.contents = nil
		p.wakeIn(pollInterval)
		return
	}
	launch := task.Launch{Command: resolved.Probe, Env: resolved.Env, WorkingDir: p.workingDir(wanted)}
	prober := probe.Prober{
		Probe: *wanted.ReadinessProbe, Port: wanted.ProbePort(), StartedAt: c.state.StartedAt, Ready: wasReady,
		Execute: func(ctx context.Context) error { return runtime.Execute(ctx, id, launch) },
		OnResult: func(cause error) {
			v := probeResult{ready: cause == nil}
			if cause != nil {
				v.cause = mask.Text(cause.Error(), secrets)
			}
			if *a.result.Swap(&v) != v {
				p.work.Add(id.Pod)
			}
		},
	}
	probing, endProbes := context.WithCancel(a.ctx)
	a.endProbes = endProbes
	p.background.Go(func() { prober.Run(probing) })
}
