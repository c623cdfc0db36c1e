// Package docker runs tasks as containers of a Docker engine, on the host's network.
// It touches no container that lacks this agent's label.
package docker

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/services/node/internal/task"
)

const (
	agentLabel     = "setpoint.dev/agent"
	podLabel       = "setpoint.dev/pod-uid"
	containerLabel = "setpoint.dev/container"

	callTimeout = 30 * time.Second
)

// Runtime is a task.Runtime.
type Runtime struct {
	engine *client.Client
	agent  string
	// collecting makes sure that each log has only one writer.
	collecting sync.Mutex
}

// New returns a Runtime, which connects on the first call.
func New(host, agent string) (*Runtime, error) {
	engine, err := client.New(client.WithTLSClientConfigFromEnv(), client.WithHost(host))
	if err != nil {
		return nil, fmt.Errorf("use the Docker engine at %q: %w", host, err)
	}
	return &Runtime{engine: engine, agent: agent}, nil
}

// Close closes the connection to the engine. The containers keep running.
func (r *Runtime) Close() { _ = r.engine.Close() }

// Ping fails unless the engine answers.
func (r *Runtime) Ping(ctx context.Context) error {
	_, err := r.engine.Ping(ctx, client.PingOptions{NegotiateAPIVersion: true})
	return err
}

// Has reports whether the engine has an image.
func (r *Runtime) Has(ctx context.Context, image string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := r.engine.ImageInspect(ctx, image)
	if errdefs.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// Pull fetches an image, without credentials.
func (r *Runtime) Pull(ctx context.Context, image string) error {
	progress, err := r.engine.ImagePull(ctx, image, client.ImagePullOptions{})
	if err != nil {
		return err
	}
	defer func() { _ = progress.Close() }()
	for message, err := range progress.JSONMessages(ctx) {
		if err != nil {
			return err
		} else if message.Error != nil {
			return message.Error
		}
	}
	return nil
}

// name returns the container's name. It is derived from the task's ID, so a later agent can find the
// container.
func (r *Runtime) name(id task.ID) string {
	return fmt.Sprintf("setpoint-%.8s-%s-%s-%d", r.agent, id.Pod, id.Container, id.Run)
}

// withContainer calls act if the task has a container that this agent created.
func (r *Runtime) withContainer(
	ctx context.Context, id task.ID, timeout time.Duration, act func(context.Context, container.InspectResponse) error,
) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	found, err := r.engine.ContainerInspect(ctx, r.name(id), client.ContainerInspectOptions{})
	if c := found.Container; err == nil && c.State != nil && c.Config != nil && c.Config.Labels[agentLabel] == r.agent {
		err = act(ctx, c)
	}
	if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}

// Start makes the container and starts it.
func (r *Runtime) Start(ctx context.Context, id task.ID, launch task.Launch) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	host := &container.HostConfig{
		NetworkMode: "host",
		Resources:   resources(launch),
		LogConfig:   container.LogConfig{Type: "json-file", Config: map[string]string{"max-size": "8m", "max-file": "2"}},
	}
	for _, m := range launch.Mounts {
		host.Mounts = append(host.Mounts, mount.Mount{
			Type: mount.TypeBind, Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly,
		})
	}
	config := &container.Config{
		Image: launch.Image, Entrypoint: launch.Command, Cmd: launch.Args, Env: launch.Env, WorkingDir: launch.WorkingDir,
		StopTimeout: wholeSeconds(launch.Grace),
		Labels:      map[string]string{agentLabel: r.agent, podLabel: id.Pod, containerLabel: id.Container},
	}
	options := client.ContainerCreateOptions{Name: r.name(id), HostConfig: host, Config: config}
	made, err := r.engine.ContainerCreate(ctx, options)
	if err == nil && len(made.Warnings) > 0 {
		err = r.checkLimits(ctx, made.ID, host.Resources)
	}
	if err == nil {
		_, err = r.engine.ContainerStart(ctx, made.ID, client.ContainerStartOptions{})
	}
	return err
}

