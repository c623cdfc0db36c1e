package providers

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

type mutationScope struct {
	Scope
	verb    workerv1.Verb
	timeout time.Duration
}

type mutation struct {
	*providerv1.Mutation
	operation *providerv1.Operation
	err       error
	done      chan struct{}
}

func (m *mutation) finish(operation *providerv1.Operation, err error) {
	m.operation = operation
	m.err = err
	close(m.done)
}

// Mutate sends one write, in a call that it shares with other passes. An error means that the answer was lost. The
// provider may still know the outcome if it is asked.
func (p *Pool) Mutate(
	scope Scope, verb workerv1.Verb, timeout time.Duration, write *providerv1.Mutation,
) (*providerv1.Operation, error) {
	m := &mutation{Mutation: write, done: make(chan struct{})}
	size := len(write.GetResource().GetForProvider()) + len(write.GetResource().GetAtProvider())
	p.mutations.Add(mutationScope{scope, verb, timeout}, m, size)
	<-m.done
	return m.operation, m.err
}

func (p *Pool) sendMutations(ctx context.Context, scope mutationScope, items []*mutation) {
	ctx, cancel := context.WithTimeout(ctx, scope.timeout)
	defer cancel()
	writes := make([]*providerv1.Mutation, len(items))
	for i, m := range items {
		writes[i] = m.Mutation
	}
	c := mutationCall{address: scope.address, items: items}
	client, err := p.client(scope.address)
	switch {
	case err != nil:
		c.refuseAll(err)
	case scope.verb == workerv1.Verb_VERB_CREATE:
		stream, err := client.Create(ctx, &providerv1.CreateRequest{Scope: scope.proto(), Mutations: writes})
		collect(c, stream, err, (*providerv1.CreateResponse).GetResults)
	case scope.verb == workerv1.Verb_VERB_UPDATE:
		stream, err := client.Update(ctx, &providerv1.UpdateRequest{Scope: scope.proto(), Mutations: writes})
		collect(c, stream, err, (*providerv1.UpdateResponse).GetResults)
	default:
		stream, err := client.Delete(ctx, &providerv1.DeleteRequest{Scope: scope.proto(), Mutations: writes})
		collect(c, stream, err, (*providerv1.DeleteResponse).GetResults)
	}
}

type mutationCall struct {
	address string
	items   []*mutation
}

func (c mutationCall) refuse(i int, err error) {
	c.items[i].finish(&providerv1.Operation{State: &providerv1.Operation_Error{Error: &providerv1.Error{
		Class: providerv1.ErrorClass_ERROR_CLASS_RETRY, Message: callError{c.address, err}.Error(),
	}}}, nil)
}

func (c mutationCall) refuseAll(err error) {
	for i := range c.items {
		c.refuse(i, err)
	}
}

func collect[Response any](
	c mutationCall, stream grpc.ServerStreamingClient[Response], err error,
	results func(*Response) []*providerv1.MutationResult,
) {
	// gRPC returns an error here only if the request was never sent. Later failures come from Recv.
	if err != nil {
		c.refuseAll(err)
		return
	}
	fail := func(i int, err error) {
		if rejected(err) {
			c.refuse(i, err)
		} else {
			c.items[i].finish(nil, callError{c.address, err})
		}
	}
	receive(stream, results, len(c.items), func(i int, result *providerv1.MutationResult) {
		if result.GetOperation().GetState() == nil {
			fail(i, errors.New("its answer is empty"))
			return
		}
		c.items[i].finish(result.GetOperation(), nil)
	}, fail)
}
