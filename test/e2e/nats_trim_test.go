package e2e

import (
	"fmt"
	"testing"
)

func limitedStream(maxMsgs int) string {
	return natsResource("Stream", "orders", fmt.Sprintf("forProvider: {maxMsgs: %d}", maxMsgs))
}

func (s *natsTarget) publish(subject string, count int) {
	s.w.t.Helper()
	for range count {
		_, err := s.PublishAsync(subject, nil)
		s.w.check(err)
	}
	<-s.PublishAsyncComplete()
}

// orders describes the stream of that name: "10 messages, at most 20".
func (s *natsTarget) orders() string {
	stream, err := s.Stream(s.w.t.Context(), "orders")
	if err != nil {
		return err.Error()
	}
	info := stream.CachedInfo()
	return fmt.Sprintf("%d messages, at most %d", info.State.Msgs, info.Config.MaxMsgs)
}

func (s *natsTarget) setLimitByHand(maxMsgs int64) {
	s.w.t.Helper()
	config := s.streamConfig("orders")
	config.MaxMsgs = maxMsgs
	_, err := s.UpdateStream(s.w.t.Context(), config)
	s.w.check(err)
}

func TestNATSLimitRemovesMessagesOnlyWithConsent(t *testing.T) {
	t.Parallel()
	w, server := natsWorld(t)
	w.apply(limitedStream(5000), "--wait")
	server.publish("orders", 1000)
	w.apply(limitedStream(2000), "--wait")
	server.setLimitByHand(3000)
	w.eventually("the stream", "1000 messages, at most 2000", server.orders)

	w.apply(limitedStream(10))
	w.mentions(w.awaitSynced("stream/orders", "AwaitingApproval"), "990 of 1,000 messages", "setpoint approve")
	w.equal("the stream", server.orders(), "1000 messages, at most 2000")
	// More messages change the loss, and not what is approved.
	server.publish("orders", 1)
	w.run("approve", "stream/orders")
	w.eventually("the stream", "10 messages, at most 10", server.orders)
	w.awaitSynced("stream/orders", "ReconcileSuccess")

	server.setLimitByHand(2000)
	server.publish("orders", 90)
	w.mentions(w.awaitSynced("stream/orders", "AwaitingApproval"), "drift repair")
	w.equal("the stream", server.orders(), "100 messages, at most 2000")

	w.apply(limitedStream(50), "--delete-data", "--wait")
	w.equal("the stream", server.orders(), "50 messages, at most 50")
}

func TestNATSRollbackToALowerLimitIsHeldOnceTheStreamCanBeRead(t *testing.T) {
	t.Parallel()
	w, server := natsWorld(t)
	w.apply(limitedStream(10), "--wait")
	w.apply(limitedStream(1000), "--wait")
	server.publish("orders", 100)
	w.run("pause", "stream/orders")
	w.run("rollback", "stream/orders")
	w.run("resume", "stream/orders")
	w.mentions(w.awaitSynced("stream/orders", "AwaitingApproval"), "90 of 100 messages")
	w.equal("the stream", server.orders(), "100 messages, at most 1000")
}

func TestNATSConsentIsNotTakenFromAnEarlierRequest(t *testing.T) {
	t.Parallel()
	w, server := natsWorld(t)
	w.apply(limitedStream(1000), "--wait")
	server.publish("orders", 11)
	w.apply(limitedStream(10))
	w.awaitSynced("stream/orders", "AwaitingApproval")

	// An approval goes with the undo of its edit, although no pass has seen the undo.
	w.run("pause", "stream/orders")
	w.run("approve", "stream/orders")
	w.apply(limitedStream(1000))
	server.publish("orders", 89)
	_, warned, err := w.try(limitedStream(10), "apply", "-f", "-", "--dry-run")
	w.check(err)
	w.mentions(warned, "could not be checked", "paused")
	w.apply(limitedStream(10))
	w.run("resume", "stream/orders")
	w.mentions(w.awaitSynced("stream/orders", "AwaitingApproval"), "90 of 100 messages")

	// A deletion policy does not consent to the drift that a change of management policies lets be repaired.
	w.apply(natsResource("Stream", "orders", "deletionPolicy: Delete, forProvider: {maxMsgs: 100}"), "--wait")
	for _, policies := range []string{"[]", "[Observe]"} {
		w.run("patch", "stream/orders", "-p", "spec: {managementPolicies: "+policies+"}")
		server.setLimitByHand(1000)
		server.publish("orders", 50)
		w.run("patch", "stream/orders", "-p", `spec: {managementPolicies: ["*"]}`)
		w.mentions(w.refused("", "reconcile", "stream/orders"), "AwaitingApproval")
	}
	w.equal("the stream", server.orders(), "200 messages, at most 1000")
}

func TestNATSThatComesBackEmptyGetsOnlyWhatWasInMemory(t *testing.T) {
	t.Parallel()
	w, server := natsWorld(t)
	w.apply(limitedStream(10)+natsResource("Stream", "cache", "forProvider: {storage: memory}"), "--wait")
	w.apply(natsResource("Stream", "cache", "forProvider: {}"), "--wait")
	server.server.Stop()
	server.startEmpty()
	w.awaitSynced("stream/orders", "Missing")
	w.eventually("the error of opening the cache", "<nil>", func() string {
		_, err := server.Stream(t.Context(), "cache")
		return fmt.Sprint(err)
	})
	w.mentions(server.orders(), "stream not found")
}
