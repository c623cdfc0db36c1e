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
	NATSExample = "../../../examples/nats.yaml"
	natsToken   = "nats-s3cret-token"
)

// NATSTarget is a NATS server that Setpoint manages, and an application's client of it.
type NATSTarget struct {
	jetstream.JetStream
	sp     *Setpoint
	Server *localnats.Server
	port   int
	// overheard receives the JetStream API requests, until asked moves them to requests.
	overheard *nats.Subscription
	requests  []string
}

// StartWithNATS is Start with the nats provider, a new server, and a default ProviderConfig for that server.
func StartWithNATS(t *testing.T, env ...string) (*Setpoint, *NATSTarget) {
	t.Helper()
	sp := Start(t, env...)
	server := NewNATSTarget(sp)
	sp.AddProvider("nats")
	sp.Apply(server.Config())
	return sp, server
}

// NewNATSTarget starts an empty NATS server.
func NewNATSTarget(sp *Setpoint) *NATSTarget {
	s := &NATSTarget{sp: sp, port: stack.FreePort()}
	s.StartEmpty()
	return s
}

// StartEmpty starts the server on its usual port, with no data.
func (s *NATSTarget) StartEmpty() {
	t := s.sp.T
	t.Helper()
	var err error
	s.Server, err = localnats.Start(t.Context(), localnats.Config{Dir: t.TempDir(), Port: s.port, Token: natsToken})
	s.sp.Must(err)
	t.Cleanup(s.Server.Stop)
	conn, err := nats.Connect(s.Server.URL(), nats.NoReconnect(), nats.NoEcho(), nats.Timeout(Patience))
	s.sp.Must(err)
	t.Cleanup(conn.Close)
	s.overheard, err = conn.SubscribeSync("$JS.API.>")
	s.sp.Must(errors.Join(err, conn.Flush()))
	s.JetStream, err = jetstream.New(conn, jetstream.WithDefaultTimeout(Patience))
	s.sp.Must(err)
}

// Config returns the default ProviderConfig for the target, and its Secret.
func (s *NATSTarget) Config() string {
	return Secret("nats-login", natsToken) + NATSManifest("ProviderConfig", "default",
		fmt.Sprintf(`url: "nats://127.0.0.1:%d", token: {$from: secret/nats-login, key: password}`, s.port))
}

func NATSManifest(kind, name, spec string) string {
	return Manifest("nats.setpoint.dev/v1", kind, name, spec)
}

// asked returns the JetStream API endpoints that clients other than the test have called, in order.
func (s *NATSTarget) asked() []string {
	s.sp.T.Helper()
	s.sp.Must(s.Conn().Flush())
	for left, _, _ := s.overheard.Pending(); left > 0; left-- {
		request, err := s.overheard.NextMsg(Patience)
		s.sp.Must(err)
		s.requests = append(s.requests, strings.TrimPrefix(request.Subject, "$JS.API."))
	}
	return slices.Clone(s.requests)
}

// Writes returns the JetStream API requests of other clients that change something, as one line.
func (s *NATSTarget) Writes() string {
	return strings.Join(slices.DeleteFunc(s.asked(), func(endpoint string) bool {
		return strings.Contains(endpoint, "INFO") || strings.Contains(endpoint, ".LIST") ||
			strings.Contains(endpoint, ".NAMES")
	}), " ")
}

func (s *NATSTarget) StreamConfig(name string) jetstream.StreamConfig {
	s.sp.T.Helper()
	stream, err := s.Stream(s.sp.T.Context(), name)
	s.sp.Must(err)
	return stream.CachedInfo().Config
}

// Example describes the stream and the consumer of examples/nats.yaml as they are on the server.
func (s *NATSTarget) Example() string {
	ctx := s.sp.T.Context()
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

func (s *NATSTarget) PublishMessages(subject string, count int) {
	s.sp.T.Helper()
	for range count {
		_, err := s.PublishAsync(subject, nil)
		s.sp.Must(err)
	}
	<-s.PublishAsyncComplete()
}

// Orders describes the stream "orders", such as "10 messages, at most 20".
func (s *NATSTarget) Orders() string {
	stream, err := s.Stream(s.sp.T.Context(), "orders")
	if err != nil {
		return err.Error()
	}
	info := stream.CachedInfo()
	return fmt.Sprintf("%d messages, at most %d", info.State.Msgs, info.Config.MaxMsgs)
}

func (s *NATSTarget) SetLimitByHand(maxMsgs int64) {
	s.sp.T.Helper()
	config := s.StreamConfig("orders")
	config.MaxMsgs = maxMsgs
	_, err := s.UpdateStream(s.sp.T.Context(), config)
	s.sp.Must(err)
}
