//go:build jaeger

package operations_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/test/e2e"
)

func TestJaegerShowsAnApplyAsOneTrace(t *testing.T) {
	endpoint := os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")
	jaeger := cmp.Or(os.Getenv("JAEGER_URL"), "http://127.0.0.1:16686")
	if endpoint == "" {
		t.Fatal("set OTEL_EXPORTER_OTLP_ENDPOINT to where Jaeger takes spans")
	}
	sp := e2e.StartWithSim(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+endpoint,
		"OTEL_EXPORTER_OTLP_PROTOCOL="+os.Getenv("OTEL_EXPORTER_OTLP_PROTOCOL"), "OTEL_BSP_SCHEDULE_DELAY=50")
	sp.AddProvider("compose")
	sp.Apply(pair, "--wait")
	sp.Apply(e2e.Manifest("example.com/v1", "Pair", "p", ""), "--wait")
	id := sp.Run("trace", "widget/p-second", "--last", "1", "-o", "jsonpath={.items[0].traceId}")

	const want = "1 root, 3 creates, in setpoint-cli setpoint-provider-compose setpoint-provider-sim setpoint-state " +
		"setpoint-worker"
	sp.Eventually("the trace "+id, want, func() string {
		var found struct {
			Data []struct {
				Spans []struct {
					SpanID, OperationName, ProcessID string
					References                       []struct{ RefType, SpanID string }
				}
				Processes map[string]struct{ ServiceName string }
			}
		}
		reply := sp.Fetch(jaeger + "/api/traces/" + id)
		if err := json.Unmarshal([]byte(reply), &found); err != nil || len(found.Data) != 1 {
			return reply
		}
		trace := found.Data[0]
		present := map[string]bool{}
		services := map[string]bool{}
		for _, s := range trace.Spans {
			present[s.SpanID] = true
		}
		var roots, creates int
		for _, s := range trace.Spans {
			service := trace.Processes[s.ProcessID].ServiceName
			services[service] = true
			if service == "setpoint-worker" && s.OperationName == "create" {
				creates++
			}
			if !slices.ContainsFunc(s.References,
				func(r struct{ RefType, SpanID string }) bool { return r.RefType == "CHILD_OF" && present[r.SpanID] }) {
				roots++
			}
		}
		return fmt.Sprintf("%d root, %d creates, in %s", roots, creates,
			strings.Join(slices.Sorted(maps.Keys(services)), " "))
	})
}
