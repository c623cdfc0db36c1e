package provider_test

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/setpoint/setpoint/internal/platform/rpc"
	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

func TestTheSDKDoesNotDependOnPrometheusOrTheOTLPExporters(t *testing.T) {
	t.Parallel()
	for dir, patterns := range map[string][]string{".": {"./...", "../client"}, "../../examples/provider": {"."}} {
		list := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps"}, patterns...)...)
		list.Dir = dir
		out, err := list.CombinedOutput()
		if err != nil || !strings.Contains(string(out), "/libs/provider\n") {
			t.Fatalf("go list in %s: %v\n%s", dir, err, out)
		}
		for dependency := range strings.FieldsSeq(string(out)) {
			if strings.Contains(dependency, "prometheus") || strings.Contains(dependency, "/otlp") {
				t.Errorf("%v in %s depends on %s", patterns, dir, dependency)
			}
		}
	}
}

// monitoredRun is what the example program gave to its monitoring.
type monitoredRun struct {
	metrics, log string
	exported     bool
}

// observeWithTracing runs the example program with an OTLP endpoint, and sends it one traced Observe.
func observeWithTracing(t *testing.T, variables ...string) monitoredRun {
	var exported atomic.Bool
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "provider.Observe") {
			exported.Store(true)
		}
	}))
	defer collector.Close()

	cmd := example(t, "token", "--health-listen", "127.0.0.1:0")
	cmd.Env = append(cmd.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL)
	cmd.Env = append(cmd.Env, variables...)
	log := bufio.NewReader(must(cmd.StderrPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var listening struct{ Address, Health string }
	if err := json.Unmarshal(must(log.ReadBytes('\n')), &listening); err != nil {
		t.Fatal(err)
	}

	conn := must(rpc.Dial(listening.Address, "token"))
	defer func() { _ = conn.Close() }()
	note := resource("todo")
	note.Traceparent = traceparent
	config := string(must(json.Marshal(Config{t.TempDir()})))
	stream := must(pb.NewProviderServiceClient(conn).Observe(t.Context(), &pb.ObserveRequest{
		Scope:     &pb.Scope{ApiVersion: "notes.example.com/v1", Kind: "Note", Config: config},
		Resources: []*pb.Resource{note},
	}))
	must(stream.Recv())
	_, _ = stream.Recv() // The call has been counted once its stream has ended.

	request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+listening.Health+"/metrics", nil))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	run := monitoredRun{metrics: string(must(io.ReadAll(response.Body)))}

	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	run.log = string(must(io.ReadAll(log)))
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	run.exported = exported.Load()
	return run
}

func TestMonitoringServesMetricsAndExportsTraces(t *testing.T) {
	t.Parallel()
	run := observeWithTracing(t, withMonitoring+"=1")
	for _, want := range []string{
		"setpoint_observations_total 1", `setpoint_rpc_calls_total{code="OK",method="Observe"} 1`,
	} {
		if !strings.Contains(run.metrics, want) {
			t.Errorf("the metrics lack %s:\n%s", want, run.metrics)
		}
	}
	if !run.exported || strings.Contains(run.log, "monitoring.Enable") {
		t.Errorf("exported: %t; log: %s", run.exported, run.log)
	}
}

func TestWithoutMonitoringTheOTELVariablesCauseAWarning(t *testing.T) {
	t.Parallel()
	if run := observeWithTracing(t); run.exported || !strings.Contains(run.log, "monitoring.Enable") {
		t.Errorf("exported: %t; log: %s", run.exported, run.log)
	}
}
