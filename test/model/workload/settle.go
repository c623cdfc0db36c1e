package workload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/internal/testkit/wait"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/test/model/oracle"
)

const awaitingApproval = "AwaitingApproval"

// view is what Setpoint reports about the namespace at one time.
type view struct {
	resources []*apiv1.Resource
	snapshot  oracle.Snapshot
	// versions has the version of each resource, by UID.
	versions map[string]string
	writes   int
}

func (v view) equal(other view) bool {
	return v.writes == other.writes && maps.Equal(v.versions, other.versions) && maps.Equal(v.snapshot, other.snapshot)
}

// look reads the namespace, and also brings the oracle up to date with the journal.
func (r *Run) look(ctx context.Context) (view, error) {
	v := view{snapshot: oracle.Snapshot{}, versions: map[string]string{}}
	request := &apiv1.ListRequest{
		Selector: &apiv1.Selector{Namespace: r.namespace, Fields: "metadata.namespace=" + r.namespace},
	}
	page, err := call(ctx, r, r.Client.List, request)
	if err != nil {
		return v, err
	}
	for _, resource := range page.GetResources() {
		if meta := resource.GetMetadata(); meta.GetNamespace() == r.namespace && resource.GetKind() != "ProviderConfig" {
			v.resources = append(v.resources, resource)
			v.versions[meta.GetUid()] = meta.GetResourceVersion()
			v.snapshot[oracle.ID(meta.GetName())] = oracle.Status{
				UID: meta.GetUid(), Reason: client.ConditionOf(resource, "Synced").Reason,
				Deleting:    meta.GetDeletionTimestamp() != nil,
				Unconfirmed: strings.HasPrefix(client.ConditionOf(resource, "Ready").Message, "its latest spec has not reached"),
			}
		}
	}
	steps, err := r.heldSteps(ctx)
	for _, step := range steps {
		id := oracle.ID(step.GetResource().GetName())
		status := v.snapshot[id]
		status.Held = effectOf(step)
		v.snapshot[id] = status
	}
	err = errors.Join(err, r.readJournal())
	v.writes = r.writes
	return v, err
}

// passOver requests a pass over each resource that is not paused, and then reads the namespace again.
func (r *Run) passOver(ctx context.Context, v view) (view, error) {
	passes, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	var group errgroup.Group
	for _, resource := range v.resources {
		name := resource.GetMetadata().GetName()
		if slices.ContainsFunc(r.documents, func(d *document) bool { return d.paused && d.covers(name) }) {
			continue
		}
		group.Go(func() error {
			_, err := call(passes, r, r.Client.Reconcile, &apiv1.ReconcileRequest{Ref: refTo(resource)})
			if err != nil && !errors.Is(err, client.ErrNotFound) {
				return fmt.Errorf("%w: %s was not reconciled on request: %w", oracle.ErrNotDone, name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return v, err
	}
	return r.look(ctx)
}

// drain gives passes until they change nothing. Pauses and freezes stay.
func (r *Run) drain(ctx context.Context) error {
	r.Log("wait")
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	v, err := r.look(ctx)
	for err == nil {
		before := v
		if v, err = r.passOver(ctx, before); err == nil && v.equal(before) {
			break
		}
	}
	return err
}

// Settle lifts pauses and freezes, and waits for a quiet point. Setpoint must get there by itself. Passes are
// requested only to confirm it.
func (r *Run) Settle(ctx context.Context) error {
	if err := errors.Join(r.resume(ctx), r.unfreeze(ctx)); err != nil {
		return err
	}
	var v view
	err := wait.Poll(ctx, r.Timeout, func() (err error) {
		if v, err = r.look(ctx); err != nil {
			return wait.Stop(err)
		}
		if unmet := r.oracle.Check(v.snapshot); unmet != nil {
			return unmet
		}
		after, err := r.passOver(ctx, v)
		if err != nil {
			return wait.Stop(err)
		}
		if !after.equal(v) {
			return fmt.Errorf("%w: further passes keep making changes", oracle.ErrNotDone)
		}
		return nil
	})
	if err != nil {
		r.logUnsynced(v)
		return err
	}
	r.quiet(v.snapshot)
	return nil
}

func (r *Run) quiet(snapshot oracle.Snapshot) {
	r.oracle.Quiet(snapshot, time.Now())
	r.last = snapshot
	r.documents = slices.DeleteFunc(r.documents, func(d *document) bool { return d.deleted && snapshot[d.id()].UID == "" })
	var held []string
	for _, id := range slices.Sorted(maps.Keys(snapshot)) {
		if effect := snapshot[id].Held; effect != "" {
			held = append(held, fmt.Sprint(effect, " ", id))
		}
	}
	r.Log("quiet, with these held: %q", held)
}

func (r *Run) logUnsynced(v view) {
	for _, resource := range v.resources {
		if synced := client.ConditionOf(resource, "Synced"); synced.Status != "True" {
			r.Log("%s is %s: %s", resource.GetMetadata().GetName(), synced.Reason, synced.Message)
		}
	}
}
