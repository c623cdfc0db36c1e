package provider

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// Converter is an Adapter that can also translate between resources and the records of another tool.
type Converter interface {
	Convert(ctx context.Context, request *providerv1.ConvertRequest) (*providerv1.ConvertResponse, error)
}

func (s *service) Convert(
	ctx context.Context, request *providerv1.ConvertRequest,
) (response *providerv1.ConvertResponse, err error) {
	_, kind, err := s.open(verbObserve, request.GetScope())
	if err != nil {
		return nil, status.Error(codes.NotFound, err.Error())
	}
	adapted, _ := kind.(adaptedKind)
	converter, converts := adapted.Adapter.(Converter)
	if !converts {
		return nil, status.Errorf(codes.Unimplemented, "the kind %s cannot be converted", kind.describe().GetKind())
	}
	err = recovering(func() (err error) {
		response, err = converter.Convert(ctx, request)
		return err
	})
	return response, err
}
