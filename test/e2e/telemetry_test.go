package e2e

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
	c, server := &collector{}, grpc.NewServer()
	collectorv1.RegisterTraceServiceServer(server, c)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return c, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + listener.Addr().String(), "OTEL_EXPORTER_OTLP_PROTOCOL=grpc", "OTEL_BSP_SCHEDULE_DELAY=50"}
}

func (c *collector) Export(_ context.Context, request *collectorv1.ExportTraceServiceRequest) (*collectorv1.ExportTraceServiceResponse, error) {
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

func (w *world) traceOfEvent(name, reason string) string {
	w.t.Helper()
	return query(w.t, w.DatabaseURL, "SELECT trace_id FROM events WHERE key LIKE "+literal("%/"+name)+" AND reason = "+literal(reason))
}

func TestOneTraceRunsFromApplyToReport(t *testing.T) {
	t.Parallel()
	traces, env := startCollector(t)
	w := simWorld(t, env...)

	// The applies pile up while no worker runs, so their calls are batched.
	const applies = 12
	w.stopWorkers()
	for i := range applies {
		w.apply(widget(fmt.Sprint("w", i), "forProvider: {}"))
	}
	worker := w.startWorker()
	w.run("wait", "--for=condition=Ready", "widgets", "--all")

	const pass = " > cli: " + api + "/Apply > state: " + api + "/Apply > state: store commit > state: relay publish SETPOINT_WORK > worker: reconcile"
	seen := map[string]bool{}
	for i := range applies {
		id := w.traceOfEvent(fmt.Sprint("w", i), "CreatedExternalResource")
		w.eventually("the trace", "whole", func() string {
			paths := traces.paths(id)
			if containsAll(paths, pass+" > worker: claim", pass+" > worker: observe > provider-sim: ", pass+" > state: store mark",
				pass+" > worker: create > provider-sim: ", pass+" > state: store report > state: relay publish SETPOINT_CHANGES") {
				return "whole"
			}
			return paths
		})
		w.mentions(string(worker.Log()), `"trace_id":"`+id+`"`)
		seen[id] = true
	}
	w.equal("the number of traces", fmt.Sprint(len(seen)), fmt.Sprint(applies))

	passes := func() string {
		return fmt.Sprint(len(slices.DeleteFunc(traces.all(), func(s span) bool { return s.service != "setpoint-worker" && s.service != "setpoint-provider-sim" })))
	}
	w.awaitPolls(1)
	before := passes()
	w.awaitPolls(2)
	w.equal("the spans after quiet polls", passes(), before)
}

func TestEchoedPasswordShowsNowhere(t *testing.T) {
	t.Parallel()
	const password = "hunter2-Zq8w-very-secret"
	traces, env := startCollector(t)
	w, server := postgresWorld(t, env...)
	w.startProvider("sim")
	listener, err := nats.Connect(w.NATS.URL())
	w.check(err)
	defer listener.Close()
	messages, err := listener.SubscribeSync("setpoint.>")
	w.check(err)
	w.check(listener.Flush())

	w.apply(secret("leaky", password) +
		widget("leaky", "forProvider: {password: {$from: secret/leaky, key: password}, fail: {on: create, message: cannot log in, echoPassword: true}}"))
	w.run("apply", "-f", quickstart, "--wait")
	w.mentions(w.awaitSynced("widget/leaky", "ReconcileError"), "cannot log in", "[redacted]")
	w.eventually("whether the failure was traced", "true", func() string { return fmt.Sprint(strings.Contains(fmt.Sprint(traces.all()), "cannot log in")) })

	dump, err := exec.Command(filepath.Join(server.BinDir(), "pg_dump"), w.DatabaseURL).Output()
	w.check(err)
	places := map[string]string{
		"the database dump": string(dump),
		"the change log":    w.decompressed(),
		"the traces":        fmt.Sprint(traces.all()),
		"the resources":     w.run("get", "widgets,roles,secrets,providerconfigs.postgres", "-o", "yaml") + w.run("describe", "widget/leaky") + w.run("describe", "secret/leaky"),
		"the events":        w.run("events"),
	}
	for _, p := range w.Processes {
		places[p.LogFile] = string(p.Log())
	}
	for pending, _, _ := messages.Pending(); pending > 0; pending-- {
		msg, err := messages.NextMsg(patience)
		w.check(err)
		places["the bus"] += fmt.Sprint(msg.Header, string(msg.Data))
	}
	// These show that the search looks in the right places, and in the right encodings.
	w.mentions(places["the bus"], "leaky")
	w.mentions(places["the change log"], "cannot log in")
	w.mentions(places["the database dump"], hex.EncodeToString([]byte("cannot log in")))

	for _, value := range []string{password, managerPassword, w.get("secret/app-credentials").GetStringData()["password"]} {
		for _, form := range []string{value, hex.EncodeToString([]byte(value)), base64.RawStdEncoding.EncodeToString([]byte(value))} {
			for place, text := range places {
				if strings.Contains(text, form) {
					t.Errorf("%s holds %q as %q", place, value, form)
				}
			}
		}
	}
}
