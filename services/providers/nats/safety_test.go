package nats_test

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// oneOfEach returns a resource of each kind, none of which exists yet. The rig needs the stream orders.
func (r *rig) oneOfEach(name string) []*resource {
	return []*resource{
		r.resource("Stream", name, `{"description": "ours"}`),
		r.resource("Consumer", name, `{"description": "ours", "stream": "orders"}`),
		r.resource("KeyValue", name, `{"description": "ours"}`),
		r.resource("ObjectStore", name, `{"description": "ours"}`),
	}
}

func TestANamesakeIsNeverTouched(t *testing.T) {
	r := rigWithOrders(t)
	for i, ours := range r.oneOfEach("same") {
		ours.do("create")
		expectError(t, ours.send("create").GetError(), retry, "the name is taken")
		ours.edit(strings.Replace(ours.ForProvider, "ours", "changed", 1))
		stale := ours.observe()

		theirs := r.oneOfEach("same")[i].do("delete").do("create")
		before := theirs.seen.String()
		ours.seen = stale
		expectError(t, ours.send("create").GetError(), retry, "the name is taken")
		expectError(t, ours.send("update").GetError(), retry, "another has taken its name")
		expectError(t, ours.send("delete").GetError(), retry, "another has taken its name")
		equal(t, "the other "+ours.kind, theirs.observe().String(), before)
	}
}

func TestOfManyCreatesAtOnceOneWorks(t *testing.T) {
	r := rigWithOrders(t)
	const rivals = 8
	for kind := range r.oneOfEach("") {
		winners := make(chan string, rivals)
		for range rivals {
			rival := r.oneOfEach("same")[kind]
			rival.observe()
			go func() {
				if rival.send("create").GetDone() == nil {
					rival.Uid = ""
				}
				winners <- rival.Uid
			}()
		}
		won := ""
		for range rivals {
			won += <-winners
		}
		equal(t, "the stamp, which should be the one winner's", r.oneOfEach("same")[kind].observe().GetStamp(), won)
	}
}

func TestAnEphemeralConsumerIsNotTakenOver(t *testing.T) {
	r := rigWithOrders(t)
	must(r.js.CreateConsumer(t.Context(), "orders", jetstream.ConsumerConfig{
		Name: "billing", InactiveThreshold: time.Hour,
	}))
	expectError(t, r.resource("Consumer", "billing", `{"stream": "orders"}`).tryObserve().GetError(),
		terminal, "ephemeral")
}

func TestNamesCannotAlterAPISubjects(t *testing.T) {
	r := rigWithOrders(t)
	r.target()
	sent := r.requests(func() {
		for _, name := range []string{"a.b", "*", ">", "a b", "a\r\nPING", "a/b", `a\b`, "a\x00", strings.Repeat("n", 256)} {
			for _, res := range r.oneOfEach(name) {
				expectError(t, res.tryObserve().GetError(), terminal, "choose a")
			}
		}
		for _, stream := range []string{"", "orders.billing", "*"} {
			expectError(t, r.resource("Consumer", "billing", `{"stream": "`+stream+`"}`).tryObserve().GetError(),
				terminal, "cannot name a stream")
		}
		expectError(t, r.resource("KeyValue", "çay", `{}`).tryObserve().GetError(), terminal, "cannot name a bucket")
	})
	equal(t, "the requests for bad names", sent, nil)

	for _, name := range []string{"çay", `a"b`, "$x", "Mixed-Case_1", "a&<b", strings.Repeat("n", 255)} {
		stream := r.resource("Stream", name, `{"subjects": ["x"]}`).do("create")
		r.resource("Consumer", name, `{"stream": "orders"}`).do("create").do("delete")
		stream.do("delete")
	}
}

func TestOnlyNotFoundIsAbsence(t *testing.T) {
	r := rigWithOrders(t)
	resources := r.oneOfEach("kept")
	for _, res := range resources {
		res.do("create")
	}
	check(t, r.node.GlobalAccount().DisableJetStream())
	for _, res := range resources {
		expectError(t, res.tryObserve().GetError(), retry, "JetStream")
		expectError(t, res.send("delete").GetError(), retry, "JetStream")
	}
	r.node.stop()
	for _, res := range resources {
		expectError(t, res.tryObserve().GetError(), retry)
	}
	first := r.failure()
	expectError(t, first, retry, "connect to "+r.node.url())
	equal(t, "the same fault's message", r.failure().GetMessage(), first.GetMessage())
}

// proxyFor returns a rig whose requests pass through the test, by way of a domain that
// only the test serves. Where answer returns nil, the provider hears nothing.
func proxyFor(r *rig, answer func(endpoint string, real []byte) []byte) *rig {
	conn := r.js.Conn()
	must(conn.Subscribe("$JS.front.API.>", func(request *nats.Msg) {
		endpoint := strings.TrimPrefix(request.Subject, "$JS.front.API.")
		if real, err := conn.Request("$JS.API."+endpoint, request.Data, waitTimeout); err == nil {
			if data := answer(endpoint, real.Data); data != nil {
				_ = request.Respond(data)
			}
		}
	}))
	check(r.t, conn.Flush())
	return r.with(object{"url": r.node.url(), "domain": "front"})
}

func TestALostAnswerHasAnUnknownOutcome(t *testing.T) {
	r := proxyFor(newRig(t), func(endpoint string, real []byte) []byte {
		if strings.HasPrefix(endpoint, "STREAM.CREATE.") {
			return nil
		}
		return real
	})
	orders := r.resource("Stream", "orders", `{}`)
	orders.timeout = 3 * time.Second
	expectError(t, orders.try("create"), unknown, "did not answer")
	equal(t, "the stamp", orders.observe().GetStamp(), orders.Uid)
}

func TestAnAnswerFromAnotherSubscriberIsRejected(t *testing.T) {
	r := proxyFor(newRig(t), func(endpoint string, real []byte) []byte {
		if endpoint == "INFO" {
			return real
		}
		return []byte(`{"stream": "audit", "seq": 1}`)
	})
	expectError(t, r.failure(), retry, "something other than JetStream")
}
