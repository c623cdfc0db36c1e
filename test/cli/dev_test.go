package cli_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"slices"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func startOwnDev(t *testing.T, flags ...string) *dev {
	t.Helper()
	d, err := startDev(flags...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := d.stop(); err != nil {
			t.Error(err)
		}
	})
	return d
}

func TestDevShowsWhatItAppliedAsReady(t *testing.T) {
	t.Parallel()
	d := startOwnDev(t, "-f", "../../examples/widget.yaml")
	table := regexp.MustCompile(`(?m)^NAME +READY +SYNCED.*\nwidget.sim.setpoint.dev/example +True +True`)
	if !eventually(func() bool { return table.MatchString(d.log()) }) {
		t.Error(d.log())
	}
}

func TestAWatchReportsAnotherStoresCursorAsExpired(t *testing.T) {
	ctx, u := newUser(t)
	other := startOwnDev(t)
	page, err := connect(t, other.server, other.token).List(ctx, &apiv1.ListRequest{})
	if err != nil {
		t.Fatal(err)
	}
	for _, err = range u.Watch(ctx, &apiv1.WatchRequest{Cursor: page.GetCursor()}) {
		if err == nil {
			break
		}
	}
	if !errors.Is(err, client.ErrCursorExpired) {
		t.Errorf("got %v", err)
	}
}

func TestACommandIsOneTraceFlushedAtExit(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var names []string
	traces := map[string]bool{}
	otlp := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var export collector.ExportTraceServiceRequest
		body, err := io.ReadAll(r.Body)
		if err := errors.Join(err, proto.Unmarshal(body, &export)); err != nil {
			t.Error(err)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, resource := range export.GetResourceSpans() {
			for _, scope := range resource.GetScopeSpans() {
				for _, span := range scope.GetSpans() {
					names, traces[string(span.GetTraceId())] = append(names, span.GetName()), true
				}
			}
		}
	}))
	defer otlp.Close()

	cmd := exec.CommandContext(t.Context(), shared.binary, "get", "widgets", "-n", unique())
	cmd.Env = []string{"HOME=" + shared.dev.home, "OTEL_EXPORTER_OTLP_ENDPOINT=" + otlp.URL}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	mu.Lock()
	defer mu.Unlock()
	if len(traces) != 1 || !slices.Contains(names, "setpoint get") ||
		!slices.Contains(names, "setpoint.api.v1.ResourceService/List") {
		t.Errorf("got %d traces with the spans %v", len(traces), names)
	}
}
