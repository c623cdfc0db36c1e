package nats_test

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const fullConsumer = `{
	"stream": "orders", "description": "bills", "filterSubjects": ["orders.b", "orders.a"], "maxDeliver": 5,
	"backoff": ["10s", "60s"], "ackWait": "10s",
	"maxAckPending": 20, "headersOnly": true, "sampleFrequency": "10%", "inactiveThreshold": "1h", "replicas": 1,
	"metadata": {"team": "shop"},
	"maxRequestBatch": 10, "maxRequestExpires": "5s", "maxRequestMaxBytes": 4096, "priorityPolicy": "pinned_client",
	"priorityGroups": ["jobs"]}`

func rigWithOrders(t *testing.T) *rig {
	r := newRig(t)
	must(r.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "orders", Subjects: []string{"orders.>"}}))
	return r
}

func TestEveryConsumerFieldArrivesAndReturnsToItsDefault(t *testing.T) {
	r := rigWithOrders(t)
	billing := r.resource("Consumer", "billing", fullConsumer).do("create")
	got := r.consumer("orders", "billing")
	ownMetadata(got.Metadata)
	equal(t, "the consumer", got, jetstream.ConsumerConfig{
		Name: "billing", Durable: "billing", Description: "bills",
		FilterSubjects: []string{"orders.b", "orders.a"}, MaxDeliver: 5,
		BackOff: []time.Duration{10 * time.Second, time.Minute}, AckWait: 10 * time.Second,
		AckPolicy: jetstream.AckExplicitPolicy, MaxAckPending: 20,
		HeadersOnly: true, SampleFrequency: "10%", InactiveThreshold: time.Hour,
		Replicas: 1, Metadata: map[string]string{"team": "shop"},
		MaxWaiting: 512, MaxRequestBatch: 10, MaxRequestExpires: 5 * time.Second, MaxRequestMaxBytes: 4096,
		PriorityPolicy: jetstream.PriorityPolicyPinned, PriorityGroups: []string{"jobs"}, PinnedTTL: 2 * time.Minute,
	})
	equal(t, "the identity", billing.seen.GetIdentity(), "orders/billing")

	billing.removeAllBut(`{"stream": "orders"}`).do("update")
	must(r.js.CreateConsumer(t.Context(), "orders", jetstream.ConsumerConfig{Durable: "plain"}))
	got, want := r.consumer("orders", "billing"), r.consumer("orders", "plain")
	want.Name, want.Durable = "billing", "billing"
	ownMetadata(got.Metadata)
	ownMetadata(want.Metadata)
	equal(t, "the consumer with nothing declared", got, want)

	billing.do("delete")
	equal(t, "the identity of what is absent", billing.seen.GetIdentity(), "orders/billing")
}

func TestAnUpdateKeepsAConsumersPositionAndPause(t *testing.T) {
	r := rigWithOrders(t)
	billing := r.resource("Consumer", "billing", `{"stream": "orders", "filterSubjects": ["orders.a"]}`).do("create")
	before := billing.seen.String()
	consumer := must(r.js.Consumer(t.Context(), "orders", "billing"))
	must(r.js.Publish(t.Context(), "orders.a", nil))
	check(t, must(consumer.Next()).DoubleAck(t.Context()))
	must(r.js.PauseConsumer(t.Context(), "orders", "billing", time.Now().Add(time.Hour)))
	equal(t, "the observation after some use", billing.observe().String(), before)

	billing.edit(`{"stream": "orders", "ackWait": "1m"}`).do("update")
	equal(t, "the lone filter", r.consumer("orders", "billing").FilterSubject, "orders.a")
	billing.edit(`{"stream": "orders", "filterSubjects": ["orders.a", "orders.b"]}`).do("update")
	billing.edit(`{"stream": "orders", "filterSubjects": ["orders.b"]}`).do("update")
	billing.edit(`{"stream": "orders"}`, "filterSubjects").do("update")
	if info := must(consumer.Info(t.Context())); info.AckFloor.Stream != 1 ||
		!info.Paused || info.Config.FilterSubject != "" {
		t.Errorf("after the updates: %+v", info)
	}
}

func TestAPushConsumerDeliversAndStaysOne(t *testing.T) {
	r := rigWithOrders(t)
	push := r.resource("Consumer", "push",
		`{"stream": "orders", "deliverSubject": "first", "deliverGroup": "g", "flowControl": true, "idleHeartbeat": "60s",
		"rateLimit": 100000, "ackPolicy": "none", "deliverPolicy": "by_start_time",
		"startTime": "2020-01-01T01:00:00+01:00", "memoryStorage": true}`).
		do("create")
	push.edit(`{"stream": "orders", "deliverSubject": "second"}`).do("update")
	inbox := must(r.js.Conn().QueueSubscribeSync("second", "g"))
	must(r.js.Publish(t.Context(), "orders.a", []byte("hello")))
	equal(t, "the delivery", string(must(inbox.NextMsg(waitTimeout)).Data), "hello")

	equal(t, "push to pull", push.edit(`{"stream": "orders", "deliverSubject": "", "ackPolicy": "all"}`).differing(),
		"ackPolicy! deliverSubject!")
	pull := r.resource("Consumer", "pull",
		`{"stream": "orders", "maxDeliver": 0, "ackWait": "0s", "maxAckPending": 0, "maxWaiting": 0,
			"priorityPolicy": "none"}`).
		do("create")
	equal(t, "pull to push", pull.edit(`{"stream": "orders", "deliverSubject": "third"}`).differing(), "deliverSubject!")
}

func TestBackoffDecidesTheAckWait(t *testing.T) {
	r := rigWithOrders(t)
	billing := r.resource("Consumer", "billing", `{"stream": "orders", "ackWait": "45s"}`).do("create")
	expectError(t, billing.edit(`{"stream": "orders", "ackWait": "45s", "backoff": ["5s"]}`).try("update"),
		terminal, "first backoff, 5s")
	billing.edit(`{"stream": "orders", "backoff": ["5s"]}`, "ackWait").do("update")
	equal(t, "the ackWait", r.consumer("orders", "billing").AckWait, 5*time.Second)
}

func TestAConsumerGoesWithItsStreamAndWaitsForIt(t *testing.T) {
	r := rigWithOrders(t)
	billing := r.resource("Consumer", "billing", `{"stream": "orders"}`).do("create")
	billing.edit(`{"stream": "orders", "ackWait": "1m"}`).observe()
	check(t, r.js.DeleteStream(t.Context(), "orders"))
	expectError(t, billing.send("update").GetError(), retry, "no longer exists")
	if op := billing.send("delete"); op.GetDone() == nil || billing.observe().GetExists() {
		t.Errorf("the delete gave %v, and then %v", op, billing.seen)
	}
	expectError(t, billing.try("create"), retry, `create consumer "billing"`, "stream not found")
}
