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
	// pulled has, for each image, when its last successful pull began.
	pulled map[string]time.Time
}

func (all *pulls) pulledSince(image string, since time.Time) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return !all.pulled[image].Before(since)
}

// awaitImage returns nil if the engine has the image, as recently pulled as the container's policy asks. Otherwise it
// starts a pull if that policy allows one, and returns why the container waits.
func (p *pass) awaitImage(ctx context.Context, wanted pod.Container) *pod.Waiting {
	if p.Docker == nil {
		return &pod.Waiting{Reason: "NoDockerEngine", Message: errNoEngine.Error()}
	}
	c, image := p.container(wanted.Name), wanted.Image
	if c.pullWanted.IsZero() {
		c.pullWanted = time.Now()
	}
	has, err := p.Docker.Has(ctx, image)
	if has && (wanted.ImagePullPolicy != pod.PullAlways || p.pulls.pulledSince(image, c.pullWanted)) {
		return nil
	}
	p.wakeIn(pollInterval)
	if err != nil {
		return &pod.Waiting{
			Reason: "ImageInspectError", Message: fmt.Sprintf("cannot ask the Docker engine for %s: %v", image, err),
		}
	}
	if wanted.ImagePullPolicy == pod.PullNever {
		return &pod.Waiting{
			Reason: "ImageNeverPullError", Message: "the Docker engine lacks " + image + ", and imagePullPolicy is Never",
		}
	}
	if err := p.pull(ctx, image); err != nil {
		return &pod.Waiting{Reason: "ImagePullBackOff", Message: fmt.Sprintf("cannot pull %s: %v", image, err)}
	}
	if has {
		return c.starting() // A crash loop must stay visible.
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
		all.pulled = map[string]time.Time{}
	}
	if all.busy[image] {
		return all.failures[image]
	}
	all.busy[image] = true
	s.background.Go(func() {
		pullCtx, cancel := context.WithTimeout(ctx, pullTimeout)
		defer cancel()
		began := time.Now()
		err := s.Docker.Pull(pullCtx, image)
		all.mu.Lock()
		all.failures[image] = err
		if err == nil {
			delete(all.failures, image)
			all.pulled[image] = began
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
