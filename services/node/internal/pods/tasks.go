package pods

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/services/node/internal/process"
	"github.com/setpoint/setpoint/services/node/internal/task"
)

// shortWait is the pause before checking again for something that is about to happen.
const shortWait = 50 * time.Millisecond

var errNoEngine = errors.New("this node has no Docker engine; start its agent with --docker-host")

func (s *Supervisor) runtime(image bool) (task.Runtime, error) {
	switch {
	case !image:
		return s.Processes, nil
	case s.Docker == nil:
		return nil, errNoEngine
	default:
		return s.Docker, nil
	}
}

// inspect brings a container's record in line with its task.
func (p *pass) inspect(ctx context.Context, name string) error {
	c := p.container(name)
	if !c.Active {
		return nil
	}
	runtime, err := p.runtime(c.Image)
	if err != nil {
		return err
	}
	now := time.Now()
	state, err := runtime.Inspect(ctx, p.taskID(name))
	if err != nil {
		return fmt.Errorf("look at the container %s: %w", name, err)
	}
	c.state = state
	c.inspected = now
	if c.Seen.IsZero() && (state.Ended != nil || !state.StartedAt.IsZero()) {
		c.Seen = now
		c.Starts++
		// A shim records the start by itself, but a Docker container can be removed without a trace.
		p.unsaved = p.unsaved || c.Image
		p.outbox.addEvent(false, "Started", "container %s started", name)
	}
	switch {
	case state.Running:
		return nil
	case state.Ended != nil:
		p.ended(name, state.Ended)
	case !c.Seen.IsZero():
		p.ended(name, task.Lost("it was removed by something other than the agent", c.Seen))
	default:
		c.Active = false
	}
	c.stopMonitor()
	p.unsaved = true
	if !c.Image {
		return nil
	}
	if err := p.save(); err != nil {
		return err
	}
	return p.release(ctx, name)
}

func (p *pass) ended(name string, ended *pod.Terminated) {
	c := p.container(name)
	c.end(ended)
	if c.Interrupted {
		p.outbox.addEvent(false, "Stopped", "container %s was stopped", name)
	} else {
		p.outbox.addEvent(ended.ExitCode != 0, "Exited", "container %s %s", name, ended.Describe())
	}
}

// observe inspects a container, and makes sure that its exit queues another pass.
func (p *pass) observe(ctx context.Context, name string) error {
	c := p.container(name)
	if err := p.inspect(ctx, name); err != nil || !c.Active {
		return err
	}
	if c.state.StartedAt.IsZero() {
		p.wakeIn(shortWait)
	}
	if c.monitor != nil {
		return nil
	}
	runtime, err := p.runtime(c.Image)
	if err != nil {
		return err
	}
	a := &monitor{}
	id := p.taskID(name)
	a.ctx, a.cancel = context.WithCancel(ctx)
	c.monitor = a
	p.background.Go(func() {
		for ok := true; ok; ok = loop.Sleep(a.ctx, shortWait) {
			runtime.Await(a.ctx, id)
			if a.ctx.Err() == nil {
				p.work.Add(id.Pod)
			}
		}
	})
	return nil
}

func (p *pass) release(ctx context.Context, name string) error {
	c := p.container(name)
	if !c.Image || p.Docker == nil {
		return nil
	}
	if err := p.Docker.Release(ctx, p.taskID(name)); err != nil {
		return fmt.Errorf("remove the container %s: %w", name, err)
	}
	return nil
}

