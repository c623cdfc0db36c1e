package console_test

import (
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/setpoint/setpoint/internal/devstack/localnats"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	natsprovider "github.com/setpoint/setpoint/services/providers/nats"
)

// ordersStream is a Stream on a real NATS of its own.
type ordersStream struct {
	p      *plane
	config localnats.Config
	server *localnats.Server
}

func stream(maxMsgs int) *apiv1.Resource {
	spec := fmt.Sprintf(`{"forProvider":{"subjects":["orders"],"maxMsgs":%d}}`, maxMsgs)
	return resource("nats.setpoint.dev/v1", "Stream", "orders", spec)
}

// fullStream returns a stream that holds 100 messages. Its first generation allowed only 10.
func (p *plane) fullStream() *ordersStream {
	s := &ordersStream{p: p, config: localnats.Config{Dir: p.t.TempDir(), Port: stack.FreePort()}}
	s.start()
	p.live(p.startProvider("nats", natsprovider.New))
	p.apply(resource("nats.setpoint.dev/v1", "ProviderConfig", "default", fmt.Sprintf(`{"url":%q}`, s.server.URL())))
	p.live(stream(10))
	p.live(stream(1000))
	js := s.connect()
	for range 100 {
		_, err := js.Publish(p.t.Context(), "orders", []byte("order"))
		check(p.t, err)
	}
	return s
}

func (s *ordersStream) start() {
	var err error
	s.server, err = localnats.Start(s.p.t.Context(), s.config)
	check(s.p.t, err)
	s.p.t.Cleanup(s.server.Stop)
}

func (s *ordersStream) connect() jetstream.JetStream {
	conn, err := nats.Connect(s.server.URL(), nats.NoReconnect(), nats.Timeout(patience))
	check(s.p.t, err)
	s.p.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(patience))
	check(s.p.t, err)
	return js
}

// holds checks with NATS itself how many messages there are.
func (s *ordersStream) holds(want uint64) {
	s.p.t.Helper()
	found, err := s.connect().Stream(s.p.t.Context(), "orders")
	check(s.p.t, err)
	if got := found.CachedInfo().State.Msgs; got != want {
		s.p.t.Fatalf("the stream holds %d messages, want %d", got, want)
	}
}

// awaitHold asks for passes until the resource is held, so that no retry has to be waited for.
func (p *plane) awaitHold(r *apiv1.Resource) {
	p.t.Helper()
	eventually(p.t, manifest.ShortName(r)+" is held", func() bool {
		response, err := p.admin.Reconcile(p.t.Context(), &apiv1.ReconcileRequest{Ref: manifest.Ref(r)})
		check(p.t, err)
		return client.AwaitsApproval(response.GetResource())
	})
}
