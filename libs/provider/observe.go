package provider

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/ignore"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// observeItem holds the state of one resource while it is observed.
type observeItem[Spec any] struct {
	*item
	// traced is the call's context with the item's span.
	traced   context.Context
	index    int
	resource Resource[Spec]
	results  chan<- *providerv1.ObserveResult
}

func (o *observeItem[Spec]) answer(observation *providerv1.Observation, err error) {
	result := &providerv1.ObserveResult{
		Index: int32(o.index), Result: &providerv1.ObserveResult_Observation{Observation: observation},
	}
	if err != nil {
		result.Result = &providerv1.ObserveResult_Error{Error: o.fail(o.traced, err)}
	}
	o.span.End()
	o.results <- result
}

// observe sends one result for each resource, and returns when all are sent.
func (k *compiledKind[C, Spec, Observed]) observe(
	ctx context.Context, c *call, resources []*providerv1.Resource, results chan<- *providerv1.ObserveResult,
) {
	var alone sync.WaitGroup
	defer alone.Wait()
	var batch []*observeItem[Spec]
	for i, wire := range resources {
		o := &observeItem[Spec]{index: i, results: results}
		o.traced, o.item = c.begin(ctx, wire)
		err := recovering(func() error { return decodeResource(o.item, k.spec, &k.Traits, &o.resource) })
		switch {
		case err != nil:
			o.answer(nil, err)
		case k.ObserveBatch != nil && k.findable(&o.resource):
			batch = append(batch, o)
		default:
			alone.Go(func() { k.observeOne(o) })
		}
	}
	if len(batch) > 0 {
		k.observeBatch(ctx, c, batch)
	}
}

// findable reports whether there is an id, an idempotency key or a name in the spec to look for.
func (k *compiledKind[C, Spec, Observed]) findable(r *Resource[Spec]) bool {
	return r.ExternalName != "" || k.Traits.FoundBy == FoundByKey && r.IdempotencyKey != "" || k.Traits.CreateMayOverwrite
}

func (k *compiledKind[C, Spec, Observed]) observeOne(o *observeItem[Spec]) {
	var observation *providerv1.Observation
	err := o.clients.read(o.traced, o.scope.GetConfig(), func(conn *connection) (err error) {
		var seen Observation[Observed]
		if k.findable(&o.resource) {
			if seen, err = k.Observe(o.traced, clientOf[C](conn), &o.resource); err != nil {
				return err
			}
		}
		if observation, err = k.report(conn, o, &seen); err == nil {
			k.markLosses(clientOf[C](conn), o, observation)
		}
		return err
	})
	o.answer(observation, err)
}

func (k *compiledKind[C, Spec, Observed]) observeBatch(ctx context.Context, c *call, batch []*observeItem[Spec]) {
	resources := make([]*Resource[Spec], len(batch))
	for i, o := range batch {
		resources[i] = &o.resource
	}
	err := c.clients.read(ctx, c.scope.GetConfig(), func(conn *connection) error {
		lookup, err := k.ObserveBatch(ctx, clientOf[C](conn), resources)
		if err != nil {
			return err
		}
		var later []func() error
		for _, o := range batch {
			var observation *providerv1.Observation
			err := recovering(func() error {
				seen, err := lookup(&o.resource)
				if err == nil {
					observation, err = k.report(conn, o, &seen)
				}
				return err
			})
			if err != nil || k.Loss == nil || len(observation.GetDifferences()) == 0 {
				o.answer(observation, err)
				continue
			}
			// Loss may wait on the target, which must not delay the resources that match.
			later = append(later, func() error {
				k.markLosses(clientOf[C](conn), o, observation)
				o.answer(observation, nil)
				return nil
			})
		}
		var asking errgroup.Group
		asking.SetLimit(parallelLosses)
		for _, ask := range later {
			asking.Go(ask)
		}
		return asking.Wait()
	})
	if err == nil {
		return
	}
	// Every resource gets this error, and it may contain the secrets of any of them.
	var secrets []string
	for _, o := range batch {
		secrets = append(secrets, o.secrets...)
	}
	shared := (&item{call: c, secrets: secrets}).maskedError(err)
	for _, o := range batch {
		o.answer(nil, shared)
	}
}

