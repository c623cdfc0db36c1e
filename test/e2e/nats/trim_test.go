package nats_test

import (
	"fmt"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/wait"
	"github.com/setpoint/setpoint/test/e2e"
)

func limitedStream(maxMsgs int) string {
	return e2e.NATSManifest("Stream", "orders", fmt.Sprintf("forProvider: {maxMsgs: %d}", maxMsgs))
}

func TestNATSLimitRemovesMessagesOnlyWithConsent(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithNATS(t)
	sp.Apply(limitedStream(5000), "--wait")
	server.PublishMessages("orders", 1000)
	sp.Apply(limitedStream(2000), "--wait")
	server.SetLimitByHand(3000)
	sp.Eventually("the stream", "1000 messages, at most 2000", server.Orders)

	sp.Apply(limitedStream(10))
	sp.Mentions(sp.AwaitSynced("stream/orders", "AwaitingApproval"), "990 of 1,000 messages", "setpoint approve")
	sp.Equal("the stream", server.Orders(), "1000 messages, at most 2000")
	// More messages change the loss, and not what is approved.
	server.PublishMessages("orders", 1)
	sp.Run("approve", "stream/orders")
	sp.Eventually("the stream", "10 messages, at most 10", server.Orders)
	sp.AwaitSynced("stream/orders", "ReconcileSuccess")

	server.SetLimitByHand(2000)
	server.PublishMessages("orders", 90)
	sp.Mentions(sp.AwaitSynced("stream/orders", "AwaitingApproval"), "drift repair")
	sp.Equal("the stream", server.Orders(), "100 messages, at most 2000")

	sp.Apply(limitedStream(50), "--delete-data", "--wait")
	sp.Equal("the stream", server.Orders(), "50 messages, at most 50")
}

func TestNATSRollbackToALowerLimitIsHeldOnceTheStreamCanBeRead(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithNATS(t)
	sp.Apply(limitedStream(10), "--wait")
	sp.Apply(limitedStream(1000), "--wait")
	server.PublishMessages("orders", 100)
	sp.Run("pause", "stream/orders")
	sp.Run("rollback", "stream/orders")
	sp.Run("resume", "stream/orders")
	sp.Mentions(sp.AwaitSynced("stream/orders", "AwaitingApproval"), "90 of 100 messages")
	sp.Equal("the stream", server.Orders(), "100 messages, at most 1000")
}

func TestNATSConsentIsNotTakenFromAnEarlierRequest(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithNATS(t)
	sp.Apply(limitedStream(1000), "--wait")
	server.PublishMessages("orders", 11)
	sp.Apply(limitedStream(10))
	sp.AwaitSynced("stream/orders", "AwaitingApproval")

	// Undoing an edit withdraws its approval, even if no pass has seen the undo.
	sp.Run("pause", "stream/orders")
	sp.Run("approve", "stream/orders")
	sp.Apply(limitedStream(1000))
	server.PublishMessages("orders", 89)
	_, warned, err := sp.Try(limitedStream(10), "apply", "-f", "-", "--dry-run")
	sp.Must(err)
	sp.Mentions(warned, "could not be checked", "paused")
	sp.Apply(limitedStream(10))
	sp.Run("resume", "stream/orders")
	sp.Mentions(sp.AwaitSynced("stream/orders", "AwaitingApproval"), "90 of 100 messages")

	// When a change of management policies allows drift to be repaired, deletionPolicy: Delete is not consent to a
	// destructive repair.
	sp.Apply(e2e.NATSManifest("Stream", "orders", "deletionPolicy: Delete, forProvider: {maxMsgs: 100}"), "--wait")
	for _, policies := range []string{"[]", "[Observe]"} {
		sp.Run("patch", "stream/orders", "-p", "spec: {managementPolicies: "+policies+"}")
		server.SetLimitByHand(1000)
		server.PublishMessages("orders", 50)
		sp.Run("patch", "stream/orders", "-p", `spec: {managementPolicies: ["*"]}`)
		sp.Mentions(sp.RunFailing("", "reconcile", "stream/orders"), "AwaitingApproval")
	}
	sp.Equal("the stream", server.Orders(), "200 messages, at most 1000")
}

func TestNATSThatComesBackEmptyGetsOnlyWhatWasInMemory(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithNATS(t)
	sp.Apply(limitedStream(10)+e2e.NATSManifest("Stream", "cache", "forProvider: {storage: memory}"), "--wait")
	sp.Apply(e2e.NATSManifest("Stream", "cache", "forProvider: {}"), "--wait")
	server.Server.Stop()
	server.StartEmpty()
	sp.AwaitSynced("stream/orders", "Missing")
	wait.Until(t, "the cache to come back", func() error {
		_, err := server.Stream(t.Context(), "cache")
		return err
	})
	sp.Mentions(server.Orders(), "stream not found")
}
