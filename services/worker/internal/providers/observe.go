package providers

import (
	"context"
	"errors"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// Result is either an observation or the error that prevented it.
type Result struct {
	Observation *providerv1.Observation
	Error       *providerv1.Error
}

type observation struct {
	resource *providerv1.Resource
	result   chan Result
}

// Observe observes one external resource, in a call that it shares with other passes.
func (p *Pool) Observe(scope Scope, resource *providerv1.Resource) Result {
	o := &observation{resource: resource, result: make(chan Result, 1)}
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
	p.ObserveAll(ctx, scope, resources, func(i int, s Result) { items[i].result <- s })
}

// ObserveAll observes many external resources in a call of their own. It calls deliver once for each, as its result
// arrives.
func (p *Pool) ObserveAll(
	ctx context.Context, scope Scope, resources []*providerv1.Resource, deliver func(int, Result),
) {
	fail := func(i int, err error) {
		deliver(i, Result{Error: &providerv1.Error{
			Class: providerv1.ErrorClass_ERROR_CLASS_RETRY, Message: callError{scope.address, err}.Error(),
		}})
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
	results := (*providerv1.ObserveResponse).GetResults
	receive(stream, results, len(resources), func(i int, result *providerv1.ObserveResult) {
		if err := malformed(result.GetObservation()); err != nil && result.GetError() == nil {
			fail(i, err)
			return
		}
		deliver(i, Result{Observation: result.GetObservation(), Error: result.GetError()})
	}, fail)
}

// malformed returns an error for an invalid observation, so that it is not taken to mean that the external resource
// is absent or belongs to someone else. Either would let a resource be removed without deleting its external
// resource.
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
