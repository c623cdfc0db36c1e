package grpcserver

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/trace/noop"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/platform/bearer"
	"github.com/setpoint/setpoint/internal/platform/metrics"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/control"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/transport/guard"
	"github.com/setpoint/setpoint/services/state/internal/transport/inflight"
)

const (
	adminToken  = "admin-token"
	workerToken = "worker-token"
	apply       = apiv1.ResourceService_Apply_FullMethodName
	freeze      = apiv1.ResourceService_Freeze_FullMethodName
	// noResources is the use case's own answer to an empty apply, so it shows that a request was read and decoded.
	noResources = "there are no resources to apply"
)

// rawCodec sends bytes as they are, so that a test can send what no client would encode.
type rawCodec struct{}

func (rawCodec) Marshal(v any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(v.([]byte))}, nil
}
func (rawCodec) Unmarshal(mem.BufferSlice, any) error { return nil }
func (rawCodec) Name() string                         { return "proto" }

// testServer is a server in memory. It has no store, so it can serve only calls that are refused before they need one.
type testServer struct {
	t        *testing.T
	listener *bufconn.Listener
	limiter  *inflight.Limiter
}

func startServer(t *testing.T) testServer {
	s := testServer{t: t, listener: bufconn.Listen(1 << 20), limiter: inflight.New()}
	config := Config{
		Operations: control.New(control.Config{}).Operations(),
		Guard: &guard.Guard{
			Authenticator: identity.New(identity.Tokens{Admin: adminToken, Worker: workerToken}, nil),
			Limiter:       s.limiter,
			Explain:       func(err error) error { return err },
			Log:           slog.New(slog.DiscardHandler),
			Calls:         metrics.New().Calls(),
		},
		Tracing: noop.NewTracerProvider(),
	}
	returned := make(chan error, 1)
	go func() { returned <- Serve(t.Context(), s.listener, config) }()
	t.Cleanup(func() {
		if err := <-returned; err != nil {
			t.Errorf("Serve: %v", err)
		}
	})
	return s
}

// open starts a call on a new connection, and sends no request yet.
func (s testServer) open(ctx context.Context, token bearer.Token, method string) grpc.ClientStream {
	s.t.Helper()
	conn, err := grpc.NewClient("passthrough:///memory",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return s.listener.DialContext(ctx) }),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithPerRPCCredentials(token),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(rawCodec{})))
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = conn.Close() })
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, method)
	if err != nil {
		s.t.Fatal(err)
	}
	return stream
}

// call sends the admin's request, and returns the error of the response.
func (s testServer) call(method string, request []byte) error {
	s.t.Helper()
	stream := s.open(s.t.Context(), adminToken, method)
	_ = stream.SendMsg(request) // RecvMsg returns any refusal.
	return stream.RecvMsg(nil)
}

// fillWrites takes the whole budget for writes, and returns one of the reservations.
func (s testServer) fillWrites() (last *inflight.Reservation) {
	for {
		r, err := s.limiter.Admit(control.Writes)
		if err != nil {
			return last
		}
		last = r
	}
}

func expectRefusal(t *testing.T, err error, reason, words string) {
	t.Helper()
	got := ""
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			got = info.GetReason()
		}
	}
	if got != reason || !strings.Contains(status.Convert(err).Message(), words) {
		t.Errorf("got %v with the reason %q, want %s and the words %q", err, got, reason, words)
	}
}

func encode(tb testing.TB, request proto.Message) []byte {
	tb.Helper()
	encoded, err := proto.Marshal(request)
	if err != nil {
		tb.Fatal(err)
	}
	return encoded
}

func TestBadRequestGetsAnErrorThatNamesTheCause(t *testing.T) {
	withID := encode(t, &apiv1.ApplyRequest{RequestId: "id"})
	// Concatenated messages decode as one, with their lists joined.
	oneResource := encode(t, &apiv1.ApplyRequest{Resources: []*apiv1.Resource{{}}})
	for _, c := range []struct {
		name          string
		request       []byte
		reason, words string
	}{
		{"an empty message reaches its use case", nil, "INVALID", noResources},
		{"not protobuf", []byte{0xff, 0xff}, "INVALID", "the request is not a valid ApplyRequest"},
		{"truncated", withID[:len(withID)-1], "INVALID", "the request is not a valid ApplyRequest"},
		{"invalid UTF-8", bytes.Replace(withID, []byte("id"), []byte("\xff\xff"), 1), "INVALID", "UTF-8"},
		{"too many elements", bytes.Repeat(oneResource, inflight.MaxElements+1), "LIMIT_EXCEEDED", "1,000,000"},
		{"too many bytes", make([]byte, inflight.MaxRequestBytes+1), "LIMIT_EXCEEDED", "32 MiB"},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				expectRefusal(t, startServer(t).call(apply, c.request), c.reason, c.words)
			})
		})
	}
}

