package nats_test

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const fullStream = `{
	"description": "all orders", "subjects": ["orders.>", "returns.*"], "maxAge": "24h", "maxBytes": 1000000,
	"maxMsgs": 9007199254740993,
	"maxMsgsPerSubject": 5, "maxMsgSize": 1024, "maxConsumers": 7, "discard": "new", "discardNewPerSubject": true,
	"duplicateWindow": "10m",
	"compression": "s2", "noAck": true, "allowDirect": true, "allowRollup": true, "allowAtomicPublish": true,
	"replicas": 1,
	"placement": {"tags": ["ssd"]}, "metadata": {"team": "shop"},
	"subjectTransform": {"source": "returns.*", "destination": "orders.returned.{{wildcard(1)}}"},
	"republish": {"destination": "copy.>", "headersOnly": true},
	"consumerLimits": {"inactiveThreshold": "1h", "maxAckPending": 50}}`

// ownMetadata leaves out the server's entries, and the stamp.
func ownMetadata(metadata map[string]string) map[string]string {
	maps.DeleteFunc(metadata, func(key, _ string) bool { return strings.HasPrefix(key, "_nats.") || key == stampKey })
	return metadata
}

func TestEveryStreamFieldArrivesAndReturnsToItsDefault(t *testing.T) {
	r := newRig(t)
	orders := r.resource("Stream", "orders", fullStream).do("create")
	got := r.stream("orders")
	equal(t, "the stamp", got.Metadata[stampKey], orders.Uid)
	ownMetadata(got.Metadata)
	equal(t, "the stream", got, jetstream.StreamConfig{
		Name: "orders", Description: "all orders", Subjects: []string{"orders.>", "returns.*"},
		MaxAge: 24 * time.Hour, MaxBytes: 1000000,
		MaxMsgs: 9007199254740993, MaxMsgsPerSubject: 5, MaxMsgSize: 1024, MaxConsumers: 7,
		Discard: jetstream.DiscardNew, DiscardNewPerSubject: true,
		Duplicates: 10 * time.Minute, Compression: jetstream.S2Compression, NoAck: true,
		AllowDirect: true, AllowRollup: true, AllowAtomicPublish: true,
		Replicas: 1, Placement: &jetstream.Placement{Tags: []string{"ssd"}}, Metadata: map[string]string{"team": "shop"},
		SubjectTransform: &jetstream.SubjectTransformConfig{
			Source: "returns.*", Destination: "orders.returned.{{wildcard(1)}}",
		},
		RePublish:      &jetstream.RePublish{Source: ">", Destination: "copy.>", HeadersOnly: true},
		ConsumerLimits: jetstream.StreamConsumerLimits{InactiveThreshold: time.Hour, MaxAckPending: 50},
	})
	equal(t, "the connection details", orders.seen.GetConnectionDetails(),
		map[string][]byte{"url": []byte(r.node.url()), "stream": []byte("orders")})

	orders.removeAllBut(`{}`).do("update")
	must(r.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "plain"}))
	got, want := r.stream("orders"), r.stream("plain")
	want.Name, want.Subjects = "orders", []string{"orders"}
	ownMetadata(got.Metadata)
	ownMetadata(want.Metadata)
	equal(t, "the stream with nothing declared", got, want)

	orders.edit(fullStream).do("update").do("delete")
	if op := orders.send("delete"); op.GetDone() == nil {
		t.Errorf("deleting what is gone: %v", op)
	}
}

func TestTheServersSpellingIsNoDifference(t *testing.T) {
	r := newRig(t)
	for name, spec := range map[string]string{
		"order": `{"subjects": ["z.>", "a.>"], "maxAge": "60m"}`,
		"zeros": `{"subjects": [], "maxMsgs": 0, "maxBytes": 0, "maxMsgSize": 0, "maxConsumers": 0,
			"maxMsgsPerSubject": 0, "duplicateWindow": "0s"}`,
		"window": `{"maxAge": "30s", "duplicateWindow": "0s"}`,
		"empties": `{"placement": {"cluster": "", "tags": []}, "consumerLimits": {"maxAckPending": 0}, "sources": [],
			"metadata": {}, "description": ""}`,
		"blank":   `{"metadata": {"empty": "", "a.b": "0s"}, "republish": {"source": "", "destination": "out.>"}}`,
		"markers": `{"subjectDeleteMarkerTTL": "1m"}`,
		"zone":    `{"mirror": {"name": "order", "startTime": "2026-01-01T01:00:00+01:00", "startSequence": 0}}`,
		"sourced": `{"sources": [{"name": "zeros", "filterSubject": ""}, {"name": "order",
			"subjectTransforms": [{"source": "a.>", "destination": ""}]}]}`,
	} {
		r.resource("Stream", name, spec).do("create")
	}
	equal(t, "another order",
		r.resource("Stream", "order", `{"subjects": ["a.>", "z.>"], "maxAge": "3600s"}`).differing(), "")
	equal(t, "another zone", r.resource("Stream", "zone",
		`{"mirror": {"name": "order", "startTime": "2025-12-31T19:00:00-05:00"}}`).differing(), "")
	equal(t, "real differences", r.resource("Stream", "order",
		`{"subjects": [], "maxAge": "0s", "maxMsgs": 1, "metadata": {"empty": ""}}`).differing(),
		"maxAge maxMsgs metadata.empty subjects")
}

