package provider

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

const (
	// answerWithin is how long a call waits for a mutation before it reports it as running.
	answerWithin = time.Second
	// messageBytes is the size from which no more results are added to a message.
	messageBytes = 1 << 20
)

// service implements the gRPC service for a Provider. It splits calls into items, and batches their results into
// messages.
type service struct {
	providerv1.UnimplementedProviderServiceServer
	provider    *Provider
	description *providerv1.DescribeResponse
	clients     *clients
	operations  *operations
	log         *slog.Logger
	tracer      trace.Tracer
	metrics     Metrics
	// stopping is closed when the provider is asked to stop.
	stopping <-chan struct{}
}

func (s *service) Describe(
	_ context.Context, request *providerv1.DescribeRequest,
) (*providerv1.DescribeResponse, error) {
	if request.GetRevision() == s.description.GetRevision() {
		return &providerv1.DescribeResponse{Revision: request.GetRevision()}, nil
	}
	return s.description, nil
}

// withRevision returns a copy of the description with its digest as the revision.
func withRevision(description *providerv1.DescribeResponse) *providerv1.DescribeResponse {
	description = proto.CloneOf(description)
	// A description that cannot be encoded cannot be served either, so the error is not needed.
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(description)
	description.Revision = fmt.Sprintf("%x", sha256.Sum256(encoded))
	return description
}

func (s *service) GetOperation(
	_ context.Context, request *providerv1.GetOperationRequest,
) (*providerv1.GetOperationResponse, error) {
	return &providerv1.GetOperationResponse{
		Operation: s.operations.state(request.GetOperationId()), Replica: s.operations.replica,
	}, nil
}

func (s *service) Observe(request *providerv1.ObserveRequest, stream providerv1.ProviderService_ObserveServer) error {
	var observer sync.WaitGroup
	defer observer.Wait()
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()

	resources := request.GetResources()
	results := make(chan *providerv1.ObserveResult, len(resources))
	if c, kind, err := s.open(verbObserve, request.GetScope()); err != nil {
		for i := range resources {
			results <- &providerv1.ObserveResult{
				Index: int32(i), Result: &providerv1.ObserveResult_Error{Error: failed(err).GetError()},
			}
		}
	} else {
		observer.Go(func() { kind.observe(ctx, c, resources, results) })
	}
	for left := len(resources); left > 0; {
		ready := batchReady(<-results, results)
		left -= len(ready)
		if err := stream.Send(&providerv1.ObserveResponse{Results: ready}); err != nil {
			return err
		}
		s.metrics.Observed(len(ready))
	}
	return nil
}

func (s *service) Create(request *providerv1.CreateRequest, stream providerv1.ProviderService_CreateServer) error {
	return s.mutate(stream.Context(), verbCreate, request, func(results []*providerv1.MutationResult) error {
		return stream.Send(&providerv1.CreateResponse{Results: results})
	})
}

func (s *service) Update(request *providerv1.UpdateRequest, stream providerv1.ProviderService_UpdateServer) error {
	return s.mutate(stream.Context(), verbUpdate, request, func(results []*providerv1.MutationResult) error {
		return stream.Send(&providerv1.UpdateResponse{Results: results})
	})
}

func (s *service) Delete(request *providerv1.DeleteRequest, stream providerv1.ProviderService_DeleteServer) error {
	return s.mutate(stream.Context(), verbDelete, request, func(results []*providerv1.MutationResult) error {
		return stream.Send(&providerv1.DeleteResponse{Results: results})
	})
}

type mutationRequest interface {
	GetScope() *providerv1.Scope
	GetMutations() []*providerv1.Mutation
}

func (s *service) mutate(
	ctx context.Context, v verb, request mutationRequest, send func([]*providerv1.MutationResult) error,
) error {
	mutations := request.GetMutations()
	results := s.startAll(v, request)
	timeout := time.NewTimer(answerWithin)
	defer timeout.Stop()

	answered := make([]bool, len(mutations))
	for left := len(mutations); left > 0; {
		var ready []*providerv1.MutationResult
		select {
		case first := <-results:
			ready = batchReady(first, results)
		case <-timeout.C:
			// Some refusals are not recorded in operations, so read the channel first.
			if len(results) > 0 {
				timeout.Reset(0)
				continue
			}
			for i, m := range mutations {
				if !answered[i] {
					ready = append(ready, &providerv1.MutationResult{Index: int32(i), Operation: s.stateOf(m)})
				}
			}
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		}
		for _, result := range ready {
			answered[result.GetIndex()] = true
		}
		left -= len(ready)
		if err := send(ready); err != nil {
			return err
		}
	}
	return nil
}

func (s *service) stateOf(m *providerv1.Mutation) *providerv1.Operation {
	if state := s.operations.state(m.GetOperationId()); state != nil {
		return state
	}
	return failed(errors.New("the provider has forgotten how the write ended"))
}

// startAll starts the mutations, and returns a channel with enough capacity for all their results.
func (s *service) startAll(v verb, request mutationRequest) <-chan *providerv1.MutationResult {
	results := make(chan *providerv1.MutationResult, len(request.GetMutations()))
	c, kind, err := s.open(v, request.GetScope())
	for i, m := range request.GetMutations() {
		notify := func(result *providerv1.Operation) {
			results <- &providerv1.MutationResult{Index: int32(i), Operation: result}
		}
		op := &operation{id: m.GetOperationId(), uid: m.GetResource().GetUid(), verb: v, expiry: m.GetDeadline().AsTime()}
		switch {
		case err != nil:
			notify(failed(err))
		case op.id == "" || op.uid == "" || m.GetTarget() == "":
			notify(failed(Terminal(errors.New("a mutation needs an operation id, a UID and the target that was observed"))))
		default:
			if m.GetDeadline() == nil {
				op.expiry = time.Now().Add(kind.describe().GetTraits().GetTimeout().AsDuration())
			}
			s.operations.start(op, func(ctx context.Context) *providerv1.Operation { return kind.mutate(ctx, c, m) }, notify)
		}
	}
	return results
}

func (s *service) open(v verb, scope *providerv1.Scope) (*call, handler, error) {
	name := kindName{scope.GetApiVersion(), scope.GetKind()}
	kind := s.provider.kinds[name]
	if kind == nil {
		return nil, nil, notServed(name)
	}
	return s.newCall(v, scope), kind, nil
}

// notServed returns a retryable error, because during a rolling upgrade another replica may have the kind.
func notServed(name kindName) error {
	return Retry(fmt.Errorf("the provider does not serve the kind %s of %s; check the Provider's address",
		name.kind, name.apiVersion))
}

func (s *service) newCall(v verb, scope *providerv1.Scope) *call {
	secrets := sync.OnceValue(func() []string {
		if s.provider.config == nil {
			return nil
		}
		// A config that does not parse never reaches the author's code, so its secrets cannot appear in an error.
		document, _ := jsondoc.ParseObject(scope.GetConfig())
		return s.provider.config.Secrets(nil, document)
	})
	return &call{service: s, verb: v, scope: scope, configSecrets: secrets}
}

// batchReady returns first together with the other results that are ready, up to the size of one message.
func batchReady[Result proto.Message](first Result, more <-chan Result) []Result {
	if cap(more) > 1 {
		// The first result wakes this goroutine before the others have sent theirs. Yield to them, because sending a
		// message costs more than processing a quick item.
		runtime.Gosched()
	}
	ready := append(make([]Result, 0, 1+len(more)), first)
	for size := proto.Size(first); size < messageBytes && len(more) > 0; {
		next := <-more
		ready = append(ready, next)
		size = size + proto.Size(next)
	}
	return ready
}
