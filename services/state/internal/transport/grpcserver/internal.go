package grpcserver

import (
	"context"

	"google.golang.org/grpc"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/bearer"
	"github.com/setpoint/setpoint/services/state/internal/dispatch"
	"github.com/setpoint/setpoint/services/state/internal/dispatch/hints"
	"github.com/setpoint/setpoint/services/state/internal/dispatch/resources"
	"github.com/setpoint/setpoint/services/state/internal/dispatch/sweeps"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/kinds/node"
	"github.com/setpoint/setpoint/services/state/internal/model/queries"
	"github.com/setpoint/setpoint/services/state/internal/transport/guard"
)

// Workers are the parts of package dispatch that serve workers' calls.
type Workers struct {
	*dispatch.Dispatcher
	Resources resources.Handler
	Sweeps    sweeps.Handler
	Hints     hints.Handler
	Queries   *queries.Hub
}

// registerInternal serves a protocol that only Setpoint's own processes use. A caller needs one of the roles.
func (s *server) registerInternal(description *grpc.ServiceDesc, implementation any, roles ...identity.Role) {
	service := asStreams(*description)
	for i, method := range service.Streams {
		service.Streams[i].Handler = func(implementation any, stream grpc.ServerStream) error {
			ctx := stream.Context()
			call := guard.Call{Method: method.StreamName, Secret: bearer.Presented(ctx), LongLived: method.ServerStreams}
			return s.Guard.Run(ctx, call, func(ctx context.Context) error {
				if err := guard.PrincipalOf(ctx).CheckCall(method.StreamName, roles...); err != nil {
					return err
				}
				return method.Handler(implementation, streamWithContext{stream, ctx})
			})
		}
	}
	s.register(service, implementation)
}

type workService struct {
	workerv1.UnsafeWorkServiceServer
	Workers
	stopping <-chan struct{}
}

var _ workerv1.WorkServiceServer = workService{}

func (s workService) Mark(ctx context.Context, request *workerv1.MarkRequest) (*workerv1.MarkResponse, error) {
	return s.Resources.Mark(ctx, request)
}

func (s workService) ReadSlice(
	ctx context.Context, request *workerv1.ReadSliceRequest,
) (*workerv1.ReadSliceResponse, error) {
	return s.Sweeps.ReadSlice(ctx, request)
}

func (s workService) Wake(ctx context.Context, request *workerv1.WakeRequest) (*workerv1.WakeResponse, error) {
	return s.Sweeps.Wake(ctx, request)
}

func (s workService) ReadHinted(
	ctx context.Context, request *workerv1.ReadHintedRequest,
) (*workerv1.ReadHintedResponse, error) {
	return s.Hints.ReadHinted(ctx, request)
}

func (s workService) Spend(ctx context.Context, request *workerv1.SpendRequest) (*workerv1.SpendResponse, error) {
	return s.TakeRateTokens(ctx, request)
}

func (s workService) Attend(stream workerv1.WorkService_AttendServer) error {
	return queries.Serve(s.Queries, stream, s.stopping, func(q *workerv1.Query) *workerv1.AttendResponse {
		return &workerv1.AttendResponse{Query: q}
	})
}

type nodeService struct {
	workerv1.UnsafeNodeServiceServer
	agents   *node.Agents
	stopping <-chan struct{}
}

var _ workerv1.NodeServiceServer = nodeService{}

func (s nodeService) RenewNode(
	ctx context.Context, request *workerv1.RenewNodeRequest,
) (*workerv1.RenewNodeResponse, error) {
	return &workerv1.RenewNodeResponse{}, s.agents.Renew(ctx, guard.PrincipalOf(ctx), request)
}

func (s nodeService) AttendNode(stream workerv1.NodeService_AttendNodeServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	hub, err := s.agents.HubFor(guard.PrincipalOf(stream.Context()), first.GetName())
	if err != nil {
		return err
	}
	return queries.Serve(hub, stream, s.stopping, func(q *workerv1.Query) *workerv1.AttendNodeResponse {
		return &workerv1.AttendNodeResponse{Query: q}
	})
}
