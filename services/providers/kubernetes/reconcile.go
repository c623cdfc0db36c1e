package kubernetes

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/libs/provider"
)

// parallelReads limits the concurrent requests of one batch. Each object is read by name, which needs no right to list.
const parallelReads = 16

type observed interface{ entryDifferences() []provider.Difference }

// objectKind has the four verbs, which are the same for both kinds.
type objectKind[Spec any, Status observed] struct {
	declare func(r *provider.Resource[Spec]) declaration
	status  func(common objectStatus, found *object) Status
}

func (k objectKind[Spec, Status]) kind(name, description string) provider.Kind[*cluster, Spec, Status] {
	return provider.Kind[*cluster, Spec, Status]{
		APIVersion: apiVersion, Name: name, Description: description,
		Traits: provider.Traits{
			FoundBy: provider.FoundByName, StampsAtomically: true, MaxExternalNameBytes: maxNameBytes,
			// Others may have added values that exist nowhere else.
			HoldsData: true,
		},

		ObserveBatch: k.observeBatch, Create: k.create, Update: k.update, Delete: k.delete,
		Diff: func(_ *cluster, _ *provider.Resource[Spec], s Status, found []provider.Difference) []provider.Difference {
			return append(found, s.entryDifferences()...)
		},
	}
}

func (k objectKind[Spec, Status]) observeBatch(
	ctx context.Context, c *cluster, batch []*provider.Resource[Spec],
) (func(*provider.Resource[Spec]) (provider.Observation[Status], error), error) {
	type result struct {
		seen provider.Observation[Status]
		err  error
	}
	// This also fails a batch at once if the cluster cannot be reached.
	if err := c.checkTarget(ctx); err != nil {
		return nil, err
	}
	results := make(map[*provider.Resource[Spec]]*result, len(batch))
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for _, r := range batch {
		into := &result{}
		results[r] = into
		reads.Go(func() error {
			into.seen, into.err = k.observe(ctx, c, r)
			return nil
		})
	}
	return func(r *provider.Resource[Spec]) (provider.Observation[Status], error) {
		return results[r].seen, results[r].err
	}, reads.Wait()
}

func (k objectKind[Spec, Status]) observe(
	ctx context.Context, c *cluster, r *provider.Resource[Spec],
) (provider.Observation[Status], error) {
	d := k.declare(r)
	// A drift check has no claim either. If it finds a difference, a pass follows and compares the values.
	d.unapplied = r.Claim == ""
	seen := provider.Observation[Status]{Identity: d.address.String(), Refusal: d.refusal()}
	found, err := c.get(ctx, d.address)
	if found == nil {
		seen.MayRecreate = !parsePrivateState(r.PrivateState).HasOthersData
		return seen, err
	}
	compared := compare(d, r, r.PrivateState, found)
	seen.Exists = true
	seen.Stamp = found.Metadata.Annotations[stampAnnotation]
	seen.Incarnation = found.Metadata.UID
	seen.PrivateState = compared.privateState()
	seen.AtProvider = k.status(objectStatus{
		Name: d.address.name, Namespace: d.address.namespace,
		Labels: found.Metadata.Labels, Annotations: compared.shownAnnotations(), differences: compared.differences(),
	}, found)
	if found.Metadata.DeletionTimestamp != "" {
		seen.Availability = provider.Deleting
		seen.Message = "the cluster is waiting for the object's finalizers"
	}
	return seen, nil
}

func (k objectKind[Spec, Status]) create(
	ctx context.Context, c *cluster, m *provider.Mutation[Spec],
) (provider.Done, error) {
	d := k.declare(&m.Resource)
	// The other writes name the object's UID, which no other cluster has.
	if err := c.checkTarget(ctx); err != nil {
		return provider.Done{}, err
	}
	content := body{Type: d.secretType}
	content.Metadata.Name = d.address.name
	for at, want := range d.entries() {
		content.set(at, &want.value)
	}
	content.set(entry{annotations, stampAnnotation}, &m.UID)
	created, err := c.send(ctx, http.MethodPost, d.address, content)
	if err != nil {
		return provider.Done{}, err
	}
	return provider.Done{Incarnation: created.Metadata.UID, PrivateState: compare(d, m, nil, created).privateState()}, nil
}

func (k objectKind[Spec, Status]) update(
	ctx context.Context, c *cluster, m *provider.Mutation[Spec],
) (provider.Done, error) {
	d := k.declare(&m.Resource)
	found, err := c.get(ctx, d.address)
	if err == nil && (found == nil || found.Metadata.UID != m.Incarnation) {
		err = fmt.Errorf("%s has been deleted or replaced since it was observed; nothing was changed", d.address)
	}
	if err != nil {
		return provider.Done{}, provider.Retry(err)
	}
	before := compare(d, m, m.PrivateState, found)
	changes := slices.DeleteFunc(before.changes(), func(ch change) bool { return !m.Changed(ch.field, ch.Key) })
	if len(changes) == 0 {
		return provider.Done{PrivateState: before.privateState()}, nil
	}
	// With these two, the cluster refuses the patch if the object is no longer the one that was just compared.
	var patch body
	patch.Metadata.UID = found.Metadata.UID
	patch.Metadata.ResourceVersion = found.Metadata.ResourceVersion
	for _, ch := range changes {
		if now := before.describe(ch); now.Destructive && !hasConsent(m.Differences, now) {
			return provider.Done{}, provider.Retry(
				fmt.Errorf("the update would now lose %s, which needs consent; nothing was changed", now.Loss))
		}
		patch.set(ch.entry, ch.value)
	}
	patched, err := c.send(ctx, http.MethodPatch, d.address, patch)
	if err != nil {
		return provider.Done{}, err
	}
	return provider.Done{PrivateState: before.after(changes, patched).privateState()}, nil
}

// hasConsent reports whether a loss is among those that were observed, and so were checked before the update was sent.
func hasConsent(observed []provider.Difference, loss provider.Difference) bool {
	return slices.ContainsFunc(observed, func(d provider.Difference) bool {
		return d.Destructive && d.Path == loss.Path && d.LossID == loss.LossID
	})
}

func (k objectKind[Spec, Status]) delete(ctx context.Context, c *cluster, m *provider.Mutation[Spec]) error {
	options := map[string]any{"preconditions": map[string]string{"uid": m.Incarnation}}
	_, err := c.send(ctx, http.MethodDelete, k.declare(&m.Resource).address, options)
	if notFound(err) {
		return c.checkTarget(ctx)
	}
	return err
}
