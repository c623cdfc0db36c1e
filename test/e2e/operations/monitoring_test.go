//go:build monitoring

package operations_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/internal/testkit/wait"
	"github.com/setpoint/setpoint/test/e2e"
)

const (
	alertRules = "../../../deploy/prometheus/alerts.yaml"
	alertTests = "../../../deploy/prometheus/alerts_test.yaml"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestMonitoringAlertsAreTestedAndExplained(t *testing.T) {
	for _, args := range [][]string{{"check", "rules", alertRules}, {"test", "rules", alertTests}} {
		if out, err := exec.CommandContext(t.Context(), "promtool", args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, out)
		}
	}
	tests := readFile(t, alertTests)
	manual := readFile(t, "../../../docs/reference/alerts.md")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(readFile(t, alertRules), -1) {
		if !strings.Contains(tests, "alertname: "+alert[1]+"\n        exp_alerts:") {
			t.Errorf("no test fires %s", alert[1])
		}
		if !strings.Contains(manual, "`"+alert[1]+"`") {
			t.Errorf("docs/reference/alerts.md does not say what to do about %s", alert[1])
		}
	}
}

// prometheus is a real Prometheus server that scrapes an installation.
type prometheus struct {
	sp  *e2e.Setpoint
	url string
}

func startPrometheus(sp *e2e.Setpoint, jobs map[string][]*stack.Process) prometheus {
	rules, err := filepath.Abs(alertRules)
	sp.Must(err)
	config := fmt.Sprintf(
		"global: {scrape_interval: 500ms, evaluation_interval: 1s}\nrule_files: [%q]\nscrape_configs:\n", rules)
	for job, processes := range jobs {
		config += fmt.Sprintf("  - job_name: %s\n    static_configs:\n", job)
		for _, p := range processes {
			config += fmt.Sprintf("      - targets: [%q]\n", p.Health)
		}
	}
	dir := sp.T.TempDir()
	address := fmt.Sprint("127.0.0.1:", stack.FreePort())
	sp.Must(os.WriteFile(filepath.Join(dir, "prometheus.yaml"), []byte(config), 0o600))
	cmd := exec.CommandContext(sp.T.Context(), "prometheus", "--config.file=prometheus.yaml", "--storage.tsdb.path=data",
		"--web.listen-address="+address, "--enable-feature=exemplar-storage")
	cmd.Dir = dir
	sp.Must(cmd.Start())
	sp.T.Cleanup(func() { _ = cmd.Wait() })
	wait.Until(sp.T, "Prometheus to listen", func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return prometheus{sp, "http://" + address + "/api/v1/"}
}

// values returns the numbers that a query gives now. One that cannot be answered gives none.
func (p prometheus) values(expr string) (values []string, reply string) {
	reply = p.sp.Fetch(p.url + "query?query=" + url.QueryEscape(expr))
	var parsed struct {
		Data struct {
			Result []struct{ Value [2]json.Number }
		}
	}
	// NaN is what a quantile of nothing gives, and is no number in JSON.
	_ = json.Unmarshal([]byte(strings.ReplaceAll(reply, `"NaN"`, "null")), &parsed)
	for _, series := range parsed.Data.Result {
		if value := series.Value[1]; value != "" {
			values = append(values, value.String())
		}
	}
	return values, reply
}

func (p prometheus) awaitData(what, expr string, nonZero bool) {
	p.sp.T.Helper()
	p.sp.Eventually(what+", "+expr+",", "data", func() string {
		values, reply := p.values(expr)
		if slices.ContainsFunc(values, func(v string) bool { return v != "0" || !nonZero }) {
			return "data"
		}
		return reply
	})
}

func (p prometheus) exemplars(expr string) (traceIDs []string) {
	var parsed struct {
		Data []struct {
			Exemplars []struct{ Labels map[string]string }
		}
	}
	p.sp.Must(json.Unmarshal([]byte(p.sp.Fetch(p.url+"query_exemplars?query="+url.QueryEscape(expr))), &parsed))
	for _, series := range parsed.Data {
		for _, e := range series.Exemplars {
			traceIDs = append(traceIDs, e.Labels["trace_id"])
		}
	}
	return traceIDs
}

type chart struct {
	Title   string
	Targets []struct {
		Expr     string
		Exemplar bool
	}
}

func dashboardPanels(sp *e2e.Setpoint) (panels []chart) {
	files, err := filepath.Glob("../../../deploy/grafana/dashboards/*.json")
	sp.Must(err)
	sp.Equal("the number of dashboards", fmt.Sprint(len(files)), "3")
	for _, file := range files {
		var dashboard struct{ Panels []chart }
		sp.Must(json.Unmarshal([]byte(readFile(sp.T, file)), &dashboard))
		panels = append(panels, dashboard.Panels...)
	}
	return panels
}

func TestMonitoringAlertsOnHeldStepsAndMissingResources(t *testing.T) {
	sp, server := e2e.StartWithNATS(t)
	p := startPrometheus(sp, map[string][]*stack.Process{"setpoint-state": {sp.State}})
	stream := func(name string, maxMsgs int) string {
		return e2e.NATSManifest("Stream", name, fmt.Sprintf("forProvider: {subjects: [%s], maxMsgs: %d}", name, maxMsgs))
	}
	gauges := func() string {
		held, _ := p.values("setpoint_held_steps")
		missing, _ := p.values("setpoint_missing_resources")
		return fmt.Sprint(held, missing)
	}
	sp.Apply(stream("full", 10)+stream("vanishing", 10), "--wait")
	for range 2 {
		_, err := server.Publish(t.Context(), "full", nil)
		sp.Must(err)
	}
	sp.Eventually("the held steps and the missing resources", "[0] [0]", gauges)

	sp.Apply(stream("full", 1))
	sp.Must(server.DeleteStream(t.Context(), "vanishing"))
	sp.Eventually("the held steps and the missing resources", "[1] [1]", gauges)
	for _, alert := range []string{"SetpointStepsHeld", "SetpointResourcesMissing"} {
		p.awaitData("the alert", fmt.Sprintf("ALERTS{alertname=%q}", alert), true)
	}

	sp.Run("approve", "stream/full")
	sp.Run("resolve", "stream/vanishing", "--create")
	sp.Eventually("the held steps and the missing resources", "[0] [0]", gauges)
}

func TestMonitoringQueriesHaveData(t *testing.T) {
	traces, env := startCollector(t)
	sp, server := e2e.StartWithPostgres(t, env...)
	postgres := sp.Processes[len(sp.Processes)-1]
	sim := sp.AddProvider("sim")
	notifier, err := sp.Serve(t.Context(), []string{"notifier"})
	sp.Must(err)
	p := startPrometheus(sp, map[string][]*stack.Process{
		"setpoint-state": {sp.State}, "setpoint-worker": sp.Workers, "setpoint-provider": {postgres, sim},
		"setpoint-notifier": {notifier},
	})

	// A rate needs its series to be scraped before and after what it counts.
	for round := range 3 {
		var load strings.Builder
		for i := range 100 {
			load.WriteString(e2e.Widget(fmt.Sprint("w", round, "-", i), "forProvider: {latency: 5ms}"))
		}
		name := fmt.Sprint("r", round)
		sp.Apply(load.String()+e2e.Role(name, "forProvider: {connectionLimit: 5}")+
			e2e.Widget(name, "forProvider: {fail: {on: create, times: 2}}"), "--wait")
		server.SQL("ALTER ROLE " + name + " CONNECTION LIMIT 1")
		sp.AwaitEvent("role/"+name, "corrected drift")
		p.awaitData("the scrapes", fmt.Sprintf("count(timestamp(up == 1) > %d) == 6", time.Now().Unix()+1), true)
	}
	sp.Apply(e2e.Widget("broken", "forProvider: {fail: {on: create}}") +
		e2e.Widget("slow", "forProvider: {readyAfter: 1h}"))

	// On an installation that keeps up, these panels can be zero at every scrape.
	mayBeZero := []string{"Drifted", "Queued", "Slots in use", "Queue depth", "Oldest queued work", "Lag", "Leases"}
	variables := strings.NewReplacer("$__rate_interval", "10m", "$provider", ".*")
	for _, panel := range dashboardPanels(sp) {
		if len(panel.Targets) == 0 {
			t.Errorf("the panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			expr := variables.Replace(target.Expr)
			p.awaitData("the panel "+panel.Title, expr, !slices.Contains(mayBeZero, panel.Title))
			if target.Exemplar {
				sp.Eventually("whether an exemplar of "+panel.Title+" leads to a trace", "true", func() string {
					return fmt.Sprint(slices.ContainsFunc(p.exemplars(expr),
						func(id string) bool { return strings.Contains(traces.paths(id), "worker: reconcile") }))
				})
			}
		}
	}

	// The unit tests of the rules use made-up series, so this checks that the metric names are real.
	for _, metric := range regexp.MustCompile(`setpoint_\w+`).FindAllString(readFile(t, alertRules), -1) {
		p.awaitData("a metric of an alert", metric, false)
	}
	manual := readFile(t, "../../../docs/reference/metrics.md")
	for _, process := range sp.Processes {
		for _, metric := range regexp.MustCompile(`# TYPE setpoint_(\w+)`).FindAllStringSubmatch(sp.Scrape(process), -1) {
			if !strings.Contains(manual, "`"+metric[1]+"`") {
				t.Errorf("docs/reference/metrics.md does not list %s", metric[1])
			}
		}
	}
}
