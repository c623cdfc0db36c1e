package cli

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/health"
	"github.com/setpoint/setpoint/internal/lifecycle"
	"github.com/setpoint/setpoint/internal/manifest"
	"github.com/setpoint/setpoint/internal/status"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// An instance may never become Ready, for a reason that has nothing to do with the edit. The wait for
// instances therefore ends once this many checks in a row have found nothing under way.
const (
	idleChecks        = 3
	idleCheckInterval = time.Second
)

// awaitInstances waits until the instances of the KindDefinitions among applied have taken up the edit,
// and fails if it leaves one held for approval. Instances that do not get there for another reason are no error.
func awaitInstances(ctx context.Context, in *invocation, applied []*apiv1.Resource, timeout time.Duration) error {
	definitions := map[string]bool{}
	for _, r := range applied {
		if r.GetApiVersion() == "setpoint.dev/v1" && r.GetKind() == "KindDefinition" {
			definitions[r.GetMetadata().GetName()] = true
		}
	}
	if len(definitions) == 0 {
		return nil
	}
	response, err := in.client.ListKinds(ctx, &apiv1.ListKindsRequest{})
	if err != nil {
		return err
	}
	w := instanceWait{client: in.client, classes: map[string]apiv1.KindClass{}, unready: map[string]*apiv1.Resource{}}
	var q query
	for _, k := range response.GetKinds() {
		name := manifest.KindName(k.GetGroup(), k.GetKind())
		w.classes[name] = k.GetClass()
		if definitions[k.GetDefinition()] && k.GetClass() == apiv1.KindClass_KIND_CLASS_COMPOSITE {
			q.selectors = append(q.selectors, &apiv1.Selector{Kind: name})
		}
	}
	instances, err := q.fetchAll(ctx, in.client)
	if errors.Is(err, client.ErrPermissionDenied) {
		in.note("warning: this token cannot list the definition's instances, so they were not checked for held steps")
		return nil
	} else if err != nil {
		return err
	}
	return w.run(ctx, in, instances, timeout)
}

type instanceWait struct {
	client *client.Client
	// classes has the class of each kind, by its full name.
	classes map[string]apiv1.KindClass

	mu sync.Mutex
	// unready has the latest state of each instance whose edit is not live, by UID.
	unready map[string]*apiv1.Resource
	// changed says that an instance has changed since the last idle check.
	changed bool
}

func (w *instanceWait) run(ctx context.Context, in *invocation, instances []*apiv1.Resource, timeout time.Duration) error {
	errIdle := errors.New("nothing is under way")
	ctx, cancel := context.WithCancelCause(ctx)
	var checker sync.WaitGroup
	checker.Go(func() {
		if w.awaitIdle(ctx) {
			cancel(errIdle)
		}
	})
	err := await(ctx, in, instances, goal{verb: "instances updated", check: w.check}, timeout)
	cancel(nil)
	checker.Wait()
	if err != nil && (!errors.Is(err, context.Canceled) || !errors.Is(context.Cause(ctx), errIdle)) {
		return err
	}
	for _, r := range instances {
		if now := w.unready[r.GetMetadata().GetUid()]; now != nil {
			in.note("warning: %d of %d instances are not Ready with this edit, such as %s in %s: %s", len(w.unready),
				len(instances), manifest.ShortName(now), now.GetMetadata().GetNamespace(), output.Clean(output.Explain(now)))
			break
		}
	}
	return nil
}

func (w *instanceWait) check(given, now *apiv1.Resource) (bool, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.changed = true
	if err := awaitingApproval(now); err != nil {
		return false, err
	}
	if now == nil || client.IsReady(now) {
		delete(w.unready, given.GetMetadata().GetUid())
		return true, nil
	}
	w.unready[given.GetMetadata().GetUid()] = now
	return isPaused(now), nil
}

// awaitIdle returns true once nothing is under way in any unready instance, and false if ctx ends first.
func (w *instanceWait) awaitIdle(ctx context.Context) bool {
	for idle := 0; idle < idleChecks; {
		if !lifecycle.Sleep(ctx, idleCheckInterval) {
			return false
		}
		w.mu.Lock()
		changed, unready := w.changed, slices.Collect(maps.Values(w.unready))
		w.changed = false
		w.mu.Unlock()
		if changed || len(unready) == 0 || w.anyUnderWay(ctx, unready) {
			idle = 0
		} else {
			idle++
		}
	}
	return true
}

// anyUnderWay reports whether one of resources, or one that they own, is still being worked on.
func (w *instanceWait) anyUnderWay(ctx context.Context, resources []*apiv1.Resource) bool {
	return slices.ContainsFunc(resources, func(r *apiv1.Resource) bool {
		synced := client.ConditionOf(r, status.Synced)
		if isPaused(r) || synced.Reason == status.ReconcilePaused && synced.ObservedGeneration >= r.GetMetadata().GetGeneration() {
			return false
		}
		awaitsPass := synced.ObservedGeneration < r.GetMetadata().GetGeneration()
		switch w.classes[manifest.Ref(r).GetKind()] {
		case apiv1.KindClass_KIND_CLASS_MANAGED:
			converging := client.HealthOf(r) == health.Converging && synced.Reason != status.WaitingForDependency
			return awaitsPass || converging
		case apiv1.KindClass_KIND_CLASS_COMPOSITE:
			if awaitsPass {
				return true
			}
			related, err := w.client.ListRelations(ctx, &apiv1.ListRelationsRequest{Ref: pinned(r), MaxUsers: 1})
			return err != nil || w.anyUnderWay(ctx, related.GetOwned())
		default:
			return false // No other class of kind is ever held.
		}
	})
}
