// Package traceexport exports spans over OTLP.
//
// It is separate from the package telemetry so that the provider SDK, which only records spans, does not depend on
// the exporters.
package traceexport

import (
	"context"
	"fmt"
	"os"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/setpoint/setpoint/internal/platform/telemetry"
	"github.com/setpoint/setpoint/internal/platform/version"
)

// New returns the tracer provider that the standard OTEL_* variables ask for, and a function that flushes and stops
// it. If they do not turn tracing on, the provider does nothing.
func New(ctx context.Context, service string) (trace.TracerProvider, func(context.Context) error, error) {
	if !telemetry.TracingRequested() {
		return noop.NewTracerProvider(), func(context.Context) error { return nil }, nil
	}
	exporter, err := newExporter(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("set up tracing: %w", err)
	}
	identity, err := resource.New(ctx,
		resource.WithAttributes(
			attribute.String("service.name", service),
			attribute.String("service.version", version.String())),
		resource.WithTelemetrySDK(), resource.WithProcessPID(), resource.WithFromEnv())
	if err != nil {
		return nil, nil, fmt.Errorf("set up tracing: %w", err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(identity))
	return provider, provider.Shutdown, nil
}

func newExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	if name := os.Getenv("OTEL_TRACES_EXPORTER"); name != "" && name != "otlp" {
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q; use otlp or none", name)
	}
	// Users often give an endpoint and no protocol. 4317 is OTLP's gRPC port.
	onGRPCPort := strings.HasSuffix(strings.TrimSuffix(telemetry.OTLPSetting("ENDPOINT"), "/"), ":4317")
	switch protocol := telemetry.OTLPSetting("PROTOCOL"); {
	case protocol == "grpc", protocol == "" && onGRPCPort:
		return otlptracegrpc.New(ctx)
	case protocol == "http/protobuf", protocol == "":
		return otlptracehttp.New(ctx)
	default:
		return nil, fmt.Errorf("the OTLP protocol is %q; use grpc or http/protobuf", protocol)
	}
}
