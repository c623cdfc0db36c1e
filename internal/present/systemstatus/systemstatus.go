// Package systemstatus reads the status of an installation, and derives warnings from it.
package systemstatus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/setpoint/setpoint/internal/present/human"
	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// ProviderKind is the kind of Providers.
const ProviderKind = "provider.setpoint.dev"

// maxLag is the lag above which the status has a warning.
const maxLag = time.Minute

// Status is the JSON form of the system status.
type Status struct {
	Version         string           `json:"version"`
	Replicas        []string         `json:"replicas"`
	BusConnected    bool             `json:"busConnected"`
	RelayBacklog    int64            `json:"relayBacklog"`
	RelayLagSeconds float64          `json:"relayLagSeconds"`
	SweepLagSeconds float64          `json:"sweepLagSeconds"`
	Workers         []WorkerStatus   `json:"workers"`
	Providers       []ProviderStatus `json:"providers"`
	Lanes           []LaneStatus     `json:"lanes"`
	// HeldSteps and MissingResources count the resources that need a person to act.
	HeldSteps        int64 `json:"heldSteps"`
	MissingResources int64 `json:"missingResources"`
	// Warnings list the problems that the operator should check.
	Warnings []string `json:"warnings"`
	// BacklogHidden says that the token may not see the lanes, the lags and the workers' claims.
	BacklogHidden bool `json:"backlogHidden,omitempty"`
	// ProvidersHidden says that the token cannot see Providers.
	ProvidersHidden bool `json:"-"`
}

// WorkerStatus is a worker with a valid lease.
type WorkerStatus struct {
	ID     string `json:"id"`
	Claims int64  `json:"claims"`
}

// ProviderStatus is a Provider.
type ProviderStatus struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	Kinds   int    `json:"kinds"`
	// Problem is empty if it answered when it was last asked.
	Problem string `json:"problem,omitempty"`
}

// LaneStatus is the work in a lane.
type LaneStatus struct {
	Name          string  `json:"name"`
	Queued        int64   `json:"queued"`
	Running       int64   `json:"running"`
	Scheduled     int64   `json:"scheduled"`
	OldestSeconds float64 `json:"oldestSeconds"`
}

// Read fetches the system status from the server.
func Read(ctx context.Context, c *client.Client) (Status, error) {
	response, err := c.GetStatus(ctx, &apiv1.GetStatusRequest{})
	if err != nil {
		return Status{}, err
	}
	freezes, err := c.ListFreezes(ctx, &apiv1.ListFreezesRequest{})
	if err != nil {
		return Status{}, err
	}
	var providers []*apiv1.Resource
	hidden := false
	for page, err := range c.Pages(ctx, &apiv1.Selector{Kind: ProviderKind}) {
		hidden = errors.Is(err, client.ErrPermissionDenied)
		if err != nil && !hidden {
			return Status{}, err
		}
		providers = append(providers, page.GetResources()...)
	}
	s := of(response, providers, freezes.GetFreezes())
	s.ProvidersHidden = hidden
	return s, nil
}

func of(v *apiv1.GetStatusResponse, providers []*apiv1.Resource, freezes []*apiv1.Freeze) Status {
	s := Status{
		Version: v.GetVersion(), Replicas: append([]string{}, v.GetReplicas()...), BusConnected: v.GetBusConnected(),
		RelayBacklog:    v.GetRelayBacklog(),
		RelayLagSeconds: v.GetRelayLag().AsDuration().Seconds(), SweepLagSeconds: v.GetSweepLag().AsDuration().Seconds(),
		HeldSteps: v.GetHeldSteps(), MissingResources: v.GetMissingResources(),
		BacklogHidden: v.GetBacklogHidden(), Lanes: []LaneStatus{},
		Workers: []WorkerStatus{}, Providers: []ProviderStatus{}, Warnings: []string{},
	}
	warn := func(when bool, format string, args ...any) {
		if when {
			s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
		}
	}
	s.Warnings = append(s.Warnings, Problems(v)...)
	for _, w := range v.GetWorkers() {
		s.Workers = append(s.Workers, WorkerStatus{w.GetId(), w.GetClaims()})
	}
	for _, r := range providers {
		p := providerStatus(r)
		s.Providers = append(s.Providers, p)
		warn(p.Problem != "", "provider/%s: %s", p.Name, p.Problem)
	}
	for _, l := range v.GetLanes() {
		oldest := l.GetOldest().AsDuration()
		s.Lanes = append(s.Lanes, LaneStatus{l.GetName(), l.GetQueued(), l.GetRunning(), l.GetScheduled(), oldest.Seconds()})
		warn(oldest > maxLag, "work in the %s lane has waited for %s", l.GetName(), human.Age(oldest))
	}
	warn(v.GetRelayLag().AsDuration() > maxLag, "changes have not been published for %s",
		human.Age(v.GetRelayLag().AsDuration()))
	warn(v.GetSweepLag().AsDuration() > maxLag, "a check for drift is %s overdue", human.Age(v.GetSweepLag().AsDuration()))
	warn(s.HeldSteps > 0, `steps held for approval: %d; "setpoint approvals -A" lists them`, s.HeldSteps)
	warn(s.MissingResources > 0, `resources parked as Missing: %d; "setpoint get managed -A -o wide" shows which`,
		s.MissingResources)
	for _, f := range freezes {
		warn(true, "frozen: %s", human.Freeze(f))
	}
	return s
}

// Problems returns the problems that keep Setpoint itself from working, with causes before their effects.
func Problems(v *apiv1.GetStatusResponse) []string {
	all := slices.Clone(v.GetProblems())
	if len(v.GetWorkers()) == 0 {
		all = append(all, "no worker is running, so nothing is reconciled")
	}
	if !v.GetBusConnected() {
		all = append(all, "the state service cannot reach NATS, so workers are not woken")
	}
	return all
}

func providerStatus(r *apiv1.Resource) ProviderStatus {
	known, _ := status.Parse(r.GetStatus()) // An unreadable status is not Ready.
	var spec struct{ Address string }
	_ = json.Unmarshal([]byte(r.GetSpec()), &spec) // The server has checked it.
	p := ProviderStatus{Name: r.GetMetadata().GetName(), Address: spec.Address, Kinds: len(known.Kinds)}
	if known.Get(status.Ready).Status != status.True || known.Get(status.Synced).Status != status.True {
		p.Problem = health.Explain(r)
	}
	return p
}
