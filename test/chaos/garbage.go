package main

import (
	"context"
	"math/rand/v2"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// garbageProvider does nothing and returns malformed responses. It never reports, for the right target, that an
// external resource is absent: that would be a well-formed lie, which no worker can detect.
type garbageProvider struct {
	providerv1.UnimplementedProviderServiceServer
}

func anyOf[T any](choices ...T) T { return choices[rand.N(len(choices))] }

func anyError() error {
	return anyOf(nil, nil, status.Error(codes.NotFound, "not found"),
		status.Error(codes.DataLoss, "\x00"), status.Error(codes.AlreadyExists, ""))
}

// anyIndex returns the right index, that of another item, or one that is out of range.
func anyIndex(i int) int32 { return anyOf(int32(i), int32(i), 0, -1, 1<<30) }

func anyOperation() *providerv1.Operation {
	return anyOf(nil, &providerv1.Operation{},
		&providerv1.Operation{
			State: &providerv1.Operation_Running{Running: &providerv1.Running{PollAfter: &durationpb.Duration{Seconds: -5}}},
		},
		&providerv1.Operation{State: &providerv1.Operation_Error{Error: &providerv1.Error{Class: 99, Message: "\x00"}}})
}

func anyResults(count int) (results []*providerv1.MutationResult) {
	for i := range count {
		// A create that is done and has no id, or a write that never happened.
		done := &providerv1.Operation{State: &providerv1.Operation_Done{Done: &providerv1.Done{}}}
		results = append(results,
			&providerv1.MutationResult{Index: anyIndex(i), Operation: anyOf(done, anyOperation(), anyOperation())})
	}
	return results
}

func (garbageProvider) Describe(context.Context, *providerv1.DescribeRequest) (*providerv1.DescribeResponse, error) {
	return &providerv1.DescribeResponse{
		Kinds: []*providerv1.Kind{{ApiVersion: "sim.setpoint.dev/v1", Kind: "Widget", ForProviderSchema: "{"}},
	}, anyError()
}

func (garbageProvider) GetOperation(
	context.Context, *providerv1.GetOperationRequest,
) (*providerv1.GetOperationResponse, error) {
	return &providerv1.GetOperationResponse{Operation: anyOperation()}, anyError()
}

func (garbageProvider) Observe(
	request *providerv1.ObserveRequest, stream providerv1.ProviderService_ObserveServer,
) error {
	response := &providerv1.ObserveResponse{}
	for i, r := range request.GetResources() {
		result := &providerv1.ObserveResult{Index: anyIndex(i)}
		switch rand.N(4) {
		case 0:
			result.Result = &providerv1.ObserveResult_Observation{Observation: &providerv1.Observation{}}
		case 1:
			result.Result = &providerv1.ObserveResult_Error{Error: &providerv1.Error{}}
		case 2:
			result.Result = &providerv1.ObserveResult_Observation{Observation: &providerv1.Observation{
				Target: "sim", Exists: true, Stamp: anyOf(r.GetUid(), "a stranger's"), AtProvider: "[not JSON", Availability: 99,
			}}
		}
		response.Results = append(response.Results, result)
	}
	_ = stream.Send(response) // The worker may have hung up.
	return anyError()
}

func (garbageProvider) Create(request *providerv1.CreateRequest, stream providerv1.ProviderService_CreateServer) error {
	_ = stream.Send(&providerv1.CreateResponse{Results: anyResults(len(request.GetMutations()))})
	return anyError()
}

func (garbageProvider) Update(request *providerv1.UpdateRequest, stream providerv1.ProviderService_UpdateServer) error {
	_ = stream.Send(&providerv1.UpdateResponse{Results: anyResults(len(request.GetMutations()))})
	return anyError()
}

func (garbageProvider) Delete(request *providerv1.DeleteRequest, stream providerv1.ProviderService_DeleteServer) error {
	_ = stream.Send(&providerv1.DeleteResponse{Results: anyResults(len(request.GetMutations()))})
	return anyError()
}
