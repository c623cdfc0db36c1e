package rpc_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/rpc"
)

// echo answers with the call's content type, and the id that it was given.
type echo struct {
	workerv1.UnimplementedWorkServiceServer
}

func (echo) ReadSlice(ctx context.Context, request *workerv1.ReadSliceRequest) (*workerv1.ReadSliceResponse, error) {
	return &workerv1.ReadSliceResponse{
		NextPageToken: strings.Join(metadata.ValueFromIncomingContext(ctx, "content-type"), ","),
		Resources:     []*workerv1.Managed{{Uid: request.GetId()}},
	}, nil
}

func TestMessagesOfEverySizeArriveWholeUnderThePlainContentType(t *testing.T) {
	listener := listen(t)
	server := rpc.NewServer()
	workerv1.RegisterWorkServiceServer(server, echo{})
	var serving errgroup.Group
	serving.Go(func() error { return server.Serve(listener) })
	defer func() {
		server.Stop()
		if serving.Wait() != nil {
			t.Error(serving.Wait())
		}
	}()
	conn, err := rpc.Peer{Address: listener.Addr().String()}.Dial()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	// The request has no generated codec, and the response has one.
	for _, size := range slices.Repeat([]int{0, 100, 1024, 70_000, 3 << 20}, 2) {
		id := strings.Repeat("x", size)
		want := &workerv1.ReadSliceResponse{NextPageToken: "application/grpc", Resources: []*workerv1.Managed{{Uid: id}}}
		got, err := workerv1.NewWorkServiceClient(conn).ReadSlice(t.Context(), &workerv1.ReadSliceRequest{Id: id})
		if err != nil || !proto.Equal(got, want) {
			t.Errorf("with %d bytes: got %d as %q, and %v", size, proto.Size(got), got.GetNextPageToken(), err)
		}
	}
}
