package operations_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/setpoint/setpoint/test/e2e"
)

func TestMetricsAndStatusTellWhatHappened(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	sim := sp.AddProvider("sim")
	const ofSim, ofPostgres = `provider="sim"`, `provider="postgres"`

	sp.Apply(e2e.Role("telltale", "forProvider: {connectionLimit: 5}")+
		e2e.Widget("telltale", "forProvider: {fail: {on: create, times: 2}}"), "--wait")
	sp.AwaitMetric(1, "time_to_ready_seconds_count", ofSim)
	sp.AwaitMetric(2, "passes_total", ofSim, `outcome="failed"`)
	sp.AwaitMetric(2, "provider_errors_total", ofSim, `verb="create"`, `class="retry"`)
	sp.AwaitMetric(3, "provider_call_duration_seconds_count", ofSim, `verb="create"`)
	sp.AwaitMetric(0, "drift_found_total")

	server.SQL("ALTER ROLE telltale CONNECTION LIMIT 1")
	sp.Eventually("the limit", "5", server.Asking("SELECT rolconnlimit FROM pg_roles WHERE rolname = 'telltale'"))
	sp.AwaitMetric(1, "drift_found_total", ofPostgres)
	sp.AwaitMetric(1, "drift_repaired_total", ofPostgres)
	sp.AwaitMetric(1, "time_to_ready_seconds_count", ofPostgres)
	for _, p := range sp.Processes {
		if page := sp.Scrape(p); strings.Contains(page, "telltale") || !strings.Contains(page, "setpoint_build_info") {
			t.Errorf("the metrics of %s name a resource, or are missing:\n%s", p.LogFile, page)
		}
	}
	sp.AwaitMetric(2, "workers")
	if status := sp.Run("status"); strings.Contains(status, "warning") ||
		!e2e.ContainsAll(status, "postgres", sim.Address, "edit") {
		t.Errorf("the status of a healthy installation is:\n%s", status)
	}

	sim.Kill()
	sp.AwaitPositive("provider_errors_total", ofSim, `verb="check"`)
	sp.StopWorkers()
	sp.Apply(e2e.Widget("a", "forProvider: {}") + e2e.Widget("b", "forProvider: {}"))
	sp.AwaitMetric(0, "workers")
	sp.AwaitPositive("queue_oldest_seconds", `lane="edit"`)
	sp.AwaitPositive("sweep_lag_seconds")
	sp.Equal("whether the two are queued",
		fmt.Sprint(sp.Metric("queue_depth", `lane="edit"`, `state="queued"`) >= 2), "true")
	sp.Mentions(sp.Run("status"), "warning: no worker is running")

	sp.NATS.Stop()
	sp.Apply(e2e.Widget("c", "forProvider: {}"))
	sp.AwaitMetric(0, "bus_connected")
	sp.AwaitPositive("relay_lag_seconds")
	sp.Mentions(sp.Run("status"), "cannot reach NATS")
	sp.Must(sp.StartNATS(t.Context(), "nats"))
	sp.AwaitMetric(0, "relay_backlog")
}

func TestTraceShowsPassesWithoutABackend(t *testing.T) {
	t.Parallel()
	sp := e2e.StartWithSim(t)
	const latency = 200 * time.Millisecond
	sp.Apply(e2e.Widget("w", "forProvider: {latency: 200ms, fail: {on: create, times: 1, message: the disk is full}}"),
		"--wait")

	var got struct {
		Items []struct {
			Attempt       int
			Worker, Error string
			Steps         []struct {
				Name    string
				Seconds float64
			}
		}
	}
	printed := sp.Run("trace", "widget/w", "--last", "0", "-o", "json")
	sp.Must(json.Unmarshal([]byte(printed), &got))
	if len(got.Items) < 2 {
		t.Fatalf("want a failed pass and a later one:\n%s", printed)
	}
	first, second := got.Items[len(got.Items)-1], got.Items[len(got.Items)-2]
	sp.Equal("the attempts", fmt.Sprint(first.Attempt, second.Attempt), "1 2")
	sp.Mentions(first.Error, "the disk is full")
	sp.Equal("the second error", second.Error, "")
	sp.Mentions(sp.Run("status"), first.Worker)
	var steps []string
	for _, s := range first.Steps {
		steps = append(steps, s.Name)
		if s.Name == "create" && s.Seconds < latency.Seconds() {
			t.Errorf("a create of at least %s is said to have taken %f s", latency, s.Seconds)
		}
	}
	sp.Equal("the steps", strings.Join(steps, " "), "queued claimed observe mark create report")
	sp.Mentions(sp.Run("trace", "widget/w"), "attempt 2", "the disk is full", "observe", "#")

	sp.AwaitPolls(1)
	before := e2e.Query(t, sp.DatabaseURL, "SELECT md5(string_agg(e::text, '' ORDER BY e::text)) FROM events e")
	sp.AwaitPolls(2)
	sp.Equal("the events after quiet polls",
		e2e.Query(t, sp.DatabaseURL, "SELECT md5(string_agg(e::text, '' ORDER BY e::text)) FROM events e"), before)
	sp.Mentions(sp.RunFailing("", "trace", "widget/absent"), "not found")
}
