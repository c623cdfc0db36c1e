package nats_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// publish stores count messages on each subject.
func (r *rig) publish(count int, subjects ...string) {
	r.t.Helper()
	for _, subject := range subjects {
		for range count {
			must(r.js.PublishAsync(subject, []byte("payload")))
		}
	}
	<-r.js.PublishAsyncComplete()
}

func (r *rig) stored(stream string) int {
	return int(must(r.js.Stream(r.t.Context(), stream)).CachedInfo().State.Msgs)
}

// fetch has a consumer deliver some messages.
func (r *rig) fetch(stream, consumer string, count int) (messages []jetstream.Msg) {
	for m := range must(must(r.js.Consumer(r.t.Context(), stream, consumer)).Fetch(count)).Messages() {
		messages = append(messages, m)
	}
	return messages
}

// losses returns the destructive differences, each as "PATH: LOSS".
func (res *resource) losses() string {
	res.t.Helper()
	var losses []string
	for _, d := range res.observe().GetDifferences() {
		if d.GetDestructive() {
			losses = append(losses, d.GetPath()+": "+d.GetLoss())
		}
	}
	return strings.Join(losses, "; ")
}

func TestAnUpdateIsDestructiveExactlyWhenItRemovesMessages(t *testing.T) {
	r := newRig(t)
	for i, c := range []struct {
		name, kind, before, after, removed, loss string
		left                                     int
	}{
		{"a count that the messages exceed", "Stream", `{}`, `{"maxMsgs": 10}`, "", "maxMsgs: 990 of 1,000 messages", 10},
		{"a count that they just fit", "Stream", `{"maxMsgs": 5000}`, `{"maxMsgs": 1000}`, "", "", 1000},
		{"a count while new messages are discarded", "Stream", `{"discard": "new"}`, `{"maxMsgs": 10}`, "", "", 1000},
		{"a size that they exceed", "Stream", `{}`, `{"maxBytes": 420}`, "",
			"maxBytes: the oldest messages, at least 41,580 of 42,000 bytes", 10},
		{"a size that they just fit", "Stream", `{}`, `{"maxBytes": 42000}`, "", "", 1000},
		{"an age that they exceed", "Stream", `{}`, `{"maxAge": "100ms"}`, "", "maxAge: all 1,000 messages", 0},
		{"an age that they fit", "Stream", `{"maxAge": "2h"}`, `{"maxAge": "1h"}`, "", "", 1000},
		{"a count that one subject exceeds", "Stream", `{}`, `{"maxMsgsPerSubject": 599}`,
			"", "maxMsgsPerSubject: 1 of 1,000 messages", 999},
		{"a count that each subject fits", "Stream", `{}`, `{"maxMsgsPerSubject": 600}`, "", "", 1000},
		{"other subjects", "Stream", `{}`, `{"subjects": ["elsewhere"]}`, "", "", 1000},
		{"smaller messages", "Stream", `{}`, `{"maxMsgSize": 1, "duplicateWindow": "1s", "allowMsgTTL": true}`, "", "", 1000},
		{"a shorter history", "KeyValue", `{"history": 5}`, `{"history": 3}`, "", "history: 4 of 10 messages", 6},
		{"a history that returns to 1", "KeyValue", `{"history": 5}`, `{}`, "history", "history: 8 of 10 messages", 2},
		{"a longer history", "KeyValue", `{"history": 5}`, `{"history": 6}`, "", "", 10},
		{"a ttl that the values exceed", "KeyValue", `{}`, `{"ttl": "100ms"}`, "", "ttl: all 2 messages", 0},
		{"a size of a bucket, which discards new values", "KeyValue", `{}`, `{"maxBytes": 1}`, "", "", 2},
		{"a ttl that the objects exceed", "ObjectStore", `{}`, `{"ttl": "100ms"}`, "", "ttl: all 1,000 messages", 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := r.in(t)
			name := string(rune('a' + i))
			stream, prefix := name, name+".x."
			switch c.kind {
			case "Stream":
				c.before = strings.Replace(strings.Replace(c.before, "{", `{"subjects": ["`+name+`.>"], `, 1), ", }", "}", 1)
			case "KeyValue":
				stream, prefix = "KV_"+name, "$KV."+name+"."
			default:
				stream, prefix = "OBJ_"+name, "$O."+name+".C."
			}
			res := r.resource(c.kind, name, c.before).do("create")
			r.publish(600, prefix+"a")
			r.publish(400, prefix+"b")
			res.edit(c.after, strings.Fields(c.removed)...)
			// Messages take a moment to outgrow an age.
			eventually(t, "the loss "+c.loss, func() bool { return res.losses() == c.loss })
			res.do("update")
			eventually(t, fmt.Sprint(c.left, " messages"), func() bool { return r.stored(stream) == c.left })
		})
	}
}

