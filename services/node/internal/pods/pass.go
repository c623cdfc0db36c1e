package pods

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// pass is one reconciliation of one Pod.
type pass struct {
	*Supervisor
	*localPod
	// resource is nil, and spec empty, for a Pod that is no longer this node's.
	resource *apiv1.Resource
	spec     pod.Spec
	reported pod.Status

	// permit is fetched once, by the first step that needs it.
	permit *permit
	// frozen describes the freeze that has blocked a step, if any.
	frozen string
}

func (s *Supervisor) newPass(uid string) (p *pass, err error) {
	p = &pass{Supervisor: s, localPod: s.findLocalPod(uid)}
	if r := s.resource(uid); r != nil {
		spec, err := pod.ParseSpec(r.GetSpec())
		if err != nil || spec.NodeName != s.Node {
			return p, err
		}
		p.resource = r
		p.spec = spec
		p.reported = pod.ParseStatus(r.GetStatus())
		p.localPod, err = s.localPodFor(r)
		return p, err
	}
	return p, nil
}

func isPaused(r *apiv1.Resource) bool {
	return client.ConditionOf(r, status.Synced).Reason == status.ReconcilePaused
}

func isDeleting(r *apiv1.Resource) bool { return r.GetMetadata().GetDeletionTimestamp() != nil }

func (s *Supervisor) sync(ctx context.Context, uid string) error {
	p, err := s.newPass(uid)
	if err != nil || p.localPod == nil {
		return err
	}
	if isPaused(p.resource) {
		p.suspend()
		return nil
	}
	err = p.reconcileContainers(ctx)
	if p.resource == nil {
		if err != nil || p.active() || !p.mayStop(ctx) {
			return err
		}
		return p.forget(ctx)
	}
	if ctx.Err() == nil {
		p.publish(err)
	}
	return err
}

// suspend stops the probes of a paused Pod, since they may run commands, and drops its unsent status.
func (p *pass) suspend() {
	for _, c := range p.Containers {
		c.stopMonitor()
	}
	p.outbox.dropStatus()
}

// reconcileContainers stops the containers that should not run, and starts those that should.
func (p *pass) reconcileContainers(ctx context.Context) error {
	for name, c := range p.Containers {
		c.waiting = nil
		if err := p.observe(ctx, name); err != nil {
			return err
		}
	}
	p.recordFinalPhase()
	over := p.resource == nil || isDeleting(p.resource) || p.Phase != "" || p.reported.Finished()
	var problems []error
	// A renamed container may need the port of the one that it replaces, so it waits until that has stopped.
	removingOld := false
	for name, c := range p.Containers {
		at := p.positionOf(name)
		if c.Active && (over || p.outdated(name) || !c.StopAsked.IsZero()) {
			problems = append(problems, p.stop(ctx, name))
			removingOld = removingOld || at < 0
		} else if at < 0 && p.resource != nil {
			problems = append(problems, p.drop(ctx, name))
		}
	}
	for _, wanted := range p.spec.Containers {
		c := p.container(wanted.Name)
		if !over && !c.Active && !c.done(p.spec.RestartPolicy) && (!removingOld || c.Starts > 0) {
			problems = append(problems, p.start(ctx, wanted))
		}
		if c.Active && c.StopAsked.IsZero() && !over {
			p.watchReadiness(ctx, wanted)
			if left := c.nextStatusChangeIn(); left > 0 {
				p.wakeIn(left)
			}
		}
	}
	p.recordFinalPhase()
	if over = over || p.Phase != ""; !over {
		p.refreshFiles(ctx)
	}
	return errors.Join(append(problems, p.removeFiles(over), p.save())...)
}

// positionOf returns the position of a container in the spec, or -1.
func (p *pass) positionOf(name string) int {
	return slices.IndexFunc(p.spec.Containers, func(wanted pod.Container) bool { return wanted.Name == name })
}

// outdated reports whether an edit has changed or removed a container since it was last started.
func (p *pass) outdated(name string) bool {
	at := p.positionOf(name)
	return at < 0 || p.container(name).Digest != digest(p.spec, p.spec.Containers[at])
}

// recordFinalPhase sets the Pod's final phase once all its containers are done.
func (p *pass) recordFinalPhase() {
	if p.resource != nil && p.Phase == "" {
		p.Phase = p.outcome(p.spec)
		if p.Phase != "" {
			p.unsaved = true
			p.contents = nil
		}
	}
}

// drop forgets a container that an edit has removed.
func (p *pass) drop(ctx context.Context, name string) error {
	if err := p.release(ctx, name); err != nil {
		return err
	}
	if err := os.RemoveAll(p.containerDir(name)); err != nil {
		return err
	}
	delete(p.Containers, name)
	p.unsaved = true
	return nil
}

// forget removes everything that the node keeps for a Pod, except its claims.
func (p *pass) forget(ctx context.Context) error {
	for name := range p.Containers {
		if err := p.release(ctx, name); err != nil {
			return err
		}
	}
	if err := os.Remove(filepath.Join(p.dir, recordFile)); err != nil && !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("remove its record: %w", err)
	}
	p.mu.Lock()
	delete(p.pods, p.uid)
	p.mu.Unlock()
	for _, uid := range p.podsWithSameName(p.localPod) {
		p.work.Add(uid)
	}
	if err := os.RemoveAll(p.dir); err != nil {
		p.Log.WarnContext(ctx, "cannot remove a Pod's folder", "error", err)
	}
	return nil
}

func (p *pass) wakeIn(d time.Duration) { p.work.AddAfter(p.uid, d) }