// start starts a container's next task, or records what it is waiting for.
func (p *pass) start(ctx context.Context, wanted pod.Container) error {
	c := p.container(wanted.Name)
	c.waiting = p.startBlocker(ctx, wanted)
	if c.waiting != nil {
		return nil
	}
	resolved, err := p.resolve(ctx, wanted, true)
	if err == nil {
		err = p.writeFiles(wanted)
	}
	if err != nil {
		p.wakeIn(pollInterval)
		c.waiting = c.configError(err)
		return nil // The status shows what it waits for.
	}
	c.unresolvedSince = time.Time{}
	c.pullWanted = time.Time{}
	launch, err := p.launch(wanted, resolved)
	if err != nil {
		return err
	}
	runtime, err := p.runtime(wanted.Image != "")
	if err != nil {
		return err
	}
	if err := errors.Join(p.release(ctx, wanted.Name), os.MkdirAll(p.containerDir(wanted.Name), 0o700)); err != nil {
		return err
	}
	if now := digest(p.spec, wanted); now != c.Digest {
		c.Digest = now
		c.Crashes = 0
		c.Streak = exitStreak{}
	}
	c.Run++
	c.Active = true
	c.Image = wanted.Image != ""
	c.Grace = graceOf(p.spec)
	c.Seen = time.Time{}
	c.StopAsked = time.Time{}
	c.state = task.State{}
	p.unsaved = true
	if err := p.save(); err != nil {
		c.Active = false
		return err
	}
	var failure error
	if !c.Image {
		failure = process.Check(launch)
	}
	if failure == nil {
		failure = runtime.Start(ctx, p.taskID(wanted.Name), launch)
	}
	if err := p.observe(ctx, wanted.Name); err != nil || c.Active {
		return err
	}
	if failure != nil && c.Seen.IsZero() && ctx.Err() == nil {
		c.Starts++
		p.ended(wanted.Name, p.failedStart(wanted, failure))
	}
	p.wakeIn(0)
	return nil
}

// failedStart describes a start that failed. It quotes the command as written in the spec, so that it shows
// no Secret.
func (p *pass) failedStart(wanted pod.Container, cause error) *pod.Terminated {
	ended := &pod.Terminated{ExitCode: 128, Reason: task.StartError, Message: cause.Error(), FinishedAt: time.Now()}
	if errors.Is(cause, process.ErrNoCommand) {
		ended.ExitCode = 127
	}
	if wanted.Image == "" {
		ended.Message = fmt.Sprintf("%.200q: %v", wanted.Command[0], cause)
	} else {
		ended.Message = strings.TrimPrefix(mask.Text(cause.Error(), p.secretValues()), "Error response from daemon: ")
	}
	return ended
}

// startBlocker returns what keeps a container from starting now, or nil. It makes sure that another pass
// follows when that may have changed.
func (p *pass) startBlocker(ctx context.Context, wanted pod.Container) *pod.Waiting {
	c := p.container(wanted.Name)
	if pause := backOff(c.Crashes); pause > 0 && c.Digest == digest(p.spec, wanted) {
		// More than the pause is left only if the clock has been set back.
		if left := time.Until(c.Last.FinishedAt.Add(pause)); left > 0 && left <= pause {
			p.wakeIn(left)
			p.outbox.addWarningOnce(p.taskID(wanted.Name), "BackOff",
				"container %s keeps ending, and is restarted after a growing pause", wanted.Name)
			return c.crashLoop()
		}
	}
	if len(p.podsWithSameName(p.localPod)) > 0 {
		return &pod.Waiting{Reason: "WaitingForNamesake", Message: "an earlier Pod of this name has yet to stop"}
	}
	if !p.mayStart(ctx, c.Starts > 0) {
		if p.frozen != "" {
			return &pod.Waiting{Reason: frozenReason, Message: "its start waits, because " + p.frozen}
		}
		return c.starting()
	}
	if wanted.Image != "" {
		return p.awaitImage(ctx, wanted)
	}
	return nil
}

// stop asks a task to exit. A stop that has begun is completed, even if the Pod is paused or frozen
// meanwhile.
func (p *pass) stop(ctx context.Context, name string) error {
	c := p.container(name)
	if c.StopAsked.IsZero() {
		if !p.mayStop(ctx) {
			return nil
		}
		p.recordStopRequest(c)
	}
	runtime, err := p.runtime(c.Image)
	err = errors.Join(err, p.save())
	if err != nil || c.monitor.stopping {
		return err
	}
	a := c.monitor
	id := p.taskID(name)
	deadline := c.StopAsked.Add(c.Grace)
	a.stopping = true
	a.stopProbing()
	p.background.Go(func() {
		for runtime.Stop(a.ctx, id, time.Until(deadline)) != nil && loop.Sleep(a.ctx, pollInterval) {
		}
	})
	return nil
}

func (p *pass) recordStopRequest(c *container) {
	c.StopAsked = time.Now()
	c.Halted = false
	p.unsaved = true
	if p.resource != nil {
		c.Grace = graceOf(p.spec)
	}
}
