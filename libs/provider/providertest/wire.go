package providertest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/setpoint/setpoint/internal/platform/loop"
	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

const (
	readTimeout = 30 * time.Second
	pause       = 100 * time.Millisecond
	// attempts is the number of times that a call is tried if it fails temporarily.
	attempts = 3
)

type verb string

const (
	create verb = "create"
	update verb = "update"
	remove verb = "delete"
)

func (r *run) scope(k *kind) *pb.Scope {
	return &pb.Scope{ApiVersion: k.apiVersion, Kind: k.name, Config: r.Config}
}

// callFailed returns the error for a call that failed as a whole.
func (r *run) callFailed(err error) error {
	r.secrets.scan("a gRPC error", err.Error())
	return fmt.Errorf("the call failed: %w", callError(err))
}

// receive returns the results of a call, ordered by index. It fails unless each of the count items got exactly one.
func receive[Response any, Item interface{ GetIndex() int32 }](
	r *run, stream grpc.ServerStreamingClient[Response], err error, count int, items func(*Response) []Item,
) ([]Item, error) {
	results := make([]Item, count)
	answered := make([]bool, count)
	var problem error
	for err == nil {
		var response *Response
		response, err = stream.Recv()
		for _, item := range items(response) {
			switch i := int(item.GetIndex()); {
			case i < 0 || i >= count:
				problem = fmt.Errorf("the call answered for item %d, and it had only %d", i, count)
			case answered[i]:
				problem = fmt.Errorf("the call answered twice for item %d", i)
			default:
				results[i], answered[i] = item, true
			}
		}
	}
	if !errors.Is(err, io.EOF) {
		return results, r.callFailed(err)
	}
	for i := range answered {
		if !answered[i] && problem == nil {
			problem = fmt.Errorf("the call ended without an answer for item %d", i)
		}
	}
	return results, problem
}

func (r *run) observeAll(ctx context.Context, k *kind, resources ...*pb.Resource) ([]*pb.ObserveResult, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	stream, err := r.client.Observe(ctx, &pb.ObserveRequest{Scope: r.scope(k), Resources: resources})
	results, err := receive(r, stream, err, len(resources), (*pb.ObserveResponse).GetResults)
	for _, result := range results {
		got := result.GetObservation()
		r.secrets.scan("the error of an observation", result.GetError().GetMessage())
		r.secrets.scan("atProvider", got.GetAtProvider())
		r.secrets.scan("an observation's message", got.GetMessage(), got.GetRefusal())
		r.secrets.scan("late_init", got.GetLateInit())
		r.secrets.scan("the names of the target and the external resource", got.GetTarget(),
			got.GetIdentity(), got.GetExternalName(), got.GetIncarnation())
		for _, d := range got.GetDifferences() {
			r.secrets.scan("a difference", d.GetPath(), d.GetDesired(), d.GetObserved(), d.GetLoss())
		}
	}
	return results, err
}

// observe observes one external resource.
func (r *run) observe(ctx context.Context, k *kind, resource *pb.Resource) (*pb.Observation, error) {
	for attempt := 1; ; attempt++ {
		results, err := r.observeAll(ctx, k, resource)
		if err != nil {
			return nil, fmt.Errorf("observe: %w", err)
		}
		got := results[0].GetObservation()
		failure := results[0].GetError()
		switch {
		case failure == nil && got.GetTarget() == "":
			return nil, errors.New("observe: the observation names no target")
		case failure == nil:
			return got, nil
		case !r.mayRetry(ctx, failure, attempt):
			return nil, fmt.Errorf("observe: %s", failure.GetMessage())
		}
	}
}

// mayRetry reports whether to try again after a failure, and first waits as long as the failure asks.
func (r *run) mayRetry(ctx context.Context, failure *pb.Error, attempt int) bool {
	wait := max(pause, failure.GetRetryAfter().AsDuration())
	return failure.GetClass() == pb.ErrorClass_ERROR_CLASS_RETRY && attempt < attempts &&
		wait <= r.Patience && loop.Sleep(ctx, wait)
}

