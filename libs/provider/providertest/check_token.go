package providertest

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

func (r *run) checkToken(ctx context.Context) error {
	if err := r.rejectsToken(ctx, "no token", ""); err != nil {
		return err
	}
	return r.rejectsToken(ctx, "a wrong token", rand.Text())
}

// rejectsToken checks that every method rejects a token. The requests are empty, so they could write nothing even
// if they were accepted.
func (r *run) rejectsToken(ctx context.Context, what, token string) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	conn, err := r.dial(token)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	optional := []string{"GetOperation", "List", "Watch"}
	for _, method := range append([]string{"Describe", "Observe", "Create", "Update", "Delete"}, optional...) {
		stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true},
			"/"+pb.ProviderService_ServiceDesc.ServiceName+"/"+method)
		if err == nil {
			_ = stream.SendMsg(&emptypb.Empty{}) // RecvMsg has the status.
			err = stream.RecvMsg(&emptypb.Empty{})
		}
		code := status.Code(err)
		if code != codes.Unauthenticated && code != codes.PermissionDenied &&
			(code != codes.Unimplemented || !slices.Contains(optional, method)) {
			return fmt.Errorf("%s with %s was not rejected; end it with the status UNAUTHENTICATED", method, what)
		}
	}
	return nil
}
