package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/testkit/stack"
)

func (w *world) fetch(url string) string {
	w.t.Helper()
	request, err := http.NewRequestWithContext(w.t.Context(), http.MethodGet, url, nil)
	w.check(err)
	response, err := http.DefaultClient.Do(request)
	w.check(err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	w.check(err)
	return string(body)
}

func (w *world) scrape(p *stack.Process) string { return w.fetch("http://" + p.Health + "/metrics") }

// metric adds up the series of a metric that have all the labels, over the running processes.
func (w *world) metric(name string, labels ...string) (sum float64) {
	w.t.Helper()
	for _, p := range w.Processes {
		if p.Exited() {
			continue
		}
		for line := range strings.Lines(w.scrape(p)) {
			series, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			if named, _, _ := strings.Cut(series, "{"); named == "setpoint_"+name && containsAll(series, labels...) {
				n, err := strconv.ParseFloat(value, 64)
				w.check(err)
				sum += n
			}
		}
	}
	return sum
}

func (w *world) awaitMetric(want float64, name string, labels ...string) {
	w.t.Helper()
	w.eventually(fmt.Sprint(name, labels), fmt.Sprint(want), func() string { return fmt.Sprint(w.metric(name, labels...)) })
}

func (w *world) awaitPositive(name string, labels ...string) {
	w.t.Helper()
	w.eventually(fmt.Sprint("whether there is any ", name, labels), "true", func() string { return fmt.Sprint(w.metric(name, labels...) > 0) })
}

func TestMetricsAndStatusTellWhatHappened(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	sim := w.startProvider("sim")
	const ofSim, ofPostgres = `provider="sim"`, `provider="postgres"`

	w.apply(role("telltale", "forProvider: {connectionLimit: 5}")+widget("telltale", "forProvider: {fail: {on: create, times: 2}}"), "--wait")
	w.awaitMetric(1, "time_to_ready_seconds_count", ofSim)
	w.awaitMetric(2, "passes_total", ofSim, `outcome="failed"`)
	w.awaitMetric(2, "provider_errors_total", ofSim, `verb="create"`, `class="retry"`)
	w.awaitMetric(3, "provider_call_duration_seconds_count", ofSim, `verb="create"`)
	w.awaitMetric(0, "drift_found_total")

	server.sql("ALTER ROLE telltale CONNECTION LIMIT 1")
	w.eventually("the limit", "5", server.asks("SELECT rolconnlimit FROM pg_roles WHERE rolname = 'telltale'"))
	w.awaitMetric(1, "drift_found_total", ofPostgres)
	w.awaitMetric(1, "drift_repaired_total", ofPostgres)
	w.awaitMetric(1, "time_to_ready_seconds_count", ofPostgres)
	for _, p := range w.Processes {
		if page := w.scrape(p); strings.Contains(page, "telltale") || !strings.Contains(page, "setpoint_build_info") {
			t.Errorf("the metrics of %s name a resource, or are missing:\n%s", p.LogFile, page)
		}
	}
	w.awaitMetric(2, "workers")
	if status := w.run("status"); strings.Contains(status, "warning") || !containsAll(status, "postgres", sim.Address, "edit") {
		t.Errorf("the status of a sound installation is:\n%s", status)
	}

	sim.Kill()
	w.awaitPositive("provider_errors_total", ofSim, `verb="check"`)
	w.stopWorkers()
	w.apply(widget("a", "forProvider: {}") + widget("b", "forProvider: {}"))
	w.awaitMetric(0, "workers")
	w.awaitPositive("queue_oldest_seconds", `lane="edit"`)
	w.awaitPositive("sweep_lag_seconds")
	w.equal("whether the two are queued", fmt.Sprint(w.metric("queue_depth", `lane="edit"`, `state="queued"`) >= 2), "true")
	w.mentions(w.run("status"), "warning: no worker is running")

	w.NATS.Stop()
	w.apply(widget("c", "forProvider: {}"))
	w.awaitMetric(0, "bus_connected")
	w.awaitPositive("relay_lag_seconds")
	w.mentions(w.run("status"), "cannot reach NATS")
	w.check(w.StartNATS(t.Context(), "nats"))
	w.awaitMetric(0, "relay_backlog")
}

func TestTraceShowsPassesWithoutABackend(t *testing.T) {
	t.Parallel()
	w := simWorld(t)
	const latency = 200 * time.Millisecond
	w.apply(widget("w", "forProvider: {latency: 200ms, fail: {on: create, times: 1, message: the disk is full}}"), "--wait")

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
	printed := w.run("trace", "widget/w", "--last", "0", "-o", "json")
	w.check(json.Unmarshal([]byte(printed), &got))
	if len(got.Items) < 2 {
		t.Fatalf("want a failed pass and a later one:\n%s", printed)
	}
	first, second := got.Items[len(got.Items)-1], got.Items[len(got.Items)-2]
	w.equal("the attempts", fmt.Sprint(first.Attempt, second.Attempt), "1 2")
	w.mentions(first.Error, "the disk is full")
	w.equal("the second error", second.Error, "")
	w.mentions(w.run("status"), first.Worker)
	var steps []string
	for _, s := range first.Steps {
		if steps = append(steps, s.Name); s.Name == "create" && s.Seconds < latency.Seconds() {
			t.Errorf("a create of at least %s is said to have taken %f s", latency, s.Seconds)
		}
	}
	w.equal("the steps", strings.Join(steps, " "), "queued claimed observe mark create report")
	w.mentions(w.run("trace", "widget/w"), "attempt 2", "the disk is full", "observe", "#")

	w.awaitPolls(1)
	before := query(t, w.DatabaseURL, "SELECT md5(string_agg(e::text, '' ORDER BY e::text)) FROM events e")
	w.awaitPolls(2)
	w.equal("the events after quiet polls", query(t, w.DatabaseURL, "SELECT md5(string_agg(e::text, '' ORDER BY e::text)) FROM events e"), before)
	w.mentions(w.refused("", "trace", "widget/absent"), "not found")
}
