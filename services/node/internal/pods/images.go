package pods

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/resource/pod"
)

const (
	pullTimeout = time.Hour
	pullPause   = 10 * time.Second
)

// pulls are the images that are being fetched, each once for all the Pods that need it.
type pulls struct {
	mu sync.Mutex
	// busy has an image until its pull, and the pause after a failure, are over.
	busy     map[string]bool
	failures map[string]error
}

// awaitImage returns nil once the engine has an image.
func (p *pass) awaitImage(ctx context.Context, image string) *pod.Waiting {
	if p.Docker == nil {
		return &pod.Waiting{Reason: "NoDockerEngine", Message: errNoEngine.Error()}
	}
	has, err := p.Docker.Has(ctx, image)
	if has {
		return nil
	}
	p.wakeIn(recheck)
	if err != nil {
		return &pod.Waiting{Reason: "ImageInspectError", Message: fmt.Sprintf("cannot ask the Docker engine for %s: %v", image, err)}
	}
	if err := p.pull(ctx, image); err != nil {
		return &pod.Waiting{Reason: "ImagePullBackOff", Message: fmt.Sprintf("cannot pull %s: %v", image, err)}
	}
	return &pod.Waiting{Reason: creatingReason, Message: "pulling " + image}
}

// pull starts to fetch an image, and returns why the last attempt failed.
func (s *Supervisor) pull(ctx context.Context, image string) error {
	all := &s.pulls
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.busy == nil {
		all.busy, all.failures = map[string]bool{}, map[string]error{}
	}
	if all.busy[image] {
		return all.failures[image]
	}
	all.busy[image] = true
	s.background.Go(func() {
		patient, cancel := context.WithTimeout(ctx, pullTimeout)
		defer cancel()
		err := s.Docker.Pull(patient, image)
		all.mu.Lock()
		if all.failures[image] = err; err == nil {
			delete(all.failures, image)
		}
		all.mu.Unlock()
		if err != nil {
			loop.Sleep(ctx, pullPause)
		}
		all.mu.Lock()
		defer all.mu.Unlock()
		delete(all.busy, image)
	})
	return all.failures[image]
}
