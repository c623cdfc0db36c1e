package output

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/present/human"
	"github.com/setpoint/setpoint/internal/present/systemstatus"
	"github.com/setpoint/setpoint/internal/resource/status"
)

// Status prints the system status as text.
func Status(w io.Writer, s systemstatus.Status) error {
	count := func(n int64) string { return strconv.FormatInt(n, 10) }
	seconds := func(s float64) string { return human.Age(time.Duration(s * float64(time.Second))) }
	bus := map[bool]string{true: "connected", false: "not connected"}[s.BusConnected]
	summary := [][]string{
		{"Version:", s.Version}, {"State:", strings.Join(s.Replicas, ", ")}, {"Bus:", bus},
	}
	if !s.BacklogHidden {
		relay := fmt.Sprintf("%s (%d changes)", seconds(s.RelayLagSeconds), s.RelayBacklog)
		summary = append(summary, []string{"Relay lag:", relay}, []string{"Sweep lag:", seconds(s.SweepLagSeconds)})
	}
	summary = append(summary, []string{"Held steps:", count(s.HeldSteps)}, []string{"Missing:", count(s.MissingResources)})
	workers := [][]string{{"WORKER", "CLAIMS"}}
	providers := [][]string{{"PROVIDER", "READY", "KINDS", "ADDRESS"}}
	lanes := [][]string{{"LANE", "QUEUED", "RUNNING", "SCHEDULED", "OLDEST"}}
	for _, worker := range s.Workers {
		claims := count(worker.Claims)
		if s.BacklogHidden {
			claims = "-"
		}
		workers = append(workers, []string{worker.ID, claims})
	}
	for _, p := range s.Providers {
		ready := status.True
		if p.Problem != "" {
			ready = status.False
		}
		providers = append(providers, []string{p.Name, ready, strconv.Itoa(p.Kinds), p.Address})
	}
	for _, l := range s.Lanes {
		lanes = append(lanes, []string{
			l.Name, count(l.Queued), count(l.Running), count(l.Scheduled), seconds(l.OldestSeconds),
		})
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
