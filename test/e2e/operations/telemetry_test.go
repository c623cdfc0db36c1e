package operations_test

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	collectorv1 "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"

	"github.com/setpoint/setpoint/test/e2e"
)

// collector receives spans over OTLP, as a tracing backend would.
type collector struct {
	collectorv1.UnimplementedTraceServiceServer

	mu    sync.Mutex
	spans []span
}

type span struct {
	*tracev1.Span
	service string
}

// startCollector also returns the variables that send traces to it.
func startCollector(t *testing.T) (*collector, []string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	c := &collector{}
	server := grpc.NewServer()
	collectorv1.RegisterTraceServiceServer(server, c)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return c, []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + listener.Addr().String(),
		"OTEL_EXPORTER_OTLP_PROTOCOL=grpc", "OTEL_BSP_SCHEDULE_DELAY=50",
	}
}

func (c *collector) Export(
	_ context.Context, request *collectorv1.ExportTraceServiceRequest,
) (*collectorv1.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range request.GetResourceSpans() {
		var service string
		for _, attribute := range resource.GetResource().GetAttributes() {
			if attribute.GetKey() == "service.name" {
				service = attribute.GetValue().GetStringValue()
			}
		}
		for _, scope := range resource.GetScopeSpans() {
			for _, s := range scope.GetSpans() {
				c.spans = append(c.spans, span{s, service})
			}
		}
	}
	return &collectorv1.ExportTraceServiceResponse{}, nil
}

func (c *collector) all() []span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.spans)
}

// paths returns, for each span of a trace, the spans that lead to it from the root.
func (c *collector) paths(traceID string) string {
	byID := map[string]span{}
	for _, s := range c.all() {
		if hex.EncodeToString(s.GetTraceId()) == traceID {
			byID[string(s.GetSpanId())] = s
		}
	}
	var paths []string
	for _, s := range byID {
		var path string
		for ok := true; ok; s, ok = byID[string(s.GetParentSpanId())] {
			path = fmt.Sprintf(" > %s: %s%s", strings.TrimPrefix(s.service, "setpoint-"), s.GetName(), path)
		}
		paths = append(paths, path)
	}
	slices.Sort(paths)
	return strings.Join(paths, "\n")
}

func traceOfEvent(sp *e2e.Setpoint, name, reason string) string {
	sp.T.Helper()
	return e2e.Query(sp.T, sp.DatabaseURL,
		"SELECT trace_id FROM events WHERE key LIKE "+e2e.SQLLiteral("%/"+name)+" AND reason = "+e2e.SQLLiteral(reason))
}

func TestOneTraceRunsFromApplyToReport(t *testing.T) {
	t.Parallel()
	traces, env := startCollector(t)
	sp := e2e.StartWithSim(t, env...)

	// The applies pile up while no worker runs, so their calls are batched.
	const applies = 12
	sp.StopWorkers()
	for i := range applies {
		sp.Apply(e2e.Widget(fmt.Sprint("w", i), "forProvider: {}"))
	}
	worker := sp.AddWorker()
	sp.Run("wait", "--for=condition=Ready", "widgets", "--all")

	const pass = " > cli: " + api + "/Apply > state: " + api + "/Apply > state: store commit > state: " +
		"relay publish SETPOINT_WORK > worker: reconcile"
	seen := map[string]bool{}
	for i := range applies {
		id := traceOfEvent(sp, fmt.Sprint("w", i), "CreatedExternalResource")
		sp.EventuallyMentions("the trace", func() string { return traces.paths(id) },
			pass+" > worker: claim",
			pass+" > worker: observe > provider-sim: ",
			pass+" > state: store mark",
			pass+" > worker: create > provider-sim: ",
			pass+" > state: store report > state: relay publish SETPOINT_CHANGES")
		sp.Mentions(string(worker.Log()), `"trace_id":"`+id+`"`)
		seen[id] = true
	}
	sp.Equal("the number of traces", fmt.Sprint(len(seen)), fmt.Sprint(applies))

	passes := func() string {
		return fmt.Sprint(len(slices.DeleteFunc(traces.all(),
			func(s span) bool { return s.service != "setpoint-worker" && s.service != "setpoint-provider-sim" })))
	}
	sp.AwaitPolls(1)
	before := passes()
	sp.AwaitPolls(2)
	sp.Equal("the spans after quiet polls", passes(), before)
}

func TestEchoedPasswordShowsNowhere(t *testing.T) {
	t.Parallel()
	const password = "hunter2-Zq8w-very-secret"
	traces, env := startCollector(t)
	sp, server := e2e.StartWithPostgres(t, env...)
	sp.AddProvider("sim")
	listener, err := nats.Connect(sp.NATS.URL())
	sp.Must(err)
	defer listener.Close()
	messages, err := listener.SubscribeSync("setpoint.>")
	sp.Must(err)
	sp.Must(listener.Flush())

	sp.Apply(e2e.Secret("leaky", password) +
		e2e.Widget("leaky", "forProvider: {password: {$from: secret/leaky, key: password}, fail: {on: create, "+
			"message: cannot log in, echoPassword: true}}"))
	sp.Run("apply", "-f", e2e.Quickstart, "--wait")
	sp.Mentions(sp.AwaitSynced("widget/leaky", "ReconcileError"), "cannot log in", "[redacted]")
	sp.EventuallyMentions("the traces", func() string { return fmt.Sprint(traces.all()) }, "cannot log in")

	dump, err := exec.Command(filepath.Join(server.BinDir(), "pg_dump"), sp.DatabaseURL).Output()
	sp.Must(err)
	places := map[string]string{
		"the database dump": string(dump),
		"the change log":    sp.DecompressedLog(),
		"the traces":        fmt.Sprint(traces.all()),
		"the resources": sp.Run("get", "widgets,roles,secrets,providerconfigs.postgres", "-o", "yaml") +
			sp.Run("describe", "widget/leaky") + sp.Run("describe", "secret/leaky"),
		"the events": sp.Run("events"),
	}
	for _, p := range sp.Processes {
		places[p.LogFile] = string(p.Log())
	}
	for pending, _, _ := messages.Pending(); pending > 0; pending-- {
		msg, err := messages.NextMsg(e2e.Patience)
		sp.Must(err)
		places["the bus"] += fmt.Sprint(msg.Header, string(msg.Data))
	}
	// These show that the search looks in the right places, and in the right encodings.
	sp.Mentions(places["the bus"], "leaky")
	sp.Mentions(places["the change log"], "cannot log in")
	sp.Mentions(places["the database dump"], hex.EncodeToString([]byte("cannot log in")))

	for _, value := range []string{
		password, e2e.ManagerPassword, sp.Get("secret/app-credentials").GetStringData()["password"],
	} {
		for _, form := range []string{
			value, hex.EncodeToString([]byte(value)), base64.RawStdEncoding.EncodeToString([]byte(value)),
		} {
			for place, text := range places {
				if strings.Contains(text, form) {
					t.Errorf("%s holds %q as %q", place, value, form)
				}
			}
		}
	}
}
