package providers

import (
	"context"
	"errors"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// Sighting is an observation, or else why there is none.
type Sighting struct {
	Observation *providerv1.Observation
	Error       *providerv1.Error
}

type observation struct {
	resource *providerv1.Resource
	result   chan Sighting
}

// Observe looks at one thing, in a call that it shares with other passes.
func (p *Pool) Observe(scope Scope, resource *providerv1.Resource) Sighting {
	o := &observation{resource: resource, result: make(chan Sighting, 1)}
	p.observations.Add(scope, o, len(resource.GetForProvider())+len(resource.GetAtProvider()))
	return <-o.result
}

func (p *Pool) sendObservations(ctx context.Context, scope Scope, items []*observation) {
	resources := make([]*providerv1.Resource, len(items))
	for i, o := range items {
		resources[i] = o.resource
	}
	ctx, cancel := context.WithTimeout(ctx, ReadTimeout)
	defer cancel()
	p.ObserveAll(ctx, scope, resources, func(i int, s Sighting) { items[i].result <- s })
}

// ObserveAll looks at many things in a call of their own, and calls deliver once
// for each, as its result arrives.
func (p *Pool) ObserveAll(ctx context.Context, scope Scope, resources []*providerv1.Resource, deliver func(int, Sighting)) {
	fail := func(i int, err error) {
		deliver(i, Sighting{Error: &providerv1.Error{Class: providerv1.ErrorClass_ERROR_CLASS_RETRY, Message: callError{scope.address, err}.Error()}})
	}
	var stream providerv1.ProviderService_ObserveClient
	client, err := p.client(scope.address)
	if err == nil {
		stream, err = client.Observe(ctx, &providerv1.ObserveRequest{Scope: scope.proto(), Resources: resources})
	}
	if err != nil {
		for i := range resources {
			fail(i, err)
		}
		return
	}
	receive(stream, (*providerv1.ObserveResponse).GetResults, len(resources), func(i int, result *providerv1.ObserveResult) {
		if err := malformed(result.GetObservation()); err != nil && result.GetError() == nil {
			fail(i, err)
			return
		}
		deliver(i, Sighting{Observation: result.GetObservation(), Error: result.GetError()})
	}, fail)
}

// malformed keeps a broken answer from passing for "it is not there" or "it is a stranger's".
// Either would let a deleted resource go without its thing.
func malformed(got *providerv1.Observation) error {
	switch {
	case got.GetTarget() == "":
		return errors.New("its observation names no target")
	case !jsondoc.ValidObject(got.GetAtProvider()):
		return errors.New("its observation's atProvider is not a JSON object")
	default:
		return nil
	}
}
