package pods

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/setpoint/setpoint/internal/resource/pod"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/node/internal/folder"
	"github.com/setpoint/setpoint/services/node/internal/task"
)

// The entries of a Pod's folder.
const (
	recordFile    = "pod.json"
	containersDir = "containers"
	workDir       = "work"
	// filesDir has the configMap and secret volumes.
	filesDir     = "files"
	emptyDirsDir = "emptydirs"
)

// localPod is a Pod on this node. Its exported fields are its record, which is written to disk before the
// actions that it describes, and which a later release may read.
//
// Only the running pass may use it. Other goroutines use its outbox, and read its name under the
// Supervisor's lock.
type localPod struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	StartTime time.Time `json:"startTime"`
	// Phase is set once it is final.
	Phase      string                `json:"phase,omitempty"`
	Containers map[string]*container `json:"containers"`

	uid, dir string
	// unsaved says that the record has changed.
	unsaved bool
	// contents caches the values that were last read, for restarts while the server is unreachable.
	contents map[pod.Source]content
	// refreshed is when the volumes were last brought up to date, and refreshProblem what failed then.
	refreshed      time.Time
	refreshProblem string
	outbox         outbox
}

// container is one container over all its runs.
type container struct {
	// Run is the number of the latest task. Active is true until the agent has seen it end.
	Run    int  `json:"run"`
	Active bool `json:"active,omitempty"`
	Image  bool `json:"image,omitempty"`
	// Digest is the hash of the spec from which the task was started.
	Digest string `json:"digest,omitempty"`
	// Seen is when the task was found to have started.
	Seen  time.Time     `json:"seen,omitzero"`
	Grace time.Duration `json:"grace,omitempty"`
	// StopAsked is when the agent decided to stop the task.
	StopAsked time.Time `json:"stopAsked,omitzero"`

	Starts int32 `json:"starts,omitempty"`
	// Crashes counts the short runs in a row.
	Crashes int             `json:"crashes,omitempty"`
	Streak  exitStreak      `json:"streak,omitzero"`
	Last    *pod.Terminated `json:"last,omitempty"`
	// Interrupted is true if the agent stopped the run in Last, whose exit code then says nothing about its
	// work.
	Interrupted bool `json:"interrupted,omitempty"`
	// Halted is true if the latest task was stopped because the agent was shutting down.
	Halted bool `json:"halted,omitempty"`

	// state is the task as it was when it was inspected.
	state     task.State
	inspected time.Time
	// waiting says why this pass could not start the container.
	waiting *pod.Waiting
	// unresolvedSince is when a start first failed to resolve the container's variables.
	unresolvedSince time.Time
	// pullWanted is since when the next start has been waiting for its image to be pulled again.
	pullWanted time.Time
	// monitor is nil unless the task runs and this agent has seen it.
	monitor *monitor
}

// monitor is the background work for a running task: awaiting its exit, probing it and stopping it.
type monitor struct {
	ctx      context.Context
	cancel   context.CancelFunc
	stopping bool
	readiness
}

func loadLocalPods(dir string) (map[string]*localPod, error) {
	entries, err := os.ReadDir(dir)
	pods := map[string]*localPod{}
	for _, entry := range entries {
		t := &localPod{uid: entry.Name(), dir: filepath.Join(dir, entry.Name())}
		switch err := folder.ReadJSON(filepath.Join(t.dir, recordFile), t); {
		case !entry.IsDir():
		case errors.Is(err, fs.ErrNotExist):
			_ = os.RemoveAll(t.dir) // Nothing was started yet, or all has ended.
		case err != nil:
			return nil, fmt.Errorf("%w; end that Pod's processes, and remove %s", err, t.dir)
		default:
			pods[t.uid] = t
		}
	}
	return pods, err
}

// localPodFor returns a Pod's local record, and creates it if there is none.
func (s *Supervisor) localPodFor(r *apiv1.Resource) (*localPod, error) {
	meta := r.GetMetadata()
	if !folder.IsName(meta.GetUid()) {
		return nil, fmt.Errorf("%q cannot name a folder", meta.GetUid())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.pods[meta.GetUid()]
	if t == nil {
		t = &localPod{
			uid: meta.GetUid(), dir: filepath.Join(s.Folder.Pods(), meta.GetUid()), Containers: map[string]*container{},
		}
		t.inherit(pod.ParseStatus(r.GetStatus()))
		s.pods[t.uid] = t
	}
	if t.Name != meta.GetName() || t.Namespace != meta.GetNamespace() {
		t.unsaved = t.Name != ""
		t.Name = meta.GetName()
		t.Namespace = meta.GetNamespace()
	}
	return t, nil
}

// inherit starts from the status that an agent with another data folder has reported, so that a container
// that must run only once does not run again.
func (t *localPod) inherit(reported pod.Status) {
	t.StartTime = reported.StartTime
	if t.StartTime.IsZero() {
		t.StartTime = time.Now()
	}
	for _, c := range reported.ContainerStatuses {
		last := c.State.Terminated
		if c.State.Running != nil {
			last = task.Lost("the node has lost its record of it", c.State.Running.StartedAt)
		}
		if last != nil && folder.IsName(c.Name) {
			t.Containers[c.Name] = &container{Starts: c.RestartCount + 1, Last: last}
		}
	}
}

func (t *localPod) save() error {
	if !t.unsaved {
		return nil
	}
	err := os.MkdirAll(t.dir, 0o700)
	if err == nil {
		err = folder.WriteJSON(filepath.Join(t.dir, recordFile), t)
	}
	t.unsaved = err != nil
	return err
}

func (t *localPod) container(name string) *container {
	if t.Containers[name] == nil {
		t.Containers[name] = &container{}
	}
	return t.Containers[name]
}

func (t *localPod) taskID(name string) task.ID {
	return task.ID{Pod: t.uid, Container: name, Run: t.container(name).Run, Dir: t.containerDir(name)}
}

func (t *localPod) containerDir(name string) string { return filepath.Join(t.dir, containersDir, name) }

func (t *localPod) active() bool {
	for _, c := range t.Containers {
		if c.Active {
			return true
		}
	}
	return false
}

func (c *container) stopMonitor() {
	if c.monitor != nil {
		c.monitor.cancel()
		c.monitor = nil
	}
}
