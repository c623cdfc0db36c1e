package nats_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/setpoint/setpoint/internal/testkit/wait"
	"github.com/setpoint/setpoint/test/e2e"
)

func TestNATSExampleConvergesAndIsDeletedOnlyWithConsent(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithNATS(t)
	sp.Run("apply", "-f", e2e.NATSExample, "--wait")
	sp.Equal("the example", server.Example(), exampleAsDeclared)
	sp.Mentions(sp.Run("apply", "-f", e2e.NATSExample), "orders unchanged", "billing unchanged")

	sp.Mentions(sp.RunFailing("", "delete", "consumer/billing"), "--delete-data")
	sp.Mentions(sp.RunFailing("", "delete", "-f", e2e.NATSExample), "--delete-data")
	sp.Run("delete", "-f", e2e.NATSExample, "--delete-data")
	sp.Equal("the writes", server.Writes(),
		"STREAM.CREATE.orders CONSUMER.CREATE.orders.billing CONSUMER.DELETE.orders.billing STREAM.DELETE.orders")
	sp.Mentions(server.Example(), "stream not found")
}

func TestNATSSpellingCausesNoWrite(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithNATS(t, "SETPOINT_POLL=300ms")
	sp.Apply(e2e.NATSManifest("Stream", "orders", "forProvider: {subjects: [z.>, a.>], maxAge: 60m, maxMsgs: 0}"),
		"--wait")
	config := server.StreamConfig("orders")
	config.Subjects = []string{"a.>", "z.>"}
	_, err := server.UpdateStream(t.Context(), config)
	sp.Must(err)
	_, err = server.Publish(t.Context(), "a.new", nil)
	sp.Must(err)

	revision := sp.Revision()
	sp.AwaitPolls(10)
	sp.Equal("the writes", server.Writes(), "STREAM.CREATE.orders")
	sp.Equal("the revision", sp.Revision(), revision)
}

func TestNATSIgnoredFieldKeepsAnotherToolsValue(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithNATS(t)
	manifest := func(maxAge string) string {
		return e2e.NATSManifest("Stream", "orders", "ignoreFields: [maxMsgs], forProvider: {maxMsgs: 10, maxAge: "+maxAge+"}")
	}
	sp.Apply(manifest("1h"), "--wait")
	config := server.StreamConfig("orders")
	sp.Equal("the ignored field at first", fmt.Sprint(config.MaxMsgs), "10")
	config.MaxMsgs = 99
	config.MaxBytes = 4096
	config.Metadata["tuned-by"] = "autoscaler"
	_, err := server.UpdateStream(t.Context(), config)
	sp.Must(err)

	sp.Apply(manifest("2h"), "--wait")
	config = server.StreamConfig("orders")
	sp.Equal("the stream", fmt.Sprint(config.MaxAge, config.MaxMsgs, config.MaxBytes, " ", config.Metadata["tuned-by"]),
		"2h0m0s 99 4096 autoscaler")
}

func TestNATSImmutableFieldsAreRefusedAtApply(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithNATS(t)
	sp.Run("apply", "-f", e2e.NATSExample, "--wait")
	example, err := os.ReadFile(e2e.NATSExample)
	sp.Must(err)
	before := server.Writes()
	sp.Mentions(sp.RunFailing(strings.Replace(string(example), "storage: file", "storage: memory", 1), "apply", "-f", "-"),
		"spec.forProvider.storage")
	sp.Run("reconcile", "stream/orders")
	sp.Equal("the writes", server.Writes(), before)
}

func TestNATSThatComesBackEmptyIsFilledAgain(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithNATS(t)
	sp.Run("apply", "-f", e2e.NATSExample, "--wait")
	server.Server.Stop()
	sp.AwaitSynced("stream/orders", "ReconcileError")
	server.StartEmpty()
	sp.Eventually("the example", exampleAsDeclared, server.Example)
	sp.AwaitSynced("stream/orders", "ReconcileSuccess")
	sp.AwaitSynced("consumer/billing", "ReconcileSuccess")
}

func TestNATSConfigThatLeadsToAnotherServerParks(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithNATS(t)
	sp.Run("apply", "-f", e2e.NATSExample, "--wait")
	other := e2e.NewNATSTarget(sp)
	sp.Apply(other.Config())
	sp.AwaitSynced("stream/orders", "TargetChanged")
	sp.Equal("the writes to the other server", other.Writes(), "")

	sp.Apply(server.Config())
	sp.AwaitSynced("stream/orders", "ReconcileSuccess")
}

func TestNATSDeletedResourcesComeBackWithoutAPoll(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithNATS(t, "SETPOINT_POLL=24h")
	sp.Run("apply", "-f", e2e.NATSExample, "--wait")
	sp.Apply(e2e.NATSManifest("KeyValue", "flags", "forProvider: {storage: memory}"), "--wait")
	// The first delete may be noticed by the full check with which a watch starts, so delete twice.
	for range 2 {
		sp.Must(server.DeleteStream(t.Context(), "orders"))
		sp.Eventually("the example", exampleAsDeclared, server.Example)
	}
	sp.Must(server.DeleteKeyValue(t.Context(), "flags"))
	wait.Until(t, "the bucket to come back", func() error {
		_, err := server.KeyValue(t.Context(), "flags")
		return err
	})

	server.Server.Stop()
	server.StartEmpty()
	sp.Eventually("the example on an empty server", exampleAsDeclared, server.Example)
}

func TestNATSStreamMadeByHandIsLeftAlone(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithNATS(t)
	_, err := server.CreateStream(t.Context(), jetstream.StreamConfig{Name: "orders"})
	sp.Must(err)
	sp.Apply(e2e.NATSManifest("Stream", "orders", "forProvider: {}"))
	sp.AwaitSynced("stream/orders", "AlreadyExists")
	sp.Run("delete", "stream/orders", "--delete-data")
	sp.Equal("the writes", server.Writes(), "")
	sp.Equal("the stream", server.StreamConfig("orders").Name, "orders")
}

func TestNATSSubjectsAreSwappedAndAMirrorIsPromotedInOneApply(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithNATS(t)
	streams := func(first, second, third string) string {
		return e2e.NATSManifest("Stream", "a", "forProvider: {"+first+"}") +
			e2e.NATSManifest("Stream", "b", "forProvider: {"+second+"}") +
			e2e.NATSManifest("Stream", "spare", "forProvider: {"+third+"}")
	}
	sp.Apply(streams("subjects: [x]", "subjects: [y1, z]", "mirror: {name: a}"), "--wait")
	sp.Apply(streams("subjects: [y1]", "subjects: [x]", "subjects: [z]"), "--wait")
	for name, subject := range map[string]string{"a": "y1", "b": "x", "spare": "z"} {
		config := server.StreamConfig(name)
		sp.Equal("the subjects and the mirror of "+name, fmt.Sprint(config.Subjects, config.Mirror), "["+subject+"] <nil>")
	}
}

const exampleAsDeclared = "[orders.>] File 24h0m0s 30s"
