// Package task defines what processes and Docker containers have in common. A task is one run of one
// container of a Pod.
package task

import (
	"context"
	"time"

	"github.com/setpoint/setpoint/internal/resource/pod"
)

// ID identifies a task, even to an agent that did not start it.
type ID struct {
	// Pod is the Pod's UID, and Container the container's name.
	Pod, Container string
	Run            int
	// Dir is the container's folder, which holds its log.
	Dir string
}

// Launch says what to run. It holds the values of Secrets, and is never stored.
type Launch struct {
	Image              string
	Command, Args, Env []string
	WorkingDir         string
	Mounts             []Mount
	// Limits and Requests are only for an image. Zero means none.
	Limits, Requests pod.Amount
	// Grace is the grace period of a stop that the agent did not request.
	Grace time.Duration
}

// Mount puts a file or a folder of the node into an image's file system.
type Mount struct {
	Source, Target string
	ReadOnly       bool
}

// State is a task's current state. A task with neither Running nor Ended set never started.
type State struct {
	Running bool
	Ended   *pod.Terminated

	// StartedAt is zero while the task is still starting.
	StartedAt   time.Time
	PID         int
	ContainerID string
}

// Runtime runs tasks, which outlive the agent.
type Runtime interface {
	// Start starts a task. After an error, Inspect says whether it runs even so.
	Start(ctx context.Context, id ID, launch Launch) error
	// Inspect returns a task's state. It never reports a task as ended while any of its processes runs.
	Inspect(ctx context.Context, id ID) (State, error)
	// Await returns when the task may have ended, or when ctx ends.
	Await(ctx context.Context, id ID)
	// Stop asks a task to end, and kills it after grace. It may return before either.
	Stop(ctx context.Context, id ID, grace time.Duration) error
	// Execute runs a command beside a task, and fails unless it exits with 0.
	Execute(ctx context.Context, id ID, launch Launch) error
}

// The reasons for which a task has ended.
const (
	Completed  = "Completed"
	Error      = "Error"
	StartError = pod.StartError
	Unknown    = "ContainerStatusUnknown"
)

// Exited describes a task that ended with a code.
func Exited(code int, startedAt, finishedAt time.Time) *pod.Terminated {
	ended := &pod.Terminated{ExitCode: code, Reason: Error, StartedAt: startedAt, FinishedAt: finishedAt}
	if code == 0 {
		ended.Reason = Completed
	}
	return ended
}

// Lost describes a task whose exit was not recorded. It has the exit code that Kubernetes uses for that.
func Lost(cause string, startedAt time.Time) *pod.Terminated {
	return &pod.Terminated{ExitCode: 137, Reason: Unknown, Message: cause, StartedAt: startedAt, FinishedAt: time.Now()}
}