// in returns the same provider and server for a subtest, with a client of its own.
func (r *rig) in(t *testing.T) *rig {
	other := r.with(r.config)
	other.t, other.js = t, r.node.client()
	return other
}

func TestDiscardingOldMessagesAgainTrimsAStreamThatIsOverItsLimit(t *testing.T) {
	r := newRig(t)
	orders := r.resource("Stream", "orders", `{"discard": "new"}`).do("create")
	r.publish(10, "orders")
	orders.edit(`{"discard": "new", "maxMsgs": 4}`).do("update")
	equal(t, "the losses", orders.edit(`{"maxMsgs": 4}`, "discard").losses(), "discard: 6 of 10 messages")
	orders.do("update")
	equal(t, "the messages", r.stored("orders"), 4)
}

func TestOnlyTheLossOfADifferenceChangesAsMessagesArrive(t *testing.T) {
	r := newRig(t)
	orders := r.resource("Stream", "orders", `{}`).do("create").edit(`{"maxMsgs": 1}`)
	for _, loss := range []string{"2 of 3 messages", "5 of 6 messages"} {
		r.publish(3, "orders")
		d := orders.observe().GetDifferences()[0]
		equal(t, "the difference", []string{d.GetPath(), d.GetDesired(), d.GetObserved(), d.GetLoss()},
			[]string{"maxMsgs", "1", "-1", loss})
	}
}

func TestMessagesThatArriveAfterTheObservationAreNotRemoved(t *testing.T) {
	r := newRig(t)
	orders := r.resource("Stream", "orders", `{}`).do("create")
	equal(t, "the losses", orders.edit(`{"maxMsgs": 5}`).losses(), "")
	r.publish(8, "orders")
	expectError(t, orders.send("update").GetError(), retry, "3 of 8 messages")
	equal(t, "the messages", r.stored("orders"), 8)
}

func TestARepairThatWouldLeaveAStreamFullWaitsForPublishers(t *testing.T) {
	direct := newRig(t)
	var reads atomic.Int32
	r := proxyFor(direct, func(endpoint string, real []byte) []byte {
		// The update's second look finds the stream full. The messages come just behind it.
		if endpoint == "STREAM.INFO.orders" && reads.Add(-1) == 0 {
			direct.publish(3, "orders")
		}
		return real
	})
	orders := r.resource("Stream", "orders", `{}`).do("create")
	r.publish(5, "orders")
	equal(t, "the losses", orders.edit(`{"maxMsgs": 5}`).losses(), "")
	reads.Store(2)
	expectError(t, orders.send("update").GetError(), retry, "messages are arriving", "3 of 8 messages")
	equal(t, "the messages", r.stored("orders"), 8)
}

func TestEveryLimitIsCheckedAgainAfterTheWaitForPublishers(t *testing.T) {
	direct := newRig(t)
	var reads atomic.Int32
	r := proxyFor(direct, func(endpoint string, real []byte) []byte {
		// The update reads the stream once for each limit, and once more before it waits.
		if endpoint == "STREAM.INFO.orders" && reads.Add(-1) == 0 {
			if err := must(direct.js.Stream(t.Context(), "orders")).DeleteMsg(t.Context(), 2); err != nil {
				t.Error(err)
			}
			direct.publish(1, "orders.a")
		}
		return real
	})
	orders := r.resource("Stream", "orders", `{"subjects": ["orders.*"]}`).do("create")
	r.publish(1, "orders.a")
	r.publish(1, "orders.b")
	equal(t, "the losses", orders.edit(`{"maxMsgs": 2, "maxMsgsPerSubject": 1}`).losses(), "")
	reads.Store(3)
	expectError(t, orders.send("update").GetError(), retry, "maxMsgsPerSubject", "1 of 2 messages")
	equal(t, "the messages", r.stored("orders"), 2)
}

func TestOnlyALimitThatDiffersCostsAnExtraRequest(t *testing.T) {
	r := newRig(t)
	orders := r.resource("Stream", "orders", `{"maxMsgs": 5}`).do("create")
	for spec, count := range map[string]int{
		`{"maxMsgs": 5}`: 1, `{"maxMsgs": 5, "description": "new"}`: 1, `{"maxMsgs": 4}`: 2,
	} {
		equal(t, "the requests for "+spec, len(r.requests(func() { orders.edit(spec).observe() })), count)
	}
}

