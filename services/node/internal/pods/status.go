package pods

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/pod"
	"github.com/setpoint/setpoint/internal/status"
	"github.com/setpoint/setpoint/services/node/internal/task"
)

const (
	creatingReason  = "ContainerCreating"
	crashLoopReason = "CrashLoopBackOff"
)

// status says what the pass has found. The same state gives the same words.
func (p *pass) status(failure error) pod.Status {
	s := pod.Status{Phase: pod.Pending, StartTime: wholeSecond(p.StartTime)}
	if p.Phase != "" {
		s.Phase = p.Phase
	} else if isDeleting(p.resource) && !p.active() {
		s.Phase = pod.Failed
	}
	ready := status.Condition{Type: status.Ready, Status: status.True, Reason: status.Available}
	var troubles []string
	for _, wanted := range p.spec.Containers {
		c := p.container(wanted.Name)
		trouble := p.trouble(wanted, s.Finished())
		if trouble != nil {
			if troubles == nil {
				ready.Status, ready.Reason = status.False, trouble.Reason
			}
			troubles = append(troubles, fmt.Sprintf("container %s: %s", wanted.Name, words(trouble)))
		}
		s.ContainerStatuses = append(s.ContainerStatuses, c.status(wanted.Name, trouble, s.Finished() || c.done(p.spec.RestartPolicy)))
		if c.Starts > 0 && !s.Finished() {
			s.Phase = pod.Running
		}
	}
	if ready.Message = strings.Join(troubles, "; "); isDeleting(p.resource) {
		ready.Reason = status.Deleting
	}
	s.Conditions = []status.Condition{ready}
	held := status.Condition{Type: status.Synced, Status: status.False}
	if failure != nil {
		held.Reason, held.Message = status.ReconcileError, failure.Error()
	} else if p.frozen != "" {
		held.Reason, held.Message = frozenReason, "nothing is started or stopped, because "+p.frozen
	}
	if held.Reason != "" && !s.Finished() {
		s.Conditions = append(s.Conditions, held)
	}
	for i := range s.Conditions {
		s.Conditions[i].ObservedGeneration = p.resource.GetMetadata().GetGeneration()
	}
	return s
}

// trouble returns why a container is not ready, or nil.
func (p *pass) trouble(wanted pod.Container, finished bool) *pod.Waiting {
	c := p.container(wanted.Name)
	outdated := c.Digest != digest(p.spec, wanted)
	switch v := c.verdict(); {
	case c.done(p.spec.RestartPolicy):
		return &pod.Waiting{Reason: c.Last.Reason, Message: describe(c.Last)}
	case finished:
		return &pod.Waiting{Reason: status.Unavailable, Message: "it is not started again"}
	case !c.Active && c.waiting != nil:
		return c.waiting
	case c.Active && !c.StopAsked.IsZero():
		return &pod.Waiting{Reason: status.Unavailable, Message: "it is stopping"}
	case c.Active && (outdated || isDeleting(p.resource)) && p.frozen != "":
		return &pod.Waiting{Reason: frozenReason, Message: "its stop waits, because " + p.frozen}
	case c.Active && (outdated || isDeleting(p.resource)):
		return &pod.Waiting{Reason: status.Unavailable, Message: "it is about to be stopped"}
	case c.Active && v.ready:
		return nil
	case c.Active && v.cause != "" && (c.Crashes <= 1 || time.Since(c.Seen) > steadyTime):
		return &pod.Waiting{Reason: status.Unavailable, Message: "its readiness probe fails: " + v.cause}
	default:
		return c.starting()
	}
}

// starting keeps a crash loop in sight through each of its short runs.
func (c *container) starting() *pod.Waiting {
	if c.Crashes > 1 {
		return c.crashLoop()
	}
	return &pod.Waiting{Reason: creatingReason, Message: "it is starting"}
}

func (c *container) crashLoop() *pod.Waiting {
	return &pod.Waiting{Reason: crashLoopReason, Message: describe(c.Last)}
}

// words puts a reason before its message where it adds something.
func words(w *pod.Waiting) string {
	if strings.HasSuffix(w.Reason, "BackOff") {
		return w.Reason + ": " + w.Message
	}
	return w.Message
}

func describe(ended *pod.Terminated) string {
	switch {
	case ended.Reason == task.StartError:
		return fmt.Sprintf("could not start (exit code %d): %s", ended.ExitCode, ended.Message)
	case ended.Message != "":
		return fmt.Sprintf("ended with exit code %d: %s", ended.ExitCode, ended.Message)
	default:
		return fmt.Sprintf("ended with exit code %d", ended.ExitCode)
	}
}

func (c *container) status(name string, trouble *pod.Waiting, over bool) pod.ContainerStatus {
	s := pod.ContainerStatus{Name: name, Ready: trouble == nil, RestartCount: max(c.Starts-1, 0)}
	if c.Last != nil {
		last := *c.Last
		last.StartedAt, last.FinishedAt = wholeSecond(last.StartedAt), wholeSecond(last.FinishedAt)
		s.LastState.Terminated = &last
	}
	switch {
	case c.Active && !c.Seen.IsZero():
		s.State.Running = &pod.Started{StartedAt: wholeSecond(cmp.Or(c.state.StartedAt, c.Seen))}
		s.PID, s.ContainerID = c.state.PID, c.state.ContainerID
	case over && c.Last != nil:
		s.State, s.LastState = s.LastState, pod.State{}
	default:
		s.State.Waiting = trouble
	}
	return s
}

func wholeSecond(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }
