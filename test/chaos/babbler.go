package main

import (
	"context"
	"math/rand/v2"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// babbler is a provider that does nothing and answers nonsense. It never says that a
// thing is absent from the right target: no one could see through that.
type babbler struct {
	providerv1.UnimplementedProviderServiceServer
}

func anyOf[T any](choices ...T) T { return choices[rand.N(len(choices))] }

func anyEnd() error {
	return anyOf(nil, nil, status.Error(codes.NotFound, "no such thing"), status.Error(codes.DataLoss, "\x00"), status.Error(codes.AlreadyExists, ""))
}

// anyIndex is mostly right, and otherwise another item's or no one's.
func anyIndex(i int) int32 { return anyOf(int32(i), int32(i), 0, -1, 1<<30) }

func anyOperation() *providerv1.Operation {
	return anyOf(nil, &providerv1.Operation{},
		&providerv1.Operation{State: &providerv1.Operation_Running{Running: &providerv1.Running{PollAfter: &durationpb.Duration{Seconds: -5}}}},
		&providerv1.Operation{State: &providerv1.Operation_Error{Error: &providerv1.Error{Class: 99, Message: "\x00"}}})
}

func anyResults(count int) (results []*providerv1.MutationResult) {
	for i := range count {
		// A create that is done and has no id, or a write that never happened.
		done := &providerv1.Operation{State: &providerv1.Operation_Done{Done: &providerv1.Done{}}}
		results = append(results, &providerv1.MutationResult{Index: anyIndex(i), Operation: anyOf(done, anyOperation(), anyOperation())})
	}
	return results
}

func (babbler) Describe(context.Context, *providerv1.DescribeRequest) (*providerv1.DescribeResponse, error) {
	return &providerv1.DescribeResponse{Kinds: []*providerv1.Kind{{ApiVersion: "sim.setpoint.dev/v1", Kind: "Widget", ForProviderSchema: "{"}}}, anyEnd()
}

func (babbler) GetOperation(context.Context, *providerv1.GetOperationRequest) (*providerv1.GetOperationResponse, error) {
	return &providerv1.GetOperationResponse{Operation: anyOperation()}, anyEnd()
}

func (babbler) Observe(request *providerv1.ObserveRequest, stream providerv1.ProviderService_ObserveServer) error {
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
	return anyEnd()
}

func (babbler) Create(request *providerv1.CreateRequest, stream providerv1.ProviderService_CreateServer) error {
	_ = stream.Send(&providerv1.CreateResponse{Results: anyResults(len(request.GetMutations()))})
	return anyEnd()
}

func (babbler) Update(request *providerv1.UpdateRequest, stream providerv1.ProviderService_UpdateServer) error {
	_ = stream.Send(&providerv1.UpdateResponse{Results: anyResults(len(request.GetMutations()))})
	return anyEnd()
}

func (babbler) Delete(request *providerv1.DeleteRequest, stream providerv1.ProviderService_DeleteServer) error {
	_ = stream.Send(&providerv1.DeleteResponse{Results: anyResults(len(request.GetMutations()))})
	return anyEnd()
}
