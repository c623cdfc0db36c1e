package provider_test

import (
	"context"
	"crypto/rand"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/platform/rpc"
	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/libs/provider"
)

const (
	retry    = pb.ErrorClass_ERROR_CLASS_RETRY
	terminal = pb.ErrorClass_ERROR_CLASS_TERMINAL
	unknown  = pb.ErrorClass_ERROR_CLASS_OUTCOME_UNKNOWN
)

type gadgetConfig struct {
	Region string          `json:"region" default:"north"`
	Key    provider.Secret `json:"key"`
}

type gadgetSpec struct {
	Size     *int64          `json:"size"`
	Password provider.Secret `json:"password"`
}

type gadgetState struct {
	Size int64 `json:"size"`
}

type (
	gadget      = provider.Resource[gadgetSpec]
	mutation    = provider.Mutation[gadgetSpec]
	observation = provider.Observation[gadgetState]
)

type gadgetClient struct {
	config gadgetConfig
	target string
	rig    *rig
}

func (c *gadgetClient) Target() string { return c.target }
func (c *gadgetClient) Close()         { c.rig.count("close") }

// rig serves a provider whose functions a test sets before it calls start. It uses an in-memory connection, so
// tests can run under synctest, where sleeping takes no time and a leaked goroutine fails the test.
type rig struct {
	t       *testing.T
	kind    provider.Kind[*gadgetClient, gadgetSpec, gadgetState]
	connect func(gadgetConfig) (target string, err error)
	write   func(context.Context, *gadgetClient, *mutation) (provider.Done, error)
	watch   func(context.Context, *gadgetClient, func(provider.Hint)) error
	options provider.ServeOptions
	scope   *pb.Scope
	client  pb.ProviderServiceClient
	stop    context.CancelFunc
	stopped chan struct{}

	mu     sync.Mutex
	counts map[string]int
}

func newRig(t *testing.T) *rig {
	r := &rig{
		t:       t,
		connect: func(c gadgetConfig) (string, error) { return c.Region, nil },
		write:   func(context.Context, *gadgetClient, *mutation) (provider.Done, error) { return provider.Done{}, nil },
		options: provider.ServeOptions{Token: "token"},
		scope:   &pb.Scope{ApiVersion: "test.example.com/v1", Kind: "Gadget", Config: "{}"},
		counts:  map[string]int{},
	}
	write := func(ctx context.Context, c *gadgetClient, m *mutation) (provider.Done, error) {
		r.count("write")
		return r.write(ctx, c, m)
	}
	r.kind = provider.Kind[*gadgetClient, gadgetSpec, gadgetState]{
		APIVersion: r.scope.GetApiVersion(), Name: r.scope.GetKind(), Traits: provider.Traits{FoundBy: provider.FoundByName},
		Observe: func(context.Context, *gadgetClient, *gadget) (observation, error) {
			return observation{Exists: true}, nil
		},
		Create: write, Update: write,
		Delete: func(ctx context.Context, c *gadgetClient, m *mutation) error {
			_, err := write(ctx, c, m)
			return err
		},
	}
	return r
}

func (r *rig) provider() (*provider.Provider, error) {
	return provider.New(provider.Definition[gadgetConfig, *gadgetClient]{
		Kinds: []provider.AnyKind[*gadgetClient]{r.kind},
		Watch: r.watch,
		Connect: func(_ context.Context, c gadgetConfig) (*gadgetClient, error) {
			r.count("connect")
			target, err := r.connect(c)
			return &gadgetClient{c, target, r}, err
		},
	})
}

func (r *rig) start() *rig { return r.serve(must(r.provider())) }

func (r *rig) serve(p *provider.Provider) *rig {
	listener := bufconn.Listen(1 << 20)
	ctx, stop := context.WithCancel(r.t.Context())
	r.stop = stop
	r.stopped = make(chan struct{})
	go func() {
		defer close(r.stopped)
		if err := provider.Serve(ctx, listener, p, r.options); err != nil {
			r.t.Error(err)
		}
	}()
	conn := must(rpc.Dial("passthrough:///memory", "token",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) })))
	r.t.Cleanup(func() { _ = conn.Close(); <-r.stopped })
	r.client = pb.NewProviderServiceClient(conn)
	return r
}

func (r *rig) count(event string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts[event]++
}

func (r *rig) expectCount(event string, want int) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if got := r.counts[event]; got != want {
		r.t.Errorf("%s happened %d times, want %d", event, got, want)
	}
}

func resource(name string) *pb.Resource {
	return &pb.Resource{Uid: "uid-" + name, Name: name, ExternalName: name, ForProvider: "{}"}
}

func mutationOf(r *pb.Resource) *pb.Mutation {
	return &pb.Mutation{
		Resource: r, OperationId: rand.Text(), Target: "north", Deadline: timestamppb.New(time.Now().Add(time.Minute)),
	}
}

func (r *rig) observe(resources ...*pb.Resource) []*pb.ObserveResult {
	stream := must(r.client.Observe(r.t.Context(), &pb.ObserveRequest{Scope: r.scope, Resources: resources}))
	results := make([]*pb.ObserveResult, len(resources))
	for left := len(results); left > 0; {
		for _, result := range must(stream.Recv()).GetResults() {
			results[result.GetIndex()] = result
			left--
		}
	}
	return results
}

func (r *rig) create(mutations ...*pb.Mutation) []*pb.Operation {
	stream := must(r.client.Create(r.t.Context(), &pb.CreateRequest{Scope: r.scope, Mutations: mutations}))
	results := make([]*pb.Operation, len(mutations))
	for left := len(results); left > 0; {
		for _, result := range must(stream.Recv()).GetResults() {
			results[result.GetIndex()] = result.GetOperation()
			left--
		}
	}
	return results
}

func (r *rig) operation(m *pb.Mutation) *pb.Operation {
	return must(r.client.GetOperation(r.t.Context(),
		&pb.GetOperationRequest{OperationId: m.GetOperationId()})).GetOperation()
}

// takes returns a write that takes the time d, unless its context ends first.
func takes(d time.Duration) func(context.Context, *gadgetClient, *mutation) (provider.Done, error) {
	return func(ctx context.Context, _ *gadgetClient, _ *mutation) (provider.Done, error) {
		loop.Sleep(ctx, d)
		return provider.Done{Incarnation: "7"}, ctx.Err()
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func expectError(t *testing.T, got *pb.Error, class pb.ErrorClass, words string) {
	t.Helper()
	if got.GetClass() != class || !strings.Contains(got.GetMessage(), words) {
		t.Errorf("got the error %v, want one of %v that says %q", got, class, words)
	}
}
