package api

import (
	"context"

	"github.com/setpoint/setpoint/internal/version"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// GetStatus says how the installation is doing.
func (s *Service) GetStatus(ctx context.Context, _ *apiv1.GetStatusRequest) (*apiv1.GetStatusResponse, error) {
	vitals, err := s.Store.Vitals(ctx)
	if err != nil {
		return nil, err
	}
	vitals.BusConnected, vitals.Version = s.Bus.Ready() == nil, version.String()
	return vitals, nil
}
