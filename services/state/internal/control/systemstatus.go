package control

import (
	"context"
	"slices"

	"github.com/setpoint/setpoint/internal/platform/version"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/problem"
)

// GetStatus returns the system status: replicas, workers, backlog and problems of Setpoint itself.
func (s *Service) GetStatus(
	ctx context.Context, c Caller, _ *apiv1.GetStatusRequest,
) (*apiv1.GetStatusResponse, error) {
	response, err := s.Store.Stats.SystemStatus(ctx)
	if err != nil {
		return nil, err
	}
	response.BusConnected = s.Bus.Ready() == nil
	response.Version = version.String()
	// Every caller sees the problems, since they affect everyone's resources.
	for _, p := range append(s.Store.Monitor.Problems(ctx), problem.FromBusErrors(s.Bus.RecentFailures())...) {
		response.Problems = append(response.Problems, p.Message)
	}
	if c.Scopes(identity.Read) != nil {
		err = s.restrictStatus(ctx, c, response)
	}
	return response, err
}

// restrictStatus removes from a status the figures about resources that the caller cannot see.
func (s *Service) restrictStatus(ctx context.Context, c Caller, response *apiv1.GetStatusResponse) error {
	response.BacklogHidden = true
	response.Lanes, response.RelayBacklog, response.RelayLag, response.SweepLag = nil, 0, nil, nil
	for _, w := range response.GetWorkers() {
		w.Claims = 0
	}
	held, err := s.Store.Stats.HeldKeys(ctx)
	if err != nil {
		return err
	}
	missing, err := s.Store.Stats.MissingKeys(ctx)
	visible := func(keys []string) int64 {
		return int64(len(slices.DeleteFunc(keys, func(k string) bool { return !c.May(identity.Read, k) })))
	}
	response.HeldSteps, response.MissingResources = visible(held), visible(missing)
	return err
}