func TestALossThatCannotBeMeasuredCountsAsOne(t *testing.T) {
	t.Parallel()
	n := startNode(t, `authorization {users: [
		{user: admin, password: secret}
		{user: limited, password: secret, permissions: {publish: {deny: "$JS.API.STREAM.INFO.*"}}}]}`)
	r := rigWith(t, object{"url": n.url(), "username": "limited", "password": "secret"})
	must(n.client(nats.UserInfo("admin", "secret")).CreateStream(t.Context(), jetstream.StreamConfig{
		Name: "orders", Subjects: []string{"orders.>"},
	}))
	billing := r.resource("Consumer", "billing", `{"stream": "orders"}`).do("create")
	if loss := billing.edit(`{"stream": "orders", "filterSubjects": ["orders.a"]}`).losses(); !strings.Contains(loss,
		"may not publish") {
		t.Errorf("got the losses %q", loss)
	}
}

func TestANarrowerFilterRemovesMessagesOnlyWithInterestRetention(t *testing.T) {
	r := newRig(t)
	for retention, want := range map[string]struct {
		loss string
		left int
	}{
		"limits": {"", 5}, "workqueue": {"", 5},
		"interest": {`filterSubjects: up to 3 of 5 messages in the stream "interest"`, 2},
	} {
		r.resource("Stream", retention, fmt.Sprintf(`{"retention": %q, "subjects": ["%[1]s.>"]}`, retention)).do("create")
		filtered := func(filters string) string {
			return fmt.Sprintf(`{"stream": %q, "filterSubjects": [%s]}`, retention, strings.ReplaceAll(filters, "S", retention))
		}
		billing := r.resource("Consumer", "billing", filtered(`"S.>"`)).do("create")
		r.publish(2, retention+".a")
		r.publish(3, retention+".b")
		equal(t, "the losses of a filter that keeps every message", billing.edit(filtered(`"S.a", "S.b"`)).losses(), "")
		equal(t, "the losses", billing.edit(filtered(`"S.a"`)).losses(), want.loss)
		billing.do("update")
		equal(t, "the messages", r.stored(retention), want.left)
	}
}

func TestAWiderFilterLosesTheMessagesThatAWorkQueueHasPassed(t *testing.T) {
	r := newRig(t)
	r.resource("Stream", "jobs", `{"retention": "workqueue", "subjects": ["jobs.>"]}`).do("create")
	worker := r.resource("Consumer", "worker", `{"stream": "jobs", "filterSubjects": ["jobs.a"]}`).do("create")
	r.publish(3, "jobs.b")
	r.publish(1, "jobs.a")
	worker.edit(`{"stream": "jobs", "filterSubjects": ["jobs.>"]}`)
	equal(t, "the losses before any delivery", worker.losses(), "")

	check(t, r.fetch("jobs", "worker", 1)[0].DoubleAck(t.Context()))
	eventually(t, "the acknowledged message to go", func() bool { return r.stored("jobs") == 3 })
	equal(t, "the losses", worker.losses(), `filterSubjects: up to 3 of 3 messages in the stream "jobs"`)
	worker.do("update")
	info := must(r.js.Consumer(t.Context(), "jobs", "worker")).CachedInfo()
	equal(t, "what is still to deliver, and what counts as acknowledged",
		[]uint64{info.NumPending, info.AckFloor.Stream}, []uint64{0, 4})
}

func TestAThresholdIsDestructiveForAConsumerThatHasBeenIdleForLonger(t *testing.T) {
	r := rigWithOrders(t)
	billing := r.resource("Consumer", "billing", `{"stream": "orders"}`).do("create")
	const short = `{"stream": "orders", "inactiveThreshold": "1ms"}`
	equal(t, "the losses without a position", billing.edit(short).losses(), "")
	r.publish(3, "orders.new")
	check(t, r.fetch("orders", "billing", 1)[0].DoubleAck(t.Context()))
	equal(t, "the losses of a consumer in use",
		billing.edit(`{"stream": "orders", "inactiveThreshold": "1h"}`).losses(), "")

	billing.edit(short)
	eventually(t, "a loss", func() bool {
		return billing.losses() ==
			`inactiveThreshold: the idle consumer "billing", with its position and the 2 messages that it awaits`
	})
	equal(t, "the update's error", billing.send("update").GetError().GetMessage(), "")
	eventually(t, "the server to delete it", func() bool { return !billing.observe().GetExists() })
}

func TestAStreamsThresholdIsDestructiveForItsIdleConsumers(t *testing.T) {
	r := newRig(t)
	orders := r.resource("Stream", "orders", `{}`).do("create")
	billing := r.resource("Consumer", "billing", `{"stream": "orders"}`).do("create")
	orders.edit(`{"consumerLimits": {"inactiveThreshold": "1ms"}}`)
	equal(t, "the losses while the consumer has nothing", orders.losses(), "")
	r.publish(2, "orders")
	equal(t, "the losses", orders.losses(),
		`consumerLimits.inactiveThreshold: the idle consumer "billing", with its position and the 2 messages that it awaits`)
	orders.do("update")
	r.node.restart()
	eventually(t, "the server to delete it", func() bool { return !billing.observeAgain().GetExists() })
}

