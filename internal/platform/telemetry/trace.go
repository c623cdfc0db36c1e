// Package telemetry gives each service its traces and logs.
//
// Nothing here is global, since `setpoint dev` runs many services in one process.
package telemetry

import (
	"context"
	"os"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"cmp"
)

// Scope is the instrumentation scope of Setpoint's own spans.
const Scope = "github.com/setpoint/setpoint"

// TracingRequested reports whether the standard OTEL_* variables turn tracing on, by naming an exporter or an OTLP
// endpoint.
func TracingRequested() bool {
	exporter := os.Getenv("OTEL_TRACES_EXPORTER")
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || exporter == "none" {
		return false
	}
	return exporter != "" || OTLPSetting("ENDPOINT") != ""
}

// OTLPSetting returns the value of OTEL_EXPORTER_OTLP_TRACES_NAME, or else of OTEL_EXPORTER_OTLP_NAME.
func OTLPSetting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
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

// Continue starts a span below traceparent. Without a traceparent it returns a no-op span, so that untraced work,
// such as a sweep, stays untraced.
func Continue(
	ctx context.Context, tracer trace.Tracer, traceparent, name string, options ...trace.SpanStartOption,
) (context.Context, trace.Span) {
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
