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
	things, err := kind.list(stream.Context(), c)
	for err == nil && len(things) > 0 {
		count := 0
		for size := 0; count < len(things) && size < messageBytes; count++ {
			size += proto.Size(things[count])
		}
		err, things = stream.Send(&providerv1.ListResponse{Things: things[:count]}), things[count:]
	}
	return err
}

func (k *compiledKind[C, Spec, Observed]) list(ctx context.Context, c *call) ([]*providerv1.Found, error) {
	if k.List == nil {
		return nil, status.Errorf(codes.Unimplemented, "the kind %s cannot be listed", k.Name)
	}
	var things []*providerv1.Found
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
			things = append(things, &providerv1.Found{
				Target: conn.target, Identity: validText(seen.Identity), Parts: validParts(seen.Parts),
				ExternalName: validText(seen.ExternalName), ForProvider: validText(jsondoc.Encode(k.spec.SpecOf(atProvider))),
			})
		}
		return nil
	})
	return things, c.streamError(err)
}

// streamError words the failure of a call that has no items, without the config's secrets.
func (c *call) streamError(err error) error {
	if err == nil {
		return nil
	}
	return status.Error(codes.FailedPrecondition, (&item{call: c}).masked(fmt.Sprint(err)))
}
