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

// pulls tracks the images that are being pulled. Pods that need the same image share one pull.
type pulls struct {
	mu sync.Mutex
	// busy has an image during its pull, and during the pause after a failed one.
	busy     map[string]bool
	failures map[string]error
}

// awaitImage returns nil if the engine has the image. Otherwise it starts a pull, and returns why the
// container waits.
func (p *pass) awaitImage(ctx context.Context, image string) *pod.Waiting {
	if p.Docker == nil {
		return &pod.Waiting{Reason: "NoDockerEngine", Message: errNoEngine.Error()}
	}
	has, err := p.Docker.Has(ctx, image)
	if has {
		return nil
	}
	p.wakeIn(pollInterval)
	if err != nil {
		return &pod.Waiting{
			Reason: "ImageInspectError", Message: fmt.Sprintf("cannot ask the Docker engine for %s: %v", image, err),
		}
	}
	if err := p.pull(ctx, image); err != nil {
		return &pod.Waiting{Reason: "ImagePullBackOff", Message: fmt.Sprintf("cannot pull %s: %v", image, err)}
	}
	return &pod.Waiting{Reason: creatingReason, Message: "pulling " + image}
}

// pull starts a pull in the background unless one is running, and returns the error of the last attempt.
func (s *Supervisor) pull(ctx context.Context, image string) error {
	all := &s.pulls
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.busy == nil {
		all.busy = map[string]bool{}
		all.failures = map[string]error{}
	}
	if all.busy[image] {
		return all.failures[image]
	}
	all.busy[image] = true
	s.background.Go(func() {
		pullCtx, cancel := context.WithTimeout(ctx, pullTimeout)
		defer cancel()
		err := s.Docker.Pull(pullCtx, image)
		all.mu.Lock()
		all.failures[image] = err
		if err == nil {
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