func wholeSeconds(d time.Duration) *int { return new(int(math.Ceil(max(d, 0).Seconds()))) }

// Inspect returns the task's state. A container that was created and never ran counts as not started.
func (r *Runtime) Inspect(ctx context.Context, id task.ID) (state task.State, err error) {
	err = r.withContainer(ctx, id, callTimeout, func(_ context.Context, c container.InspectResponse) error {
		startedAt, _ := time.Parse(time.RFC3339Nano, c.State.StartedAt)
		finishedAt, _ := time.Parse(time.RFC3339Nano, c.State.FinishedAt)
		switch {
		case c.State.Running:
			state = task.State{Running: true, StartedAt: startedAt, ContainerID: c.ID}
		case !startedAt.IsZero():
			state.Ended = exitStatus(c.State, startedAt, finishedAt)
		}
		return nil
	})
	return state, err
}

func exitStatus(s *container.State, startedAt, finishedAt time.Time) *pod.Terminated {
	ended := task.Exited(s.ExitCode, startedAt, finishedAt)
	if s.OOMKilled {
		ended.Reason, ended.Message = "OOMKilled", "it ran out of memory"
	}
	return ended
}

// Await returns when the engine says that the container has stopped.
func (r *Runtime) Await(ctx context.Context, id task.ID) {
	err := r.withContainer(ctx, id, time.Hour, func(ctx context.Context, c container.InspectResponse) error {
		wait := r.engine.ContainerWait(ctx, c.ID, client.ContainerWaitOptions{Condition: container.WaitConditionNotRunning})
		select {
		case <-wait.Result:
			return nil
		case err := <-wait.Error:
			return err
		}
	})
	if err != nil {
		loop.Sleep(ctx, time.Second)
	}
}

// Stop sends the image's own stop signal, and returns when the container has ended.
func (r *Runtime) Stop(ctx context.Context, id task.ID, grace time.Duration) error {
	timeout := max(grace, 0) + callTimeout
	return r.withContainer(ctx, id, timeout, func(ctx context.Context, c container.InspectResponse) error {
		_, err := r.engine.ContainerStop(ctx, c.ID, client.ContainerStopOptions{Timeout: wholeSeconds(grace)})
		return err
	})
}

// Execute runs the command in the container. The engine cannot kill a command that hangs.
func (r *Runtime) Execute(ctx context.Context, id task.ID, launch task.Launch) error {
	result := errors.New("the container does not run")
	err := r.withContainer(ctx, id, time.Hour, func(ctx context.Context, c container.InspectResponse) error {
		made, err := r.engine.ExecCreate(ctx, c.ID, client.ExecCreateOptions{Cmd: launch.Command})
		if err != nil {
			return err
		}
		if _, err := r.engine.ExecStart(ctx, made.ID, client.ExecStartOptions{Detach: true}); err != nil {
			return err
		}
		for loop.Sleep(ctx, 20*time.Millisecond) {
			now, err := r.engine.ExecInspect(ctx, made.ID, client.ExecInspectOptions{})
			switch {
			case err != nil:
				return err
			case now.Running || now.PID == 0 && now.ExitCode == 0:
				continue
			case now.ExitCode == 0:
				result = nil
			default:
				result = fmt.Errorf("its command exited with code %d", now.ExitCode)
			}
			return nil
		}
		return ctx.Err()
	})
	if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "Error response from daemon: "))
	}
	return result
}

// Release removes the container, and with it the engine's copy of its variables. It
// keeps the volumes that the image declares, which may hold data.
func (r *Runtime) Release(ctx context.Context, id task.ID) error {
	return r.withContainer(ctx, id, callTimeout, func(ctx context.Context, c container.InspectResponse) error {
		_ = r.collect(ctx, id, c.ID) // An unreadable log must not block the Pod.
		_, err := r.engine.ContainerRemove(ctx, c.ID, client.ContainerRemoveOptions{Force: true})
		return err
	})
}
