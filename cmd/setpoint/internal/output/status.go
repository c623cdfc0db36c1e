package output

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// behind is the lag from which on a status warns.
const behind = time.Minute

// Status is how an installation is doing, as it is printed for programs.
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
	// Warnings say what needs a look.
	Warnings []string `json:"warnings"`
}

// WorkerStatus is a worker whose lease holds.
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

// StatusOf puts a status together.
func StatusOf(v *apiv1.GetStatusResponse, providers []*apiv1.Resource, freezes []*apiv1.Freeze) Status {
	s := Status{
		Version: v.GetVersion(), Replicas: append([]string{}, v.GetReplicas()...), BusConnected: v.GetBusConnected(), RelayBacklog: v.GetRelayBacklog(),
		RelayLagSeconds: v.GetRelayLag().AsDuration().Seconds(), SweepLagSeconds: v.GetSweepLag().AsDuration().Seconds(),
		Workers: []WorkerStatus{}, Providers: []ProviderStatus{}, Warnings: []string{},
	}
	warn := func(when bool, format string, args ...any) {
		if when {
			s.Warnings = append(s.Warnings, Clean(fmt.Sprintf(format, args...)))
		}
	}
	warn(len(v.GetWorkers()) == 0, "no worker is running, so nothing is reconciled")
	warn(!v.GetBusConnected(), "the state service cannot reach NATS, so workers are not woken")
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
		warn(oldest > behind, "work in the %s lane has waited for %s", l.GetName(), age(oldest))
	}
	warn(v.GetRelayLag().AsDuration() > behind, "changes have not been published for %s", age(v.GetRelayLag().AsDuration()))
	warn(v.GetSweepLag().AsDuration() > behind, "a check for drift is %s overdue", age(v.GetSweepLag().AsDuration()))
	for _, f := range freezes {
		warn(true, "frozen: %s", FreezeLine(f))
	}
	return s
}

func providerStatus(r *apiv1.Resource) ProviderStatus {
	known, _ := status.Parse(r.GetStatus()) // An unreadable status is not Ready.
	var spec struct{ Address string }
	_ = json.Unmarshal([]byte(r.GetSpec()), &spec) // The server has checked it.
	p := ProviderStatus{Name: r.GetMetadata().GetName(), Address: spec.Address, Kinds: len(known.Kinds)}
	if known.Get(status.Ready).Status != status.True || known.Get(status.Synced).Status != status.True {
		p.Problem = Explain(r)
	}
	return p
}

// Print prints the status for people.
func (s Status) Print(w io.Writer) error {
	count := func(n int64) string { return strconv.FormatInt(n, 10) }
	seconds := func(s float64) string { return age(time.Duration(s * float64(time.Second))) }
	bus := map[bool]string{true: "connected", false: "not connected"}[s.BusConnected]
	summary := [][]string{
		{"Version:", s.Version}, {"State:", strings.Join(s.Replicas, ", ")}, {"Bus:", bus},
		{"Relay lag:", fmt.Sprintf("%s (%d changes)", seconds(s.RelayLagSeconds), s.RelayBacklog)}, {"Sweep lag:", seconds(s.SweepLagSeconds)},
	}
	workers, providers := [][]string{{"WORKER", "CLAIMS"}}, [][]string{{"PROVIDER", "READY", "KINDS", "ADDRESS"}}
	lanes := [][]string{{"LANE", "QUEUED", "RUNNING", "SCHEDULED", "OLDEST"}}
	for _, worker := range s.Workers {
		workers = append(workers, []string{worker.ID, count(worker.Claims)})
	}
	for _, p := range s.Providers {
		providers = append(providers, []string{p.Name, map[bool]string{true: status.True, false: status.False}[p.Problem == ""], strconv.Itoa(p.Kinds), p.Address})
	}
	for _, l := range s.Lanes {
		lanes = append(lanes, []string{l.Name, count(l.Queued), count(l.Running), count(l.Scheduled), seconds(l.OldestSeconds)})
	}
	var parts []string
	for _, rows := range [][][]string{summary, workers, providers, lanes} {
		if len(rows) > 1 {
			parts = append(parts, strings.Join(new(grid).lines(rows), ""))
		}
	}
	if len(s.Warnings) > 0 {
		parts = append(parts, "warning: "+strings.Join(s.Warnings, "\nwarning: ")+"\n")
	}
	_, err := io.WriteString(w, strings.Join(parts, "\n"))
	return err
}
