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
	verdict   atomic.Pointer[verdict]
	endProbes context.CancelFunc
}

type verdict struct {
	ready bool
	cause string
}

func (r *readiness) stopProbing() {
	if r.endProbes != nil {
		r.endProbes()
	}
}

func (c *container) verdict() verdict {
	if c.attendance != nil {
		if v := c.attendance.verdict.Load(); v != nil {
			return *v
		}
	}
	return verdict{}
}

func (p *pass) watchReadiness(ctx context.Context, wanted pod.Container) {
	c := p.container(wanted.Name)
	a := c.attendance
	if a == nil || a.endProbes != nil || c.state.StartedAt.IsZero() || c.Digest != digest(p.spec, wanted) {
		return
	}
	// Wait until the task was seen running after settleTime. That is also measured by the agent's clock,
	// since the engine's may differ.
	if c.inspected.Sub(c.state.StartedAt) < settleTime && c.inspected.Sub(c.Seen) < settleTime {
		p.wakeIn(min(max(settleTime-time.Since(c.state.StartedAt), glance/5), settleTime))
		return
	}
	// This also caches the Secrets, which an agent that found the task running needs for a restart.
	resolved, err := p.resolve(ctx, wanted, false)
	if wanted.ReadinessProbe == nil {
		a.verdict.Store(&verdict{ready: true})
		return
	}
	wasReady := slices.ContainsFunc(p.reported.ContainerStatuses, func(s pod.ContainerStatus) bool {
		return s.Name == wanted.Name && s.Ready && s.PID == c.state.PID && s.ContainerID == c.state.ContainerID
	})
	a.verdict.Store(&verdict{ready: wasReady})
	runtime, _ := p.runtime(c.Image) // This succeeded when the task was inspected.
	id := p.taskID(wanted.Name)
	var secrets []string
	if c.Image && wanted.ReadinessProbe.Exec != nil {
		secrets = p.secretValues() // The engine's errors quote the command.
	}
	if err != nil && wanted.ReadinessProbe.Exec != nil {
		a.verdict.Store(&verdict{ready: wasReady, cause: err.Error()})
		p.secrets = nil
		p.wakeIn(recheck)
		return
	}
	launch := task.Launch{Command: resolved.Probe, Env: resolved.Env, WorkingDir: p.workingDir(wanted)}
	prober := probe.Prober{
		Probe: *wanted.ReadinessProbe, StartedAt: c.state.StartedAt, Ready: wasReady,
		Execute: func(ctx context.Context) error { return runtime.Execute(ctx, id, launch) },
		Verdict: func(cause error) {
			v := verdict{ready: cause == nil}
			if cause != nil {
				v.cause = mask.Text(cause.Error(), secrets)
			}
			if *a.verdict.Swap(&v) != v {
				p.work.Add(id.Pod)
			}
		},
	}
	probing, endProbes := context.WithCancel(a.ctx)
	a.endProbes = endProbes
	p.background.Go(func() { prober.Run(probing) })
}