// call sends mutations, and returns the first answer to each.
func (r *run) call(ctx context.Context, k *kind, v verb, mutations ...*pb.Mutation) ([]*pb.MutationResult, error) {
	ctx, cancel := context.WithTimeout(ctx, k.timeout())
	defer cancel()
	switch v {
	case create:
		stream, err := r.client.Create(ctx, &pb.CreateRequest{Scope: r.scope(k), Mutations: mutations})
		return receive(r, stream, err, len(mutations), (*pb.CreateResponse).GetResults)
	case update:
		stream, err := r.client.Update(ctx, &pb.UpdateRequest{Scope: r.scope(k), Mutations: mutations})
		return receive(r, stream, err, len(mutations), (*pb.UpdateResponse).GetResults)
	default:
		stream, err := r.client.Delete(ctx, &pb.DeleteRequest{Scope: r.scope(k), Mutations: mutations})
		return receive(r, stream, err, len(mutations), (*pb.DeleteResponse).GetResults)
	}
}

// mutateAll returns the result of each mutation, or nil where it is unknown. It continues after ctx ends, because
// the result may be the only way to find the external resource again.
func (r *run) mutateAll(ctx context.Context, k *kind, v verb, mutations ...*pb.Mutation) ([]*pb.Operation, error) {
	ctx = context.WithoutCancel(ctx)
	results, problem := r.call(ctx, k, v, mutations...)
	ends := make([]*pb.Operation, len(mutations))
	for i, result := range results {
		var err error
		ends[i], err = r.follow(ctx, k, mutations[i], result.GetOperation())
		if err == nil && result.GetOperation().GetState() == nil {
			err = errors.New("its answer is empty")
		}
		if problem == nil {
			problem = err
		}
	}
	if problem != nil {
		return ends, fmt.Errorf("%s: %w", v, problem)
	}
	return ends, nil
}

// follow polls a mutation that is running or unanswered, until it has ended.
func (r *run) follow(ctx context.Context, k *kind, m *pb.Mutation, state *pb.Operation) (_ *pb.Operation, err error) {
	if state.GetState() == nil {
		state, err = r.getOperation(ctx, m)
	}
	// Wait a little past the deadline, for a write that is being aborted.
	limit := m.GetDeadline().AsTime().Add(k.grace() + r.Patience)
	for err == nil && state.GetRunning() != nil {
		if time.Now().After(limit) {
			return nil, errors.New("it is still running long after its deadline")
		}
		loop.Sleep(ctx, min(max(pause, state.GetRunning().GetPollAfter().AsDuration()), r.Patience))
		state, err = r.getOperation(ctx, m)
		if err == nil && state == nil {
			err = errors.New("it was running, and then GetOperation did not know it")
		}
	}
	r.secrets.scan("the error of a mutation", state.GetError().GetMessage())
	r.secrets.scan("the names of the target and the external resource",
		state.GetDone().GetExternalName(), state.GetDone().GetIncarnation())
	return state, err
}

// getOperation returns the state of a mutation, or nil if the provider does not know it.
func (r *run) getOperation(ctx context.Context, m *pb.Mutation) (*pb.Operation, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	response, err := r.client.GetOperation(ctx, &pb.GetOperationRequest{OperationId: m.GetOperationId()})
	switch {
	case err != nil && status.Code(err) != codes.Unimplemented:
		return nil, fmt.Errorf("GetOperation: %w", r.callFailed(err))
	case response.GetOperation().GetState() == nil:
		return nil, nil
	default:
		return response.GetOperation(), nil
	}
}

// refused reports whether the provider says that a mutation wrote nothing.
func refused(end *pb.Operation) bool {
	class := end.GetError().GetClass()
	return class == pb.ErrorClass_ERROR_CLASS_RETRY || class == pb.ErrorClass_ERROR_CLASS_TERMINAL
}

// poll calls holds until it reports true, fails, or limit has passed.
func poll(ctx context.Context, limit time.Duration, holds func() (bool, error)) (bool, error) {
	deadline := time.Now().Add(limit)
	for wait := pause; ; wait = min(2*wait, 10*pause) {
		last := !time.Now().Before(deadline)
		if ok, err := holds(); ok || err != nil || last {
			return ok, err
		}
		if !loop.Sleep(ctx, min(wait, time.Until(deadline))) {
			return false, ctx.Err()
		}
	}
}
