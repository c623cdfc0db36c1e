package nats_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

func TestASweepTakesFewRequestsAndSeesWhatAPassSees(t *testing.T) {
	r := rigWithOrders(t)
	const count = 300 // More than a page.
	batches := map[string][]*pb.Resource{}
	for i := range count + 1 {
		name := fmt.Sprint("n", i)
		if i < count {
			must(r.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: name, Storage: jetstream.MemoryStorage}))
			must(r.js.CreateConsumer(t.Context(), "orders", jetstream.ConsumerConfig{Durable: name, MemoryStorage: true}))
		}
		batches["Stream"] = append(batches["Stream"], r.resource("Stream", name, `{}`).Resource)
		batches["Consumer"] = append(batches["Consumer"], r.resource("Consumer", name, `{"stream": "orders"}`).Resource)
	}
	r.target()
	for kind, want := range map[string][]string{
		"Stream":   {"STREAM.LIST", "STREAM.LIST", "STREAM.INFO.n300"},
		"Consumer": {"CONSUMER.LIST.orders", "CONSUMER.LIST.orders", "CONSUMER.INFO.orders.n300"},
	} {
		var results []*pb.ObserveResult
		equal(t, "the requests", r.requests(func() { results = r.observeAll(kind, batches[kind]...) }), want)
		for i, result := range results {
			alone := r.observeAll(kind, batches[kind][i])[0].GetObservation()
			equal(t, "the observation in a batch", result.GetObservation().String(), alone.String())
			equal(t, "whether it exists", alone.GetExists(), i < count)
		}
	}
}

func TestAGapInAListingIsNotAbsence(t *testing.T) {
	r := proxyFor(newRig(t), func(endpoint string, real []byte) []byte {
		if endpoint == "STREAM.LIST" {
			return []byte(`{"type": "io.nats.jetstream.api.v1.stream_list_response", "total": 20, "limit": 256, "streams": []}`)
		}
		return real
	})
	var batch []*pb.Resource
	for i := range 20 {
		batch = append(batch, r.resource("Stream", fmt.Sprint("n", i), `{"storage": "memory"}`).do("create").Resource)
	}
	for _, result := range r.observeAll("Stream", batch...) {
		if !result.GetObservation().GetExists() {
			t.Errorf("got %v", result)
		}
	}
}

func (r *rig) list(kind string) (found []*pb.Found) {
	stream := must(r.provider.List(r.t.Context(), &pb.ListRequest{Scope: r.scope(kind)}))
	for {
		response, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return found
		}
		check(r.t, err)
		found = append(found, response.GetThings()...)
	}
}

func TestListGivesSpecsThatMatchAndCanBeCreated(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	r.resource("Stream", "orders", fullStream).do("create")
	r.resource("Consumer", "billing", fullConsumer).do("create")
	must(r.js.CreateStream(ctx, jetstream.StreamConfig{
		Name: "copy", Mirror: &jetstream.StreamSource{Name: "orders", OptStartTime: new(time.Now())},
	}))
	must(r.js.CreateStream(ctx, jetstream.StreamConfig{
		Name: "KV_plain", Subjects: []string{"plain"}, Sources: []*jetstream.StreamSource{{Name: "orders"}},
	}))
	must(r.js.CreatePushConsumer(ctx, "copy", jetstream.ConsumerConfig{
		Durable: "billing", DeliverSubject: "out", AckPolicy: jetstream.AckNonePolicy, FilterSubject: "orders.a",
	}))
	must(r.js.CreateConsumer(ctx, "orders", jetstream.ConsumerConfig{Name: "ephemeral"}))
	must(r.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: "flags", History: 3}))
	must(r.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: "files"}))

	elsewhere := rigAt(startNode(t, ""))
	listed := map[string][]string{}
	for _, kind := range []string{"Stream", "Consumer", "KeyValue", "ObjectStore"} {
		for _, found := range r.list(kind) {
			listed[kind] = append(listed[kind], found.GetExternalName()+" "+found.GetIdentity())
			original := r.resource(kind, found.GetExternalName(), found.GetForProvider())
			equal(t, "the differences from "+found.GetForProvider(), original.differing(), "")
			equal(t, "the target", found.GetTarget(), original.seen.GetTarget())

			var got, want object
			check(t, json.Unmarshal([]byte(
				elsewhere.resource(kind, found.GetExternalName(), found.GetForProvider()).do("create").seen.GetAtProvider()), &got))
			check(t, json.Unmarshal([]byte(original.seen.GetAtProvider()), &want))
			equal(t, "a copy of "+found.GetExternalName(), got, want)
			equal(t, "atProvider.name", got["name"], any(found.GetExternalName()))
		}
	}
	equal(t, "the lists", listed, map[string][]string{
		"Stream": {"KV_plain ", "copy ", "orders "}, "Consumer": {"billing copy/billing", "billing orders/billing"},
		"KeyValue": {"flags "}, "ObjectStore": {"files "},
	})
}
