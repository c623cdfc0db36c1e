package providers

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// StartSpan starts the span of one resource's part in a call, whose verb is its method in lower case.
func StartSpan(ctx context.Context, tracer trace.Tracer, verb, address string) (context.Context, trace.Span) {
	ctx, span := tracer.Start(ctx, verb, trace.WithSpanKind(trace.SpanKindClient))
	if span.IsRecording() {
		span.SetAttributes(
			attribute.String("rpc.system.name", "grpc"),
			attribute.String("rpc.method", providerv1.ProviderService_ServiceDesc.ServiceName+"/"+strings.ToUpper(verb[:1])+verb[1:]),
			attribute.String("server.address", address))
	}
	return ctx, span
}
