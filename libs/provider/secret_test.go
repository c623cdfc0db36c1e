package provider_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/setpoint/setpoint/libs/provider"
)

const traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

func TestASecretNeverShowsItself(t *testing.T) {
	var secret provider.Secret
	if err := secret.UnmarshalText([]byte("hunter2")); err != nil {
		t.Fatal(err)
	}
	holder := struct{ Open, hidden provider.Secret }{secret, secret}
	var out bytes.Buffer
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
		fmt.Fprintf(&out, verb+verb+verb, secret, holder, &holder)
	}
	out.Write(must(json.Marshal(holder)))
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "a", secret, "b", holder)
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "a", secret, "b", holder)
	if strings.Contains(out.String(), "hunter2") || secret.Reveal() != "hunter2" {
		t.Error(out.String())
	}
}

func TestEchoedSecretsReachNoAnswerLogOrSpan(t *testing.T) {
	echo := func(c *gadgetClient, g *gadget) string {
		return fmt.Sprintf("said %s, %q and %s", c.config.Key.Reveal(),
			g.Spec.Password.Reveal(), g.GeneratedSecrets["token"].Reveal())
	}
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		spans := tracetest.NewSpanRecorder()
		r := newRig(t)
		r.options.Log = slog.New(slog.NewJSONHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
		r.options.TracerProvider = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
		r.scope.Config = `{"key":"hunter-config"}`
		r.write = func(_ context.Context, c *gadgetClient, m *mutation) (provider.Done, error) {
			panic(echo(c, &m.Resource))
		}
		r.kind.Observe = nil
		r.kind.ObserveBatch = func(
			_ context.Context, c *gadgetClient, batch []*gadget,
		) (func(*gadget) (observation, error), error) {
			if len(batch) > 1 {
				return nil, provider.Terminal(fmt.Errorf("batch %s", echo(c, batch[0])))
			}
			return func(g *gadget) (observation, error) { return observation{Message: echo(c, g)}, nil }, nil
		}
		g := resource("a")
		g.ForProvider = `{"password":"hunter\"spec"}`
		g.GeneratedSecrets = map[string]string{"token": "hunter-generated"}
		g.Traceparent = traceparent

		const masked = `said [redacted], "[redacted]" and [redacted]`
		expectError(t, r.start().create(mutationOf(g))[0].GetError(), unknown, masked)
		expectError(t, r.observe(g, resource("neighbour"))[1].GetError(), terminal, masked)
		if got := r.observe(g)[0].GetObservation().GetMessage(); got != masked {
			t.Errorf("the message is %q", got)
		}

		// The neighbour has no traceparent, and so no span.
		stubs := tracetest.SpanStubsFromReadOnlySpans(spans.Ended())
		if len(stubs) != 3 || stubs[0].Name != "provider.Create" ||
			!strings.Contains(traceparent, stubs[0].Parent.SpanID().String()) {
			t.Errorf("the spans are %v", stubs)
		}
		for _, text := range []string{log.String(), string(must(json.Marshal(stubs)))} {
			if strings.Contains(text, "hunter") || !strings.Contains(text, "[redacted]") {
				t.Error(text)
			}
		}
	})
}
