package pods

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/resource/pod"
)

// killTimeout is how long a task may take to exit after it has been killed.
const killTimeout = 10 * time.Second

// Halt stops all tasks in parallel, including those of paused and frozen Pods. Each gets its grace period,
// up to limit. The next agent starts them again, except under restartPolicy Never, where the Pod has failed.
// Run must have returned, or never have been called.
func (s *Supervisor) Halt(ctx context.Context, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, limit+killTimeout)
	defer cancel()
	var all errgroup.Group
	for _, t := range s.allLocalPods() {
		all.Go(func() error {
			if err := (&pass{Supervisor: s, localPod: t}).halt(ctx, limit); err != nil {
				return fmt.Errorf("stop pod/%s in %s: %w", t.Name, t.Namespace, err)
			}
			return nil
		})
	}
	return all.Wait()
}

func (p *pass) halt(ctx context.Context, limit time.Duration) error {
	for _, c := range p.Containers {
		if c.Active && c.StopAsked.IsZero() {
			p.recordStopRequest(c)
			c.Halted = true
		}
	}
	problems := []error{p.save()}
	var stops errgroup.Group
	for name, c := range p.Containers {
		if runtime, err := p.runtime(c.Image); c.Active && err == nil {
			id := p.taskID(name)
			grace := min(time.Until(c.StopAsked.Add(c.Grace)), limit)
			stops.Go(func() error { return runtime.Stop(ctx, id, grace) })
		}
	}
	problems = append(problems, stops.Wait())
	for name, c := range p.Containers {
		err := p.inspect(ctx, name)
		for err == nil && c.Active {
			if !loop.Sleep(ctx, shortWait/2) {
				err = fmt.Errorf("the container %s is still there after it was killed", name)
				break
			}
			err = p.inspect(ctx, name)
		}
		problems = append(problems, err)
	}
	return errors.Join(append(problems, p.save())...)
}

// ReportHalt tells the server that the tasks no longer run. It gives up when ctx ends.
func (s *Supervisor) ReportHalt(ctx context.Context) {
	var all errgroup.Group
	all.SetLimit(workers)
	for _, t := range s.allLocalPods() {
		all.Go(func() error {
			p, err := s.newPass(t.uid)
			if err != nil || p.resource == nil || isPaused(p.resource) {
				return err
			}
			for _, c := range p.Containers {
				c.waiting = &pod.Waiting{
					Reason: "AgentStopped", Message: "it was stopped with its node's agent, and starts with the next",
				}
			}
			p.recordFinalPhase()
			p.publish(nil)
			return s.report(ctx, t.uid)
		})
	}
	_ = all.Wait() // If this fails, the server notices when the lease expires.
}
