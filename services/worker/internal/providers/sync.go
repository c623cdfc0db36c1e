package providers

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/limits"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// syncScope is what the parents of one call have in common.
type syncScope struct{ address, definition string }

type parent struct {
	*workerv1.Composite
	result chan *providerv1.SyncResult
}

// Sync asks for the children and the status of one composite resource, in a call that it shares with others.
func (p *Pool) Sync(c *workerv1.Composite) *providerv1.SyncResult {
	definition, err := proto.Marshal(c.GetDefinition())
	if c.GetProblem() != "" {
		err = errors.New(c.GetProblem())
	}
	if err != nil {
		return failedSync(err)
	}
	item := &parent{c, make(chan *providerv1.SyncResult, 1)}
	p.syncs.Add(syncScope{c.GetAddress(), string(definition)}, item, proto.Size(c.GetParent()))
	return <-item.result
}

func failedSync(err error) *providerv1.SyncResult {
	return &providerv1.SyncResult{
		Result: &providerv1.SyncResult_Error{
			Error: &providerv1.Error{Class: providerv1.ErrorClass_ERROR_CLASS_RETRY, Message: err.Error()},
		},
	}
}

func (p *Pool) sendSyncs(ctx context.Context, address string, items []*parent) {
	ctx, cancel := context.WithTimeout(ctx, ReadTimeout)
	defer cancel()
	request := &providerv1.SyncRequest{Definition: items[0].GetDefinition()}
	for _, item := range items {
		request.Parents = append(request.Parents, item.GetParent())
	}
	fail := func(i int, err error) { items[i].result <- failedSync(callError{address, err}) }
	var stream providerv1.ProviderService_SyncClient
	client, err := p.client(address)
	if err == nil {
		stream, err = client.Sync(ctx, request)
	}
	if err != nil {
		for i := range items {
			fail(i, err)
		}
		return
	}
	receive(stream, (*providerv1.SyncResponse).GetResults, len(items), func(i int, result *providerv1.SyncResult) {
		if proto.Size(result) > limits.RequestBytes {
			fail(i, errors.New("its answer is past the limit of 32 MiB"))
			return
		}
		items[i].result <- result
	}, fail)
}