func TestALowerMaxDeliverIsDestructiveForMessagesThatReachedIt(t *testing.T) {
	r := rigWithOrders(t)
	billing := r.resource("Consumer", "billing", `{"stream": "orders", "ackWait": "1h"}`).do("create")
	losses := func(limit int) string {
		return billing.edit(fmt.Sprintf(`{"stream": "orders", "maxDeliver": %d}`, limit)).losses()
	}
	const loss = "maxDeliver: the redelivery of up to 1 unacknowledged messages"
	r.publish(1, "orders.new")
	equal(t, "the losses before a delivery", losses(1), "")
	first := r.fetch("orders", "billing", 1)[0]
	equal(t, "the losses after one", []string{losses(1), losses(2)}, []string{loss, ""})
	check(t, first.Nak())
	r.fetch("orders", "billing", 1)
	equal(t, "the losses after two", []string{losses(2), losses(3)}, []string{loss, ""})
}

func TestHonouringTTLsIsDestructiveForCopiedMessages(t *testing.T) {
	r := newRig(t)
	r.resource("Stream", "origin", `{"allowMsgTTL": true}`).do("create")
	archive := r.resource("Stream", "archive", `{"sources": [{"name": "origin"}]}`).do("create")
	must(r.js.Publish(t.Context(), "origin", nil, jetstream.WithMsgTTL(2*time.Second)))
	eventually(t, "the copy", func() bool { return r.stored("archive") == 1 })
	archive.edit(`{"allowMsgTTL": true}`)
	equal(t, "the losses", archive.losses(), "allowMsgTTL: those of 1 copied messages whose Nats-TTL header has run out")
	archive.do("update")
	eventually(t, "the copy to expire", func() bool { return r.stored("archive") == 0 })
}

func TestDroppingASourceWithInterestRetentionIsDestructive(t *testing.T) {
	r := newRig(t)
	r.resource("Stream", "plain", `{}`).do("create")
	r.resource("Stream", "fleeting", `{"retention": "interest"}`).do("create")
	const both = `{"maxMsgs": 1, "discard": "new", "sources": [{"name": "plain"}, {"name": "fleeting"}]}`
	archive := r.resource("Stream", "archive", both).do("create")
	r.publish(1, "plain")
	eventually(t, "a full archive that awaits more", func() bool {
		return r.stored("archive") == 1 && must(r.js.Stream(t.Context(), "fleeting")).CachedInfo().State.Consumers == 1
	})
	r.publish(3, "fleeting")

	equal(t, "the losses", archive.edit(`{"sources": [{"name": "fleeting"}]}`).losses(), "")
	equal(t, "the losses", archive.edit(`{"sources": [{"name": "plain"}]}`).losses(),
		`sources: up to 3 messages of the stream "fleeting" that have yet to be copied`)
	archive.do("update")
	eventually(t, "the server to drop them", func() bool { return r.stored("fleeting") == 0 })
}

func TestOnlyWhatNoRestoreCouldBringBackMayBeRecreated(t *testing.T) {
	r := rigWithOrders(t)
	for i, c := range []struct {
		name, kind, created, later string
		want                       bool
	}{
		{"a consumer", "Consumer", `{"stream": "orders"}`, `{"stream": "orders"}`, true},
		{"a stream that declares no storage", "Stream", `{}`, `{}`, false},
		{"a stream in memory", "Stream", `{"storage": "memory"}`, `{"storage": "memory"}`, true},
		{"a stream in memory that no longer says so", "Stream", `{"storage": "memory"}`, `{}`, true},
		{"a stream in files that was to move to memory", "Stream", `{}`, `{"storage": "memory"}`, false},
		{"a bucket in files", "KeyValue", `{"storage": "file"}`, `{"storage": "file"}`, false},
		{"a bucket in memory", "ObjectStore", `{"storage": "memory"}`, `{}`, true},
	} {
		res := r.resource(c.kind, fmt.Sprint("n", i), c.created).do("create")
		res.PrivateState = res.seen.GetPrivateState()
		equal(t, c.name, res.do("delete").edit(c.later).observe().GetMayRecreate(), c.want)
	}
	equal(t, "a stream in memory that was never seen",
		r.resource("Stream", "unseen", `{"storage": "memory"}`).observe().GetMayRecreate(), true)
}
