package cli

import (
	"context"
	"errors"
	"time"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/health"
	"github.com/setpoint/setpoint/internal/lifecycle"
	"github.com/setpoint/setpoint/internal/manifest"
	"github.com/setpoint/setpoint/internal/status"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const (
	// Instances are polled, since what their children do need not change the instances themselves.
	firstInstancePoll   = 50 * time.Millisecond
	longestInstancePoll = time.Second
	// An instance may never become Ready, for a reason that has nothing to do with the edit. The wait
	// therefore ends once nothing has been under way for this long.
	idleLimit = 3 * time.Second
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
	w := instanceWait{in: in, classes: map[string]apiv1.KindClass{}, waiting: map[string]int{}}
	for _, k := range response.GetKinds() {
		name := manifest.KindName(k.GetGroup(), k.GetKind())
		w.classes[name] = k.GetClass()
		if definitions[k.GetDefinition()] && k.GetClass() == apiv1.KindClass_KIND_CLASS_COMPOSITE {
			w.instances.selectors = append(w.instances.selectors, &apiv1.Selector{Kind: name})
		}
	}
	return w.run(ctx, timeout)
}

type instanceWait struct {
	in        *invocation
	instances query
	// classes has the class of each kind, by its full name.
	classes map[string]apiv1.KindClass
	// waiting has the index in progress of each instance that is not done, by its UID.
	waiting  map[string]int
	progress *output.Progress
}

func (w *instanceWait) run(ctx context.Context, timeout time.Duration) error {
	const verb = "instances updated"
	all, err := w.instances.fetchAll(ctx, w.in.client)
	if errors.Is(err, client.ErrPermissionDenied) {
		w.in.note("warning: this token cannot list the definition's instances, so they were not checked for held steps")
		return nil
	} else if err != nil {
		return err
	}
	for i, r := range all {
		w.waiting[r.GetMetadata().GetUid()] = i
	}
	w.progress = output.StartProgress(w.in.stderr, verb, displayNames(all))
	err = w.poll(ctx)
	left := w.progress.Stop()
	if err == nil && len(left) > 0 {
		w.in.note("warning: %d of %d instances have not taken up this edit, such as %s", len(left), len(all), output.Clean(left[0]))
	}
	return conclude(err, timeout, verb, len(all), left)
}

func (w *instanceWait) poll(ctx context.Context) error {
	active := time.Now()
	for pause := firstInstancePoll; ; pause = min(2*pause, longestInstancePoll) {
		before := len(w.waiting)
		underWay, err := w.look(ctx)
		if underWay || len(w.waiting) < before {
			active = time.Now()
		}
		if err != nil || len(w.waiting) == 0 || time.Since(active) > idleLimit {
			return err
		}
		if !lifecycle.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

// look drops the instances that are done or gone from waiting, and reports whether any other is being worked on.
func (w *instanceWait) look(ctx context.Context) (underWay bool, err error) {
	instances, err := w.instances.fetchAll(ctx, w.in.client)
	if err != nil {
		return false, err
	}
	unfinished := map[string]int{}
	for _, r := range instances {
		i, waiting := w.waiting[r.GetMetadata().GetUid()]
		if !waiting {
			continue
		}
		var found activity
		if err := w.inspect(ctx, r, &found); err != nil {
			return false, err
		}
		// An instance is Ready before the children that it has dropped are gone, and their deletes may yet be held.
		if !client.IsReady(r) || found.deleting {
			unfinished[r.GetMetadata().GetUid()] = i
			underWay = underWay || found.underWay
			w.progress.Waiting(i, output.Explain(r))
		}
	}
	for uid, i := range w.waiting {
		if _, waiting := unfinished[uid]; !waiting {
			w.progress.Done(i, w.in.stdout, "")
		}
	}
	w.waiting = unfinished
	return underWay, nil
}

// activity says whether a resource, or any that it owns, is being deleted, and whether one is being worked on.
type activity struct{ deleting, underWay bool }

// inspect adds to found what r and its descendants are doing. It returns an error if one is held for approval.
func (w *instanceWait) inspect(ctx context.Context, r *apiv1.Resource, found *activity) error {
	class, synced := w.classes[manifest.Ref(r).GetKind()], client.ConditionOf(r, status.Synced)
	managed := class == apiv1.KindClass_KIND_CLASS_MANAGED
	if !managed && class != apiv1.KindClass_KIND_CLASS_COMPOSITE {
		return nil // No other class of kind is ever held.
	}
	found.deleting = found.deleting || r.GetMetadata().GetDeletionTimestamp() != nil
	switch awaitsPass := synced.ObservedGeneration < r.GetMetadata().GetGeneration(); {
	case isPaused(r), synced.Reason == status.ReconcilePaused && !awaitsPass:
		return nil
	case awaitsPass:
		found.underWay = true
		return nil
	case client.AwaitsApproval(r):
		return awaitingApproval(r)
	case managed:
		converging := client.HealthOf(r) == health.Converging && synced.Reason != status.WaitingForDependency
		found.underWay = found.underWay || converging
		return nil
	}
	related, err := w.in.client.ListRelations(ctx, &apiv1.ListRelationsRequest{Ref: pinned(r), MaxUsers: 1})
	if err != nil && !errors.Is(err, client.ErrNotFound) { // What has gone meanwhile owns nothing.
		return err
	}
	for _, child := range related.GetOwned() {
		if err := w.inspect(ctx, child, found); err != nil {
			return err
		}
	}
	return nil
}