func TestAnUpdateKeepsAllThatItWasNotAskedToChange(t *testing.T) {
	r := newRig(t)
	var before, after struct{ Config object }
	// No field stands for persist_mode, allow_batched or a source's consumer.
	r.api("STREAM.CREATE.orders",
		`{"name": "orders", "subjects": ["orders.>"], "persist_mode": "async", "allow_batched": true, "max_msgs": 5,
		"placement": {"cluster": "east"}, "metadata": {"theirs": "kept", "old": "x"},
		"sources": [{"name": "a", "consumer": {"name": "feed", "deliver_subject": "feed"}}]}`, &before)
	orders := r.resource("Stream", "orders", "").
		edit(`{"maxAge": "1h", "placement": {"tags": ["ssd"]}, "sources": [{"name": "a"}, {"name": "b"}]}`,
			"metadata", "metadata.old")
	orders.observe()

	// Another tool writes between the observation and the update.
	before.Config["max_msgs"] = 9.0
	r.api("STREAM.UPDATE.orders", string(must(json.Marshal(before.Config))), &before)
	if op := orders.send("update"); op.GetDone() == nil {
		t.Fatal(op)
	}
	r.api("STREAM.INFO.orders", "", &after)
	want := before.Config
	want["max_age"] = float64(time.Hour)
	want["placement"] = object{"cluster": "east", "tags": []any{"ssd"}}
	want["sources"] = append(want["sources"].([]any), object{"name": "b"})
	delete(want["metadata"].(object), "old")
	equal(t, "the configuration", after.Config, want)

	orders.observe()
	equal(t, "the requests of an update with no difference",
		r.requests(func() { orders.send("update") }), []string{"STREAM.INFO.orders"})
}

func TestAShorterMaxAgeLowersAnUndeclaredDuplicateWindow(t *testing.T) {
	r := newRig(t)
	orders := r.resource("Stream", "orders", `{}`).do("create").edit(`{"maxAge": "30s"}`).do("update")
	equal(t, "the window", r.stream("orders").Duplicates, 30*time.Second)
	expectError(t, orders.edit(`{"maxAge": "10s", "duplicateWindow": "30s"}`).try("update"),
		terminal, `update stream "orders"`, "duplicates window")
}

func TestASourceIsDeclaredWhole(t *testing.T) {
	r := newRig(t)
	all := r.resource("Stream", "all",
		`{"sources": [{"name": "a", "filterSubject": "a.x"}, {"name": "b", "external": {"apiPrefix": "$JS.hub.API"}}]}`).
		do("create")
	all.edit(`{"sources": [{"name": "b", "external": {"apiPrefix": "$JS.hub.API"}}, {"name": "a"}]}`).do("update")
	equal(t, "the sources", r.stream("all").Sources, []*jetstream.StreamSource{
		{Name: "b", External: &jetstream.ExternalStream{APIPrefix: "$JS.hub.API"}}, {Name: "a"},
	})
}

func TestImmutableFieldsAreReported(t *testing.T) {
	r := newRig(t)
	orders := r.resource("Stream", "orders",
		`{"storage": "memory", "retention": "interest", "denyPurge": true}`).do("create")
	equal(t, "the differences", orders.edit(`{"storage": "file", "retention": "limits", "mirror": {"name": "x"}}`).
		differing(), "mirror.name! retention! storage!")
	equal(t, "the differences once they are not declared",
		orders.edit(`{}`, "storage", "retention", "denyPurge").differing(), "")
	expectError(t, orders.edit(`{"denyPurge": false}`).try("update"), terminal, "can not cancel deny purge")

	r.resource("Stream", "copy", `{"mirror": {"name": "orders", "startTime": "2026-01-01T01:00:00+01:00"}}`).do("create").
		edit(`{"maxMsgs": 3}`).do("update")

	sealed := r.stream("orders")
	sealed.Sealed = true
	must(r.js.UpdateStream(t.Context(), sealed))
	expectError(t, orders.edit(`{"maxAge": "1h"}`).try("update"), terminal, "sealed")
	orders.edit(`{"description": "closed"}`).do("update")
}

func TestAnImpossibleSpecIsRefused(t *testing.T) {
	r := newRig(t)
	for spec, words := range map[string]string{
		`{"metadata": {"setpoint.dev/uid": "forged"}}`:           "remove it from the spec",
		`{"metadata": {"_nats.ver": "1"}}`:                       "remove it from the spec",
		`{"subjectDeleteMarkerTTL": "1m", "allowMsgTTL": false}`: "needs allowMsgTTL",
		`{"allowMsgSchedules": true, "denyPurge": true}`:         "rule out denyPurge",
		`{"subjects": ["a b"]}`:                                  "invalid subject",
		`{"replicas": 3}`:                                        "non-clustered",
	} {
		expectError(t, r.resource("Stream", "orders", spec).try("create"), terminal, words)
	}
	// This one can, once the other stream has gone.
	r.resource("Stream", "first", `{"subjects": ["orders.>"]}`).do("create")
	expectError(t, r.resource("Stream", "orders", `{"subjects": ["orders.new"]}`).try("create"), retry, "overlap")
}
