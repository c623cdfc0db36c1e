package providers

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// StartSpan starts the span for one resource's part in a call. The verb is the method's name in lower case.
func StartSpan(ctx context.Context, tracer trace.Tracer, verb, address string) (context.Context, trace.Span) {
	ctx, span := tracer.Start(ctx, verb, trace.WithSpanKind(trace.SpanKindClient))
	if span.IsRecording() {
		method := providerv1.ProviderService_ServiceDesc.ServiceName + "/" + strings.ToUpper(verb[:1]) + verb[1:]
		span.SetAttributes(
			attribute.String("rpc.system.name", "grpc"),
			attribute.String("rpc.method", method),
			attribute.String("server.address", address))
	}
	return ctx, span
}
