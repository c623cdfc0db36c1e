package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/setpoint/setpoint/internal/devstack/localnats"
	"github.com/setpoint/setpoint/internal/testkit/stack"
)

const (
	natsExample = "../../examples/nats.yaml"
	natsToken   = "nats-s3cret-token"
)

// natsTarget is a NATS server that Setpoint manages, and an application's client of it.
type natsTarget struct {
	jetstream.JetStream
	w      *world
	server *localnats.Server
	port   int
	// overheard has the requests to JetStream that have not yet gone into requests.
	overheard *nats.Subscription
	requests  []string
}

// natsWorld is a world whose default ProviderConfig leads to a target.
func natsWorld(t *testing.T, env ...string) (*world, *natsTarget) {
	t.Helper()
	w := newWorld(t, env...)
	server := newNATSTarget(w)
	w.startProvider("nats")
	w.apply(server.config())
	return w, server
}

func newNATSTarget(w *world) *natsTarget {
	s := &natsTarget{w: w, port: stack.FreePort()}
	s.startEmpty()
	return s
}

func (s *natsTarget) startEmpty() {
	t := s.w.t
	t.Helper()
	var err error
	s.server, err = localnats.Start(t.Context(), localnats.Config{Dir: t.TempDir(), Port: s.port, Token: natsToken})
	s.w.check(err)
	t.Cleanup(s.server.Stop)
	conn, err := nats.Connect(s.server.URL(), nats.NoReconnect(), nats.NoEcho(), nats.Timeout(patience))
	s.w.check(err)
	t.Cleanup(conn.Close)
	s.overheard, err = conn.SubscribeSync("$JS.API.>")
	s.w.check(errors.Join(err, conn.Flush()))
	s.JetStream, err = jetstream.New(conn, jetstream.WithDefaultTimeout(patience))
	s.w.check(err)
}

// config returns the default ProviderConfig for the target, and its Secret.
func (s *natsTarget) config() string {
	return secret("nats-login", natsToken) + natsResource("ProviderConfig", "default",
		fmt.Sprintf(`url: "nats://127.0.0.1:%d", token: {$from: secret/nats-login, key: password}`, s.port))
}

func natsResource(kind, name, spec string) string {
	return managed("nats.setpoint.dev/v1", kind, name, spec)
}

// asked returns the endpoints that others than the test have called, in order.
func (s *natsTarget) asked() []string {
	s.w.t.Helper()
	s.w.check(s.Conn().Flush())
	for left, _, _ := s.overheard.Pending(); left > 0; left-- {
		request, err := s.overheard.NextMsg(patience)
		s.w.check(err)
		s.requests = append(s.requests, strings.TrimPrefix(request.Subject, "$JS.API."))
	}
	return slices.Clone(s.requests)
}

// writes is asked without the reads, as one line.
func (s *natsTarget) writes() string {
	return strings.Join(slices.DeleteFunc(s.asked(), func(endpoint string) bool {
		return strings.Contains(endpoint, "INFO") || strings.Contains(endpoint, ".LIST") || strings.Contains(endpoint, ".NAMES")
	}), " ")
}

func (s *natsTarget) streamConfig(name string) jetstream.StreamConfig {
	s.w.t.Helper()
	stream, err := s.Stream(s.w.t.Context(), name)
	s.w.check(err)
	return stream.CachedInfo().Config
}

// example describes the things of the example as the server has them.
func (s *natsTarget) example() string {
	ctx := s.w.t.Context()
	stream, err := s.Stream(ctx, "orders")
	if err != nil {
		return err.Error()
	}
	consumer, err := stream.Consumer(ctx, "billing")
	if err != nil {
		return err.Error()
	}
	config := stream.CachedInfo().Config
	return fmt.Sprint(config.Subjects, config.Storage, config.MaxAge, consumer.CachedInfo().Config.AckWait)
}

const exampleAsDeclared = "[orders.>] File 24h0m0s 30s"
