package telemetry_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/setpoint/setpoint/internal/platform/telemetry"
	"github.com/setpoint/setpoint/internal/platform/traceexport"
)

const (
	traceID     = "0af7651916cd43dd8448eb211c80319c"
	traceparent = "00-" + traceID + "-b7ad6b7169203331-01"
)

func TestTraceCrossesAsText(t *testing.T) {
	if got := telemetry.Traceparent(telemetry.WithParent(t.Context(), traceparent)); got != traceparent ||
		telemetry.TraceID(got) != traceID {
		t.Errorf("got %q", got)
	}
	for _, none := range []string{"", "broken"} {
		if got := telemetry.Traceparent(telemetry.WithParent(t.Context(), none)) + telemetry.TraceID(none); got != "" {
			t.Errorf("%q: got %q", none, got)
		}
	}
}

func TestLogsCarryTheTraceID(t *testing.T) {
	for _, format := range []string{"json", "text"} {
		var out bytes.Buffer
		log, err := telemetry.NewLogger(&out, format, "info")
		if err != nil {
			t.Fatal(err)
		}
		log.With("a", "b").InfoContext(telemetry.WithParent(t.Context(), traceparent), "shown")
		log.Debug("hidden")
		if got := out.String(); !strings.Contains(got, traceID) || strings.Contains(got, "hidden") {
			t.Errorf("%s: got %s", format, got)
		}
	}
	for _, bad := range [][2]string{{"xml", "info"}, {"json", "loud"}} {
		if _, err := telemetry.NewLogger(io.Discard, bad[0], bad[1]); err == nil {
			t.Errorf("%v was accepted", bad)
		}
	}
}

func TestTracingFollowsTheStandardVariables(t *testing.T) {
	for _, c := range []struct{ name, variable, value, want string }{
		{"off by default", "OTEL_EXPORTER_OTLP_ENDPOINT", "", "off"},
		{"on with an endpoint", "OTEL_TRACES_EXPORTER", "", "exported"},
		{"off without an exporter", "OTEL_TRACES_EXPORTER", "none", "off"},
		{"off when disabled", "OTEL_SDK_DISABLED", "TRUE", "off"},
		{"an unknown exporter is refused", "OTEL_TRACES_EXPORTER", "zipkin", "refused"},
		{"an unknown protocol is refused", "OTEL_EXPORTER_OTLP_PROTOCOL", "smoke", "refused"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var exports atomic.Int32
			collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { exports.Add(1) }))
			defer collector.Close()
			for _, pair := range os.Environ() {
				if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "OTEL_") {
					t.Setenv(name, "")
				}
			}
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
			t.Setenv(c.variable, c.value)

			provider, stop, err := traceexport.New(t.Context(), "test")
			if (err != nil) != (c.want == "refused") {
				t.Fatalf("got %v, want it %s", err, c.want)
			}
			if err != nil {
				return
			}
			tracer := provider.Tracer(telemetry.Scope)
			if _, span := telemetry.Continue(t.Context(), tracer, "", "sweep"); span.IsRecording() {
				t.Error("untraced work started a trace")
			}
			_, span := telemetry.Continue(t.Context(), tracer, traceparent, "pass")
			if span.IsRecording() != (c.want == "exported") {
				t.Fatalf("recording is %v, want it %s", span.IsRecording(), c.want)
			}
			span.End()
			if err := stop(t.Context()); err != nil || (exports.Load() > 0) != (c.want == "exported") {
				t.Errorf("got %d exports, %v; want it %s", exports.Load(), err, c.want)
			}
		})
	}
}