// report compares an observation with the spec, and converts the result to the protocol's message.
func (k *compiledKind[C, Spec, Observed]) report(
	conn *connection, o *observeItem[Spec], seen *Observation[Observed],
) (*providerv1.Observation, error) {
	observation := &providerv1.Observation{
		Target:       conn.target,
		Exists:       seen.Exists,
		Identity:     validText(seen.Identity),
		Parts:        validParts(seen.Parts),
		Message:      o.masked(seen.Message),
		PrivateState: seen.PrivateState,
		Refusal:      o.masked(seen.Refusal),
		NameIsFree:   seen.NameIsFree,
		MayRecreate:  seen.MayRecreate && !seen.Exists,
	}
	if !seen.Exists {
		return observation, nil
	}
	atProvider, err := k.observed.Encode(&seen.AtProvider)
	if err != nil {
		return nil, fmt.Errorf("encode status.atProvider: %w", err)
	}
	observation.ExternalName = validText(seen.ExternalName)
	observation.Stamp = validText(seen.Stamp)
	observation.Incarnation = validText(seen.Incarnation)
	observation.Availability = providerv1.Availability_AVAILABILITY_AVAILABLE + providerv1.Availability(seen.Availability)
	observation.AtProvider = validText(jsondoc.Encode(atProvider))
	observation.ConnectionDetails = seen.ConnectionDetails
	observation.Unverified = validParts(seen.Unverified)
	if values := k.spec.LateInit(o.document, atProvider, o.resource.removed); values != nil {
		observation.LateInit = validText(jsondoc.Encode(values))
	}

	if err := k.keepIgnored(o, atProvider); err != nil {
		return nil, err
	}
	var differences []Difference
	for _, d := range k.spec.Diff(o.document, atProvider, o.resource.removed) {
		differences = append(differences, Difference{
			Path: d.Path, Desired: d.Desired, Observed: d.Observed, RequiresReplace: d.RequiresReplace,
		})
	}
	if k.Diff != nil {
		differences = k.Diff(clientOf[C](conn), &o.resource, seen.AtProvider, differences)
	}
	for _, d := range differences {
		observation.Differences = append(observation.Differences, &providerv1.Difference{
			Path: validText(d.Path), Desired: validText(d.Desired), Observed: validText(d.Observed),
			RequiresReplace: d.RequiresReplace, Destructive: d.Destructive, Loss: o.masked(d.Loss),
			LossId: validText(d.LossID),
		})
	}
	observation.NotReset = k.notReset(o, atProvider, differences)
	return observation, nil
}

// keepIgnored copies the observed values of ignored fields inside list elements into the spec, because lists are
// compared as a whole.
func (k *compiledKind[C, Spec, Observed]) keepIgnored(o *observeItem[Spec], atProvider map[string]any) error {
	paths := ignore.Paths(o.wire.GetIgnored()).InLists()
	if len(paths) == 0 {
		return nil
	}
	o.document, _ = paths.Keep("", o.document, atProvider).(map[string]any)
	o.resource.Spec = *new(Spec)
	if err := k.spec.Decode(o.document, &o.resource.Spec); err != nil {
		return fmt.Errorf("put the observed values of spec.ignoreFields into the spec: %w", err)
	}
	return nil
}

// notReset returns the removed fields that still have values, and that nothing is going to reset.
func (k *compiledKind[C, Spec, Observed]) notReset(
	o *observeItem[Spec], atProvider map[string]any, differences []Difference,
) (kept []*providerv1.Difference) {
	if len(o.resource.removed) == 0 {
		return nil
	}
	var pending, handled fieldpath.Set
	for _, d := range differences {
		pending.Add(d.Path)
	}
	for i, path := range o.resource.removed {
		if o.resource.handled[i].Load() {
			handled.Add(path)
		}
		if pending.Overlaps(path) || handled.Covers(path) {
			continue
		}
		if value := k.spec.Kept(o.document, atProvider, path); value != "" {
			kept = append(kept, &providerv1.Difference{Path: validText(path), Observed: validText(value)})
		}
	}
	return kept
}

// validParts sorts, so that an unchanged external resource gives an unchanged observation.
func validParts(parts []string) []string {
	var valid []string
	for _, part := range parts {
		valid = append(valid, validText(part))
	}
	slices.Sort(valid)
	return slices.Compact(valid)
}
