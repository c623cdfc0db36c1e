// Package pods makes a node run the Pods that are bound to it.
//
// A pass over a Pod inspects its tasks, takes the next step and computes its status. Slow work runs in the
// background, and queues another pass when it is done. Statuses are sent through a separate queue, so that
// an unreachable server delays no restart.
package pods

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/node/internal/docker"
	"github.com/setpoint/setpoint/services/node/internal/folder"
	"github.com/setpoint/setpoint/services/node/internal/task"
)

const (
	workers = 16
	// pollInterval is the pause between checks of what cannot be watched, such as freezes and missing
	// Secrets.
	pollInterval = time.Second
)

// Config is what a Supervisor needs.
type Config struct {
	Node   string
	Folder *folder.Folder
	Client *client.Client
	// Direct is the same API without retries, for calls that a restart waits for.
	Direct    apiv1.ResourceServiceClient
	Processes task.Runtime
	// Docker is nil on a node without an engine.
	Docker *docker.Runtime
	// VolumeMade is called after a volume is created.
	VolumeMade func()
	Log        *slog.Logger
}

// Supervisor runs one node's Pods.
type Supervisor struct {
	Config
	informer      *client.Informer
	byUID         func(string) []*apiv1.Resource
	work, reports client.Queue[string]
	freezes       freezes
	pulls         pulls
	background    sync.WaitGroup

	mu   sync.Mutex
	pods map[string]*localPod
}

// New returns a Supervisor, with the records that earlier agents have left in the folder.
func New(config Config) (*Supervisor, error) {
	s := &Supervisor{Config: config}
	s.informer = client.NewInformer(config.Client,
		&apiv1.Selector{Kind: "pod.core", Labels: pod.NodeLabel + "=" + config.Node})
	s.byUID = s.informer.Index(func(r *apiv1.Resource) []string { return []string{r.GetMetadata().GetUid()} })
	s.informer.OnChange(func(before, after *apiv1.Resource) {
		if after == nil {
			after = before
		}
		s.work.Add(after.GetMetadata().GetUid())
	})
	var err error
	s.pods, err = loadLocalPods(config.Folder.Pods())
	return s, err
}

// Run works until ctx ends, and leaves the tasks running.
func (s *Supervisor) Run(ctx context.Context) error {
	defer s.background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var err error
	var all sync.WaitGroup
	all.Go(func() {
		defer cancel()
		err = s.informer.Run(ctx)
	})
	if s.informer.WaitForSync(ctx) == nil {
		s.wakeAll()
		all.Go(func() { loop.Repeat(ctx, s.Log, "ask the server for freezes", pollInterval, s.refreshFreezes) })
		all.Go(func() { s.reports.Run(ctx, workers, s.logged("report a Pod's status", s.report)) })
		s.work.Run(ctx, workers, s.logged("run a Pod", s.sync))
	}
	all.Wait()
	return err
}

func (s *Supervisor) logged(what string, work func(context.Context, string) error) func(context.Context, string) error {
	return func(ctx context.Context, uid string) error {
		err := work(ctx, uid)
		if err != nil && ctx.Err() == nil {
			s.Log.WarnContext(ctx, "cannot "+what+"; trying again",
				"pod", s.resource(uid).GetMetadata().GetName(), "uid", uid, "error", err)
		}
		return err
	}
}

// resource returns the Pod as the informer has it, or nil.
func (s *Supervisor) resource(uid string) *apiv1.Resource {
	if found := s.byUID(uid); len(found) > 0 {
		return found[0]
	}
	return nil
}

func (s *Supervisor) findLocalPod(uid string) *localPod {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pods[uid]
}

func (s *Supervisor) allLocalPods() []*localPod {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.pods))
}

func (s *Supervisor) wakeAll() {
	for _, t := range s.allLocalPods() {
		s.work.Add(t.uid)
	}
}

// podsWithSameName returns the UIDs of the other local Pods that have t's namespace and name.
func (s *Supervisor) podsWithSameName(t *localPod) (uids []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, other := range s.pods {
		if other != t && other.Name == t.Name && other.Namespace == t.Namespace {
			uids = append(uids, other.uid)
		}
	}
	return uids
}
