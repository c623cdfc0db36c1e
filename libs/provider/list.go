package provider

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

func (s *service) List(request *providerv1.ListRequest, stream providerv1.ProviderService_ListServer) error {
	c, kind, err := s.open(verbObserve, request.GetScope())
	if err != nil {
		return status.Error(codes.NotFound, err.Error())
	}
	found, err := kind.list(stream.Context(), c)
	for err == nil && len(found) > 0 {
		count := 0
		for size := 0; count < len(found) && size < messageBytes; count++ {
			size += proto.Size(found[count])
		}
		err = stream.Send(&providerv1.ListResponse{Things: found[:count]})
		found = found[count:]
	}
	return err
}

func (k *compiledKind[C, Spec, Observed]) list(ctx context.Context, c *call) ([]*providerv1.Found, error) {
	if k.List == nil {
		return nil, status.Error(codes.Unimplemented, "it has no List function")
	}
	var found []*providerv1.Found
	err := c.clients.read(ctx, c.scope.GetConfig(), func(conn *connection) error {
		all, err := k.List(ctx, clientOf[C](conn))
		if err != nil {
			return err
		}
		for i := range all {
			seen := &all[i]
			if seen.ExternalName == "" {
				return fmt.Errorf("the provider listed a %s without its ExternalName", k.Name)
			}
			atProvider, err := k.observed.Encode(&seen.AtProvider)
			if err != nil {
				return fmt.Errorf("encode %q: %w", seen.ExternalName, err)
			}
			found = append(found, &providerv1.Found{
				Target: conn.target, Identity: validText(seen.Identity), Parts: validParts(seen.Parts),
				ExternalName: validText(seen.ExternalName), ForProvider: validText(jsondoc.Encode(k.spec.SpecOf(atProvider))),
			})
		}
		return nil
	})
	return found, c.streamError(err)
}

// streamError converts the error of a call that has no items to a gRPC status, and masks the config's secrets.
func (c *call) streamError(err error) error {
	if err == nil {
		return nil
	}
	return status.Error(codes.FailedPrecondition, (&item{call: c}).masked(fmt.Sprint(err)))
}
