package providers

import (
	"context"
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// List returns the external resources of a kind that exist in a target.
func (p *Pool) List(ctx context.Context, scope Scope) ([]*providerv1.Found, error) {
	client, err := p.client(scope.address)
	if err != nil {
		return nil, err
	}
	stream, err := client.List(ctx, &providerv1.ListRequest{Scope: scope.proto()})
	var found []*providerv1.Found
	for err == nil {
		var response *providerv1.ListResponse
		response, err = stream.Recv()
		found = append(found, response.GetThings()...)
	}
	switch {
	case errors.Is(err, io.EOF):
		return found, nil
	case unimplemented(err):
		return nil, fmt.Errorf("its provider cannot list the kind %s: %s", scope.kind, status.Convert(err).Message())
	case status.Code(err) == codes.FailedPrecondition:
		return nil, errors.New(status.Convert(err).Message())
	default:
		return nil, callError{scope.address, err}
	}
}

// Convert has a provider translate the records of another tool, or resources into such records.
func (p *Pool) Convert(
	ctx context.Context, scope Scope, imports []string, exports []*providerv1.Resource,
) (*providerv1.ConvertResponse, error) {
	client, err := p.client(scope.address)
	if err != nil {
		return nil, err
	}
	request := &providerv1.ConvertRequest{Scope: scope.proto(), Imports: imports, Exports: exports}
	response, err := client.Convert(ctx, request)
	switch {
	case err == nil:
		return response, nil
	case unimplemented(err):
		return nil, fmt.Errorf("its provider cannot convert the kind %s", scope.kind)
	default:
		return nil, callError{scope.address, err}
	}
}

// Watch passes a target's hints to deliver until ctx or the stream ends, and returns the reason.
func (p *Pool) Watch(ctx context.Context, scope Scope, deliver func(*providerv1.WatchResponse)) error {
	client, err := p.client(scope.address)
	if err != nil {
		return err
	}
	stream, err := client.Watch(ctx, &providerv1.WatchRequest{Scope: scope.proto()})
	for err == nil {
		var response *providerv1.WatchResponse
		if response, err = stream.Recv(); err == nil {
			deliver(response)
		}
	}
	return callError{scope.address, err}
}
