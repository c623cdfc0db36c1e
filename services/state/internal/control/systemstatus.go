package control

import (
	"context"
	"slices"

	"github.com/setpoint/setpoint/internal/platform/version"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/problem"
)

// GetStatus says how the installation is doing.
func (s *Service) GetStatus(ctx context.Context, c Caller, _ *apiv1.GetStatusRequest) (*apiv1.GetStatusResponse, error) {
	vitals, err := s.Store.Stats.SystemStatus(ctx)
	if err != nil {
		return nil, err
	}
	vitals.BusConnected, vitals.Version = s.Bus.Ready() == nil, version.String()
	// These are for every caller, since they explain what happens to anyone's resources.
	for _, p := range append(s.Store.Monitor.Problems(ctx), problem.FromBusErrors(s.Bus.RecentFailures())...) {
		vitals.Problems = append(vitals.Problems, p.Message)
	}
	if c.Scopes(identity.Read) != nil {
		err = s.confineStatus(ctx, c, vitals)
	}
	return vitals, err
}

// confineStatus takes out of a status what tells of resources that the caller cannot see.
func (s *Service) confineStatus(ctx context.Context, c Caller, vitals *apiv1.GetStatusResponse) error {
	vitals.BacklogHidden = true
	vitals.Lanes, vitals.RelayBacklog, vitals.RelayLag, vitals.SweepLag = nil, 0, nil, nil
	for _, w := range vitals.GetWorkers() {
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
	vitals.HeldSteps, vitals.MissingResources = visible(held), visible(missing)
	return err
}
