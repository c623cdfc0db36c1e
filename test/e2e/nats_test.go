package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

func TestNATSExampleConvergesAndIsDeletedOnlyWithConsent(t *testing.T) {
	t.Parallel()
	w, server := natsWorld(t)
	w.run("apply", "-f", natsExample, "--wait")
	w.equal("the example", server.example(), exampleAsDeclared)
	w.mentions(w.run("apply", "-f", natsExample), "orders unchanged", "billing unchanged")

	w.mentions(w.refused("", "delete", "consumer/billing"), "--delete-data")
	w.mentions(w.refused("", "delete", "-f", natsExample), "--delete-data")
	w.run("delete", "-f", natsExample, "--delete-data")
	w.equal("the writes", server.writes(), "STREAM.CREATE.orders CONSUMER.CREATE.orders.billing CONSUMER.DELETE.orders.billing STREAM.DELETE.orders")
	w.mentions(server.example(), "stream not found")
}

func TestNATSSpellingCausesNoWrite(t *testing.T) {
	t.Parallel()
	w, server := natsWorld(t)
	w.apply(natsResource("Stream", "orders", "forProvider: {subjects: [z.>, a.>], maxAge: 60m, maxMsgs: 0}"), "--wait")
	config := server.streamConfig("orders")
	config.Subjects = []string{"a.>", "z.>"}
	_, err := server.UpdateStream(t.Context(), config)
	w.check(err)
	_, err = server.Publish(t.Context(), "a.new", nil)
	w.check(err)

	revision := w.revision()
	w.awaitPolls(10)
	w.equal("the writes", server.writes(), "STREAM.CREATE.orders")
	w.equal("the revision", w.revision(), revision)
}

func TestNATSIgnoredFieldKeepsAnotherToolsValue(t *testing.T) {
	t.Parallel()
	w, server := natsWorld(t)
	manifest := func(maxAge string) string {
		return natsResource("Stream", "orders", "ignoreFields: [maxMsgs], forProvider: {maxMsgs: 10, maxAge: "+maxAge+"}")
	}
	w.apply(manifest("1h"), "--wait")
	config := server.streamConfig("orders")
	w.equal("the ignored field at first", fmt.Sprint(config.MaxMsgs), "10")
	config.MaxMsgs, config.MaxBytes, config.Metadata["tuned-by"] = 99, 4096, "autoscaler"
	_, err := server.UpdateStream(t.Context(), config)
	w.check(err)

	w.apply(manifest("2h"), "--wait")
	config = server.streamConfig("orders")
	w.equal("the stream", fmt.Sprint(config.MaxAge, config.MaxMsgs, config.MaxBytes, " ", config.Metadata["tuned-by"]), "2h0m0s 99 4096 autoscaler")
}

func TestNATSImmutableFieldsAreRefusedAtApply(t *testing.T) {
	t.Parallel()
	w, server := natsWorld(t)
	w.run("apply", "-f", natsExample, "--wait")
	example, err := os.ReadFile(natsExample)
	w.check(err)
	before := server.writes()
	w.mentions(w.refused(strings.Replace(string(example), "storage: file", "storage: memory", 1), "apply", "-f", "-"), "spec.forProvider.storage")
	w.run("reconcile", "stream/orders")
	w.equal("the writes", server.writes(), before)
}

func TestNATSThatComesBackEmptyIsFilledAgain(t *testing.T) {
	t.Parallel()
	w, server := natsWorld(t)
	w.run("apply", "-f", natsExample, "--wait")
	server.server.Stop()
	w.awaitSynced("stream/orders", "ReconcileError")
	server.startEmpty()
	w.eventually("the example", exampleAsDeclared, server.example)
	w.awaitSynced("stream/orders", "ReconcileSuccess")
	w.awaitSynced("consumer/billing", "ReconcileSuccess")
}

func TestNATSConfigThatLeadsToAnotherServerParks(t *testing.T) {
	t.Parallel()
	w, server := natsWorld(t)
	w.run("apply", "-f", natsExample, "--wait")
	other := newNATSTarget(w)
	w.apply(other.config())
	w.awaitSynced("stream/orders", "TargetChanged")
	w.equal("the writes to the other server", other.writes(), "")

	w.apply(server.config())
	w.awaitSynced("stream/orders", "ReconcileSuccess")
}

func TestNATSDeletedThingsComeBackWithoutAPoll(t *testing.T) {
	t.Parallel()
	w, server := natsWorld(t, "SETPOINT_POLL=24h")
	w.run("apply", "-f", natsExample, "--wait")
	w.apply(natsResource("KeyValue", "flags", "forProvider: {storage: memory}"), "--wait")
	// The first may be found by the look at everything with which a watch begins.
	for range 2 {
		w.check(server.DeleteStream(t.Context(), "orders"))
		w.eventually("the example", exampleAsDeclared, server.example)
	}
	w.check(server.DeleteKeyValue(t.Context(), "flags"))
	w.eventually("the error of opening the bucket", "<nil>", func() string {
		_, err := server.KeyValue(t.Context(), "flags")
		return fmt.Sprint(err)
	})

	server.server.Stop()
	server.startEmpty()
	w.eventually("the example on an empty server", exampleAsDeclared, server.example)
}

func TestNATSStreamMadeByHandIsLeftAlone(t *testing.T) {
	t.Parallel()
	w, server := natsWorld(t)
	_, err := server.CreateStream(t.Context(), jetstream.StreamConfig{Name: "orders"})
	w.check(err)
	w.apply(natsResource("Stream", "orders", "forProvider: {}"))
	w.awaitSynced("stream/orders", "AlreadyExists")
	w.run("delete", "stream/orders", "--delete-data")
	w.equal("the writes", server.writes(), "")
	w.equal("the stream", server.streamConfig("orders").Name, "orders")
}

func TestNATSSubjectsAreSwappedAndAMirrorIsPromotedInOneApply(t *testing.T) {
	t.Parallel()
	w, server := natsWorld(t)
	streams := func(first, second, third string) string {
		return natsResource("Stream", "a", "forProvider: {"+first+"}") + natsResource("Stream", "b", "forProvider: {"+second+"}") +
			natsResource("Stream", "spare", "forProvider: {"+third+"}")
	}
	w.apply(streams("subjects: [x]", "subjects: [y1, z]", "mirror: {name: a}"), "--wait")
	w.apply(streams("subjects: [y1]", "subjects: [x]", "subjects: [z]"), "--wait")
	for name, subject := range map[string]string{"a": "y1", "b": "x", "spare": "z"} {
		config := server.streamConfig(name)
		w.equal("the subjects and the mirror of "+name, fmt.Sprint(config.Subjects, config.Mirror), "["+subject+"] <nil>")
	}
}
