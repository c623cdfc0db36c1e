// Package telemetry gives each service its traces and logs.
//
// Nothing here is global, since `setpoint dev` runs many services in one process.
package telemetry

import (
	"context"
	"fmt"
	"os"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/setpoint/setpoint/internal/platform/version"
)

// Scope is the instrumentation scope of Setpoint's own spans.
const Scope = "github.com/setpoint/setpoint"

// NewTracing returns the tracer provider that the standard OTEL_* variables ask
// for, and a function that flushes and stops it. Tracing is off unless they name
// an OTLP endpoint or the otlp exporter.
func NewTracing(ctx context.Context, service string) (trace.TracerProvider, func(context.Context) error, error) {
	exporter, err := newExporter(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("set up tracing: %w", err)
	}
	if exporter == nil {
		return noop.NewTracerProvider(), func(context.Context) error { return nil }, nil
	}
	identity, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", service), attribute.String("service.version", version.String())),
		resource.WithTelemetrySDK(), resource.WithProcessPID(), resource.WithFromEnv())
	if err != nil {
		return nil, nil, fmt.Errorf("set up tracing: %w", err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(identity))
	return provider, provider.Shutdown, nil
}

func newExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	name := os.Getenv("OTEL_TRACES_EXPORTER")
	endpoint := otlpSetting("ENDPOINT")
	switch {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"), name == "none", name == "" && endpoint == "":
		return nil, nil
	case name != "" && name != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q; use otlp or none", name)
	}
	// People often give an endpoint and no protocol; 4317 is OTLP's gRPC port.
	switch protocol := otlpSetting("PROTOCOL"); {
	case protocol == "grpc", protocol == "" && strings.HasSuffix(strings.TrimSuffix(endpoint, "/"), ":4317"):
		return otlptracegrpc.New(ctx)
	case protocol == "http/protobuf", protocol == "":
		return otlptracehttp.New(ctx)
	default:
		return nil, fmt.Errorf("the OTLP protocol is %q; use grpc or http/protobuf", protocol)
	}
}

func otlpSetting(name string) string {
	if value := os.Getenv("OTEL_EXPORTER_OTLP_TRACES_" + name); value != "" {
		return value
	}
	return os.Getenv("OTEL_EXPORTER_OTLP_" + name)
}

// Traceparent returns the W3C form of the span in ctx, or "". It is how a trace
// crosses a table, a queue or a batched call.
func Traceparent(ctx context.Context) string {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier["traceparent"]
}

// WithParent returns ctx with the span that traceparent names as its parent. An
// empty or broken traceparent leaves ctx as it is.
func WithParent(ctx context.Context, traceparent string) context.Context {
	if traceparent == "" {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": traceparent})
}

// Continue starts a span below traceparent. Without a traceparent it starts none
// and returns a span that does nothing, so untraced work such as a sweep stays so.
func Continue(ctx context.Context, tracer trace.Tracer, traceparent, name string, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	if traceparent == "" {
		return ctx, noop.Span{}
	}
	return tracer.Start(WithParent(ctx, traceparent), name, options...)
}

// SpanOf returns the span that a traceparent names, which is not valid if there is none.
func SpanOf(traceparent string) trace.SpanContext {
	return trace.SpanContextFromContext(WithParent(context.Background(), traceparent))
}

// TraceID returns the id of the trace that traceparent belongs to, or "".
func TraceID(traceparent string) string {
	if span := SpanOf(traceparent); span.IsValid() {
		return span.TraceID().String()
	}
	return ""
}
