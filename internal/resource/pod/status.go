package pod

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/setpoint/setpoint/internal/resource/status"
)

// The values of Status.Phase. Succeeded and Failed are final: no container of the Pod
// runs, and none will again. The delete of a Pod on a node waits for one of them.
const (
	Pending   = "Pending"
	Running   = "Running"
	Succeeded = "Succeeded"
	Failed    = "Failed"
)

// CrashLoopBackOff is why a container that keeps ending is not ready, also while it runs.
const CrashLoopBackOff = "CrashLoopBackOff"

// StartError is the reason of a container that ended because it could not be started.
const StartError = "StartError"

// Status is a Pod's status. Its agent writes all of it. The state service writes only the first phase, and the
// condition Ready of a Pod that has no node, has an unresponsive node, is being deleted, or has failed and been
// superseded.
type Status struct {
	Phase             string             `json:"phase,omitempty"`
	StartTime         time.Time          `json:"startTime,omitzero"`
	Conditions        []status.Condition `json:"conditions,omitempty"`
	ContainerStatuses []ContainerStatus  `json:"containerStatuses,omitempty"`
}

// ContainerStatus is what is known about one container.
type ContainerStatus struct {
	Name         string `json:"name"`
	Ready        bool   `json:"ready"`
	RestartCount int32  `json:"restartCount"`
	State        State  `json:"state"`
	LastState    State  `json:"lastState,omitzero"`
	// PID is that of a running process, and ContainerID that of a Docker container.
	PID         int    `json:"pid,omitempty"`
	ContainerID string `json:"containerID,omitempty"`
}

// State has at most one of its fields.
type State struct {
	Waiting    *Waiting    `json:"waiting,omitempty"`
	Running    *Started    `json:"running,omitempty"`
	Terminated *Terminated `json:"terminated,omitempty"`
}

// Waiting says why a container does not run.
type Waiting struct {
	Reason  string `json:"reason"`
	Message string `json:"message,omitempty"`
}

// Started is a container that runs.
type Started struct {
	StartedAt time.Time `json:"startedAt"`
}

// Terminated is a container that has ended.
type Terminated struct {
	ExitCode   int       `json:"exitCode"`
	Reason     string    `json:"reason,omitempty"`
	Message    string    `json:"message,omitempty"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
}

// Describe completes "the container …".
func (t *Terminated) Describe() string {
	switch {
	case t.Reason == StartError:
		return fmt.Sprintf("could not start (exit code %d): %s", t.ExitCode, t.Message)
	case t.Message != "":
		return fmt.Sprintf("ended with exit code %d: %s", t.ExitCode, t.Message)
	default:
		return fmt.Sprintf("ended with exit code %d", t.ExitCode)
	}
}

// ParseStatus reads a Pod's status. What cannot be read is left empty.
func ParseStatus(text string) Status {
	var s Status
	_ = json.Unmarshal([]byte(text), &s) // Any client may have written it.
	return s
}

// Finished reports whether the phase is final.
func (s Status) Finished() bool { return s.Phase == Succeeded || s.Phase == Failed }

// NodeStatus is a Node's status, which the state service writes.
type NodeStatus struct {
	Conditions []status.Condition `json:"conditions,omitempty"`
	// Images says that the node has a Docker engine.
	Images bool `json:"images"`
	// Volumes are its data folders, as NAMESPACE/CLAIM.
	Volumes []string `json:"volumes,omitempty"`
	// Capacity is what the requests of its Pods may add up to.
	Capacity Quantities `json:"capacity,omitzero"`
}
