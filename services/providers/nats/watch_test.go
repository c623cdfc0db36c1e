package nats_test

import (
	"context"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

type watcher struct {
	t      *testing.T
	stream pb.ProviderService_WatchClient
	// target is that of the latest response.
	target string
}

func (r *rig) watch() *watcher {
	ctx, cancel := context.WithTimeout(r.t.Context(), 2*waitTimeout)
	r.t.Cleanup(cancel)
	return &watcher{t: r.t, stream: must(r.provider.Watch(ctx, &pb.WatchRequest{Scope: r.scope("")}))}
}

// expect reads until it has heard each of "KIND IDENTITY" or "everything", and returns all that it heard.
func (w *watcher) expect(hints ...string) map[string]bool {
	w.t.Helper()
	heard := map[string]bool{}
	for _, want := range hints {
		for !heard[want] {
			response, err := w.stream.Recv()
			if err != nil {
				w.t.Fatalf("waiting for %q, heard %v and then: %v", want, heard, err)
			}
			w.target = response.GetTarget()
			heard["everything"] = heard["everything"] || response.GetEverything()
			for _, hint := range response.GetHints() {
				heard[hint.GetKind()+" "+hint.GetIdentity()] = true
			}
		}
	}
	return heard
}

func TestAdvisoriesBecomeHints(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	hints := r.watch()
	hints.expect("everything")
	equal(t, "the target", hints.target, r.target())

	must(r.js.CreateStream(ctx, jetstream.StreamConfig{Name: "orders"}))
	hints.expect("Stream orders")
	must(r.js.UpdateStream(ctx, jetstream.StreamConfig{Name: "orders", MaxMsgs: 1}))
	hints.expect("Stream orders")
	must(r.js.CreateConsumer(ctx, "orders", jetstream.ConsumerConfig{Durable: "billing"}))
	hints.expect("Consumer orders/billing")
	must(r.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: "flags"}))
	must(r.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: "files"}))
	hints.expect("KeyValue flags", "ObjectStore files")
	check(t, r.js.DeleteStream(ctx, "orders"))
	if heard := hints.expect("Stream orders", "Consumer orders/billing"); heard["everything"] {
		t.Error("one deleted stream called for a look at everything")
	}
}

func TestADeleteIsHeardWithoutItsAdvisories(t *testing.T) {
	t.Parallel()
	// A denial that is narrower than a subscription drops just those messages.
	n := startNode(t, `no_auth_user: app
		authorization {users: [{user: app, permissions: {subscribe: {deny: ["$JS.EVENT.ADVISORY.STREAM.*.orders",
		"$JS.EVENT.ADVISORY.CONSUMER.*.orders.billing"]}}}]}`)
	r := rigAt(n)
	r.resource("Stream", "orders", `{}`).do("create")
	r.resource("Consumer", "billing", `{"stream": "orders"}`).do("create")
	hints := r.watch()
	hints.expect("everything")
	check(t, r.js.DeleteStream(t.Context(), "orders"))
	hints.expect("Stream orders", "Consumer orders/billing")
}

func TestAWatchSurvivesAServerRestart(t *testing.T) {
	r := newRig(t)
	hints := r.watch()
	hints.expect("everything")
	r.node.restartEmpty()
	hints.expect("everything")
	must(r.node.client().CreateStream(t.Context(), jetstream.StreamConfig{Name: "orders"}))
	hints.expect("Stream orders")

	r.node.config = "server_name: another"
	r.node.restartEmpty()
	hints.expect("everything")
	if !strings.Contains(hints.target, "another") {
		t.Errorf("the hints of another server are said to be of %s", hints.target)
	}
}