func TestCallWithoutARequestIsInvalid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stream := startServer(t).open(t.Context(), adminToken, apply)
		if err := stream.CloseSend(); err != nil {
			t.Fatal(err)
		}
		expectRefusal(t, stream.RecvMsg(nil), "INVALID", "without a request")
	})
}

func TestCallIsRefusedBeforeItsRequestIsRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startServer(t)
		s.fillWrites()
		expectRefusal(t, s.open(t.Context(), "", apply).RecvMsg(nil), "UNAUTHENTICATED", "no token")
		expectRefusal(t, s.open(t.Context(), workerToken, apply).RecvMsg(nil), "PERMISSION_DENIED", "Apply")
		expectRefusal(t, s.open(t.Context(), adminToken, apply).RecvMsg(nil), "OVERLOADED", "writes")
	})
}

func TestFreezeIsServedWhileWritesAreOverloaded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startServer(t)
		s.fillWrites()
		expectRefusal(t, s.call(freeze, nil), "INVALID", "what the freeze covers")
	})
}

func TestCallFreesItsBudgetWhenItIsCancelledOrAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startServer(t)
		s.fillWrites().Release()
		ctx, cancel := context.WithCancel(t.Context())
		s.open(ctx, adminToken, apply)
		synctest.Wait()
		expectRefusal(t, s.call(apply, nil), "OVERLOADED", "writes")

		cancel()
		for range 2 {
			synctest.Wait()
			expectRefusal(t, s.call(apply, nil), "INVALID", noResources)
		}
	})
}

func TestStalledCallDoesNotBlockOthersAndIsEventuallyRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startServer(t)
		stalled := s.open(t.Context(), adminToken, apply)
		synctest.Wait()

		// All connections in memory have the same address, so this is the worst case, of one connection.
		began := time.Now()
		expectRefusal(t, s.call(apply, nil), "INVALID", noResources)
		if took := time.Since(began); took > time.Second {
			t.Errorf("a call waited %s behind a stalled one", took)
		}
		expectRefusal(t, stalled.RecvMsg(nil), "OVERLOADED", "did not arrive")
	})
}

func TestDecodeReservesMemoryForEachElement(t *testing.T) {
	limiter := inflight.New()
	decodeWrite := func(encoded []byte) error {
		reservation, err := limiter.Admit(control.Writes)
		if err != nil {
			t.Fatal(err)
		}
		return decode(mem.BufferSlice{mem.SliceBuffer(encoded)}, &apiv1.ApplyRequest{}, reservation)
	}
	if err := decodeWrite(encode(t, &apiv1.ApplyRequest{SavedPlan: make([]byte, 1<<20)})); err != nil {
		t.Fatal(err)
	}
	// This is smaller on the wire, but decoding it would take more than the budget has left.
	oneResource := encode(t, &apiv1.ApplyRequest{Resources: []*apiv1.Resource{{}}})
	if err := decodeWrite(bytes.Repeat(oneResource, 400_000)); !fault.Is(err, fault.Overloaded) {
		t.Errorf("got %v, want OVERLOADED", err)
	}
}

func FuzzDecodeAgreesWithProtobufAndCountsEveryResource(f *testing.F) {
	metadata := &apiv1.Metadata{Labels: map[string]string{"a": "b"}, Finalizers: []string{"f"}}
	valid := encode(f, &apiv1.ApplyRequest{
		RequestId: "id", Resources: []*apiv1.Resource{{Spec: strings.Repeat("x", 200), Metadata: metadata}, {}},
	})
	f.Add(valid)
	f.Add(valid[:len(valid)/2])
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, encoded []byte) {
		reservation, err := inflight.New().Admit(control.Writes)
		if err != nil {
			t.Fatal(err)
		}
		var got, want apiv1.ApplyRequest
		err = decode(mem.BufferSlice{mem.SliceBuffer(encoded)}, &got, reservation)
		if proto.Unmarshal(encoded, &want) != nil {
			if !fault.Is(err, fault.Invalid) {
				t.Errorf("got %v for a malformed request, want INVALID", err)
			}
			return
		}
		if err != nil || !proto.Equal(&got, &want) {
			t.Errorf("got %v, %v; want %v", &got, err, &want)
		}
		atLeast := len(want.GetResources())
		for _, r := range want.GetResources() {
			atLeast += len(r.GetMetadata().GetLabels()) + len(r.GetMetadata().GetFinalizers())
		}
		if counted := countElements(encoded, want.ProtoReflect().Descriptor()); counted < atLeast {
			t.Errorf("counted %d elements in a request with at least %d", counted, atLeast)
		}
	})
}
