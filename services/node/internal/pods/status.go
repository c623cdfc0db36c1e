package pods

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/node/internal/task"
)

const (
	creatingReason = "ContainerCreating"
	configReason   = "CreateContainerConfigError"
	probeReason    = "ReadinessProbeError"
)

// status returns the Pod's status. The same state always gives the same messages.
func (p *pass) status(failure error) pod.Status {
	s := pod.Status{Phase: pod.Pending, StartTime: wholeSecond(p.StartTime)}
	if p.Phase != "" {
		s.Phase = p.Phase
	} else if isDeleting(p.resource) && !p.active() {
		s.Phase = pod.Failed
	}
	ready := status.Condition{Type: status.Ready, Status: status.True, Reason: status.Available}
	var messages []string
	for _, wanted := range p.spec.Containers {
		c := p.container(wanted.Name)
		waiting := p.notReadyReason(wanted, s.Finished())
		if waiting != nil {
			if messages == nil || severity(waiting.Reason) > severity(ready.Reason) {
				ready.Status = status.False
				ready.Reason = waiting.Reason
			}
			messages = append(messages, fmt.Sprintf("container %s: %s", wanted.Name, waitingMessage(waiting)))
		}
		s.ContainerStatuses = append(s.ContainerStatuses,
			c.status(wanted.Name, waiting, s.Finished() || c.done(p.spec.RestartPolicy)))
		if c.Starts > 0 && !s.Finished() {
			s.Phase = pod.Running
		}
	}
	ready.Message = strings.Join(messages, "; ")
	if isDeleting(p.resource) {
		ready.Reason = status.Deleting
	}
	s.Conditions = []status.Condition{ready}
	synced := status.Condition{Type: status.Synced, Status: status.False}
	if failure != nil {
		synced.Reason = status.ReconcileError
		synced.Message = failure.Error()
	} else if p.frozen != "" {
		synced.Reason = frozenReason
		synced.Message = "nothing is started or stopped, because " + p.frozen
	}
	if synced.Reason != "" && !s.Finished() {
		s.Conditions = append(s.Conditions, synced)
	}
	for i := range s.Conditions {
		s.Conditions[i].ObservedGeneration = p.resource.GetMetadata().GetGeneration()
	}
	return s
}

// severity ranks the containers' reasons. The Pod gets the worst.
func severity(reason string) int {
	switch {
	case health.ContainerFails(reason):
		return 2
	case reason == task.Completed:
		return 0
	default:
		return 1
	}
}

// notReadyReason returns why a container is not ready, or nil if it is.
func (p *pass) notReadyReason(wanted pod.Container, finished bool) *pod.Waiting {
	c := p.container(wanted.Name)
	outdated := c.Digest != digest(p.spec, wanted)
	switch v := c.lastProbe(); {
	case c.done(p.spec.RestartPolicy):
		return &pod.Waiting{Reason: c.Last.Reason, Message: c.lastExit()}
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
	case c.Active && c.crashLoopTimeLeft() > 0:
		return c.crashLoop()
	case c.Active && v.ready:
		return nil
	case c.Active && v.cause != "" && !c.Seen.IsZero() && time.Since(c.Seen) >= probeDeadline:
		return &pod.Waiting{Reason: probeReason, Message: "its readiness probe fails: " + v.cause}
	case c.Active && v.cause != "" && (c.Crashes <= 1 || time.Since(c.Seen) > steadyTime):
		return &pod.Waiting{Reason: status.Unavailable, Message: "its readiness probe fails: " + v.cause}
	default:
		return c.starting()
	}
}

// nextStatusChangeIn returns how long it is until a running container's status changes by time alone. The
// result is zero or negative if it never does.
func (c *container) nextStatusChangeIn() time.Duration {
	if left := c.crashLoopTimeLeft(); left > 0 || c.lastProbe().ready {
		return left
	}
	return probeDeadline - time.Since(c.Seen)
}

// configError returns the waiting state of a container whose variables cannot be resolved. At first that is
// not a failure, since a Secret may be about to be created.
func (c *container) configError(cause error) *pod.Waiting {
	if c.unresolvedSince.IsZero() {
		c.unresolvedSince = time.Now()
	}
	if time.Since(c.unresolvedSince) < health.Grace {
		return &pod.Waiting{Reason: creatingReason, Message: cause.Error()}
	}
	return &pod.Waiting{Reason: configReason, Message: cause.Error()}
}

// starting returns the waiting state of a container that is starting. A crash loop stays visible during each
// of its short runs.
func (c *container) starting() *pod.Waiting {
	if c.Crashes > 1 || c.Streak.requiredUptime(c.Last) > 0 {
		return c.crashLoop()
	}
	return &pod.Waiting{Reason: creatingReason, Message: "it is starting"}
}

func (c *container) crashLoop() *pod.Waiting {
	return &pod.Waiting{Reason: pod.CrashLoopBackOff, Message: c.lastExit()}
}

// lastExit describes how the latest run ended.
func (c *container) lastExit() string {
	if c.Starts <= 1 {
		return c.Last.Describe()
	}
	return fmt.Sprintf("%s (restarts: %d)", c.Last.Describe(), c.Starts-1)
}

// waitingMessage returns the message, prefixed with the reason if that adds information.
func waitingMessage(w *pod.Waiting) string {
	if strings.HasSuffix(w.Reason, "BackOff") {
		return w.Reason + ": " + w.Message
	}
	return w.Message
}

func (c *container) status(name string, waiting *pod.Waiting, over bool) pod.ContainerStatus {
	s := pod.ContainerStatus{Name: name, Ready: waiting == nil, RestartCount: max(c.Starts-1, 0)}
	if c.Last != nil {
		last := *c.Last
		last.StartedAt = wholeSecond(last.StartedAt)
		last.FinishedAt = wholeSecond(last.FinishedAt)
		s.LastState.Terminated = &last
	}
	switch {
	case c.Active && !c.Seen.IsZero():
		s.State.Running = &pod.Started{StartedAt: wholeSecond(cmp.Or(c.state.StartedAt, c.Seen))}
		s.PID = c.state.PID
		s.ContainerID = c.state.ContainerID
	case over && c.Last != nil:
		s.State = s.LastState
		s.LastState = pod.State{}
	default:
		s.State.Waiting = waiting
	}
	return s
}

func wholeSecond(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }
