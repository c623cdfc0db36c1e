package output

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/human"
	"github.com/setpoint/setpoint/internal/status"
	"github.com/setpoint/setpoint/internal/vitals"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// SystemStatus is how an installation is doing, and how much waits for a person.
type SystemStatus struct {
	vitals.Status
	HeldSteps        int64 `json:"heldSteps"`
	MissingResources int64 `json:"missingResources"`
}

// NewSystemStatus adds the server's counts to s, with a warning for each that is not zero.
func NewSystemStatus(s vitals.Status, counts *apiv1.GetStatusResponse) SystemStatus {
	held, missing := counts.GetHeldSteps(), counts.GetMissingResources()
	if held > 0 {
		s.Warnings = append(s.Warnings, fmt.Sprintf(`steps held for approval: %d; "setpoint approvals -A" lists them`, held))
	}
	if missing > 0 {
		s.Warnings = append(s.Warnings,
			fmt.Sprintf(`resources parked as Missing: %d; "setpoint get managed -A -o wide" shows which`, missing))
	}
	return SystemStatus{Status: s, HeldSteps: held, MissingResources: missing}
}

// Status prints how an installation is doing, for people.
func Status(w io.Writer, s SystemStatus) error {
	count := func(n int64) string { return strconv.FormatInt(n, 10) }
	seconds := func(s float64) string { return human.Age(time.Duration(s * float64(time.Second))) }
	bus := map[bool]string{true: "connected", false: "not connected"}[s.BusConnected]
	summary := [][]string{
		{"Version:", s.Version}, {"State:", strings.Join(s.Replicas, ", ")}, {"Bus:", bus},
		{"Relay lag:", fmt.Sprintf("%s (%d changes)", seconds(s.RelayLagSeconds), s.RelayBacklog)}, {"Sweep lag:", seconds(s.SweepLagSeconds)},
		{"Held steps:", count(s.HeldSteps)}, {"Missing:", count(s.MissingResources)},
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
	var warnings string
	for _, warning := range s.Warnings {
		warnings += "warning: " + Clean(warning) + "\n"
	}
	if warnings != "" {
		parts = append(parts, warnings)
	}
	_, err := io.WriteString(w, strings.Join(parts, "\n"))
	return err
}
