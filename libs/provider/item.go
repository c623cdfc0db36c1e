package provider

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/platform/telemetry"
	"github.com/setpoint/setpoint/internal/resource/goschema"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

type verb string

const (
	verbObserve verb = "Observe"
	verbCreate  verb = "Create"
	verbUpdate  verb = "Update"
	verbDelete  verb = "Delete"
	verbSync    verb = "Sync"
)

// call is what the items of one request share.
type call struct {
	*service
	verb          verb
	scope         *providerv1.Scope
	configSecrets func() []string
}

// item is one resource of a call. It masks the secrets in all text that the provider returns for display.
type item struct {
	*call
	wire *providerv1.Resource
	span trace.Span
	// document is the spec as JSON, once it has been parsed.
	document map[string]any
	// secrets are the resource's secrets. The config's secrets are in the call.
	secrets []string
}

func (c *call) begin(ctx context.Context, wire *providerv1.Resource) (context.Context, *item) {
	ctx, span := telemetry.Continue(ctx, c.tracer, wire.GetTraceparent(),
		"provider."+string(c.verb), trace.WithSpanKind(trace.SpanKindServer))
	describeSpan(span, c.scope.GetKind(), wire.GetNamespace(), wire.GetName(), wire.GetUid())
	return ctx, &item{call: c, wire: wire, span: span}
}

func describeSpan(span trace.Span, kind, namespace, name, uid string) {
	if span.IsRecording() {
		span.SetAttributes(
			attribute.String("rpc.system.name", "grpc"),
			attribute.String("setpoint.kind", kind),
			attribute.String("setpoint.namespace", namespace),
			attribute.String("setpoint.name", name),
			attribute.String("setpoint.uid", uid))
	}
}

// decodeResource fills r from the item, and records the item's secrets.
func decodeResource[Spec any](it *item, spec *goschema.Type, traits *Traits, r *Resource[Spec]) error {
	wire := it.wire
	*r = Resource[Spec]{
		UID: wire.GetUid(), Namespace: wire.GetNamespace(), Name: wire.GetName(), ExternalName: wire.GetExternalName(),
		IdempotencyKey: wire.GetIdempotencyKey(), PrivateState: wire.GetPrivateState(), Owned: wire.GetOwned(),
		Claim:   wire.GetClaim(),
		Recheck: wire.GetRecheck(), Restored: wire.GetRestored(), ignored: wire.GetIgnored(),
	}
	if generated := wire.GetGeneratedSecrets(); len(generated) > 0 {
		r.GeneratedSecrets = make(map[string]Secret, len(generated))
		for name, value := range generated {
			r.GeneratedSecrets[name] = newSecret(value)
			it.secrets = append(it.secrets, value)
		}
	}
	var err error
	if it.document, err = jsondoc.ParseObject(wire.GetForProvider()); err == nil {
		it.secrets = spec.Secrets(it.secrets, it.document)
		r.removed = spec.Restore(it.document, wire.GetRemoved())
		r.handled = make([]atomic.Bool, len(r.removed))
		err = spec.Decode(it.document, &r.Spec)
	}
	switch limit := traits.MaxExternalNameBytes; {
	case err != nil:
		return Terminal(fmt.Errorf("read spec.forProvider: %w", err))
	case limit > 0 && len(r.ExternalName) > limit:
		return Terminal(fmt.Errorf("the external name %q has %d bytes, and the target keeps only %d; choose a shorter one",
			r.ExternalName, len(r.ExternalName), limit))
	case r.ExternalName == "" && (traits.FoundBy == FoundByName || it.verb == verbUpdate || it.verb == verbDelete):
		return Terminal(errors.New("the request has no external name, so it identifies no external resource"))
	default:
		return nil
	}
}

func (it *item) masked(text string) string {
	if text == "" {
		return ""
	}
	// Mask both lists together. Otherwise masking one secret could split another that overlaps it.
	secrets := append(append([]string(nil), it.secrets...), it.configSecrets()...)
	return validText(mask.Text(text, secrets))
}

// validText replaces invalid UTF-8, because protobuf cannot send a message that contains any.
func validText(text string) string {
	if utf8.ValidString(text) { // This check is much faster than ToValidUTF8.
		return text
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// fail records err in the item's span and in the log, and converts it to the protocol's message.
func (it *item) fail(ctx context.Context, err error) *providerv1.Error {
	unmarked := providerv1.ErrorClass_ERROR_CLASS_OUTCOME_UNKNOWN
	if it.verb == verbObserve || it.verb == verbSync {
		unmarked = providerv1.ErrorClass_ERROR_CLASS_RETRY
	}
	classified := classOf(err, unmarked)
	// Sprint recovers if the Error method panics, as it may on a nil pointer.
	message := it.masked(fmt.Sprint(err))
	it.span.SetStatus(codes.Error, message)

	// Classified failures are routine, and the resource's status shows them.
	level := slog.LevelDebug
	details := []any{
		"verb", string(it.verb), "kind", it.scope.GetKind(),
		"namespace", it.wire.GetNamespace(), "name", it.wire.GetName(), "error", message,
	}
	if panicked, ok := errors.AsType[*panicError](err); ok {
		level = slog.LevelError
		details = append(details, "stack", it.masked(panicked.stack))
	} else if classified.class == providerv1.ErrorClass_ERROR_CLASS_OUTCOME_UNKNOWN {
		level = slog.LevelWarn
	}
	it.log.Log(ctx, level, "a call failed", details...)
	failure := classified.wire(message)
	_, failure.ConnectFailed = errors.AsType[connectError](err)
	return failure
}

// maskedError returns err with its class and without the item's secrets.
func (it *item) maskedError(err error) error {
	return mask.WithMessage(err, it.masked(fmt.Sprint(err)))
}
