package nats_test

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// sameStream compares a stream of the provider's with the one that the client library makes.
func (r *rig) sameStream(name string, library *rig) {
	r.t.Helper()
	got, want := r.stream(name), library.stream(name)
	ownMetadata(got.Metadata)
	ownMetadata(want.Metadata)
	equal(r.t, name, got, want)
}

func TestAKeyValueIsWhatTheClientLibraryWouldMake(t *testing.T) {
	r, library := newRig(t), rigAt(startNode(t, ""))
	r.resource("KeyValue", "plain", `{}`).do("create")
	must(library.js.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "plain"}))
	r.sameStream("KV_plain", library)

	flags := r.resource("KeyValue", "flags",
		`{"description": "d", "history": 5, "ttl": "90s", "maxValueSize": 100, "maxBytes": 10000, "compression": "s2",
		"limitMarkerTTL": "5s", "republish": {"source": "$KV.flags.>", "destination": "flags.>"}, "metadata": {"a": "b"}}`).
		do("create")
	must(library.js.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{
		Bucket: "flags", Description: "d", History: 5, TTL: 90 * time.Second,
		MaxValueSize: 100, MaxBytes: 10000, Compression: true,
		LimitMarkerTTL: 5 * time.Second, RePublish: &jetstream.RePublish{Source: "$KV.flags.>", Destination: "flags.>"},
		Metadata: map[string]string{"a": "b"},
	}))
	r.sameStream("KV_flags", library)
	equal(t, "the bucket in the connection details", string(flags.seen.GetConnectionDetails()["bucket"]), "flags")

	bucket := must(r.js.KeyValue(t.Context(), "flags"))
	must(bucket.PutString(t.Context(), "colour", "blue"))
	flags.removeAllBut(`{"ttl": "80s"}`).do("update")
	equal(t, "the value after an update", string(must(bucket.Get(t.Context(), "colour")).Value()), "blue")
	equal(t, "the history", must(bucket.Status(t.Context())).History(), 1)
}

func TestAnObjectStoreIsWhatTheClientLibraryWouldMake(t *testing.T) {
	r, library := newRig(t), rigAt(startNode(t, ""))
	files := r.resource("ObjectStore", "files", `{"ttl": "1h", "maxBytes": 100000, "storage": "memory"}`).do("create")
	must(library.js.CreateObjectStore(t.Context(), jetstream.ObjectStoreConfig{
		Bucket: "files", TTL: time.Hour, MaxBytes: 100000, Storage: jetstream.MemoryStorage,
	}))
	r.sameStream("OBJ_files", library)

	store := must(r.js.ObjectStore(t.Context(), "files"))
	must(store.PutString(t.Context(), "a.txt", "hello"))
	files.removeAllBut(`{}`).do("update")
	equal(t, "the object after an update", must(store.GetString(t.Context(), "a.txt")), "hello")
}

func TestAStreamAndABucketNeverManageEachOther(t *testing.T) {
	r := newRig(t)
	flags := r.resource("KeyValue", "flags", `{}`).do("create")
	r.resource("ObjectStore", "files", `{}`).do("create")
	must(r.js.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{
		Bucket: "copy", Mirror: &jetstream.StreamSource{Name: "flags"},
	}))
	for name, kind := range map[string]string{"KV_flags": "KeyValue", "KV_copy": "KeyValue", "OBJ_files": "ObjectStore"} {
		expectError(t, r.resource("Stream", name, `{}`).tryObserve().GetError(), terminal, "the kind "+kind)
	}
	// Not even with the bucket's own incarnation.
	stream := r.resource("Stream", "KV_flags", `{}`)
	stream.seen = flags.seen
	expectError(t, stream.send("delete").GetError(), terminal, "the kind KeyValue")
	equal(t, "the bucket's stream", r.stream("KV_flags").Name, "KV_flags")

	expectError(t, r.resource("Stream", "KV_new", `{"subjects": ["$KV.new.>"]}`).try("create"),
		terminal, "the kind KeyValue")
	for kind, name := range map[string]string{"KeyValue": "KV_plain", "ObjectStore": "OBJ_plain"} {
		r.resource("Stream", name, `{}`).do("create")
		expectError(t, r.resource(kind, "plain", `{}`).tryObserve().GetError(), terminal, name, "as a Stream")
	}
}
