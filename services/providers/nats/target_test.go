package nats_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/setpoint/setpoint/internal/testkit/stack"
	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

func TestRestartsChangeNoObservation(t *testing.T) {
	r := rigWithOrders(t)
	resources := r.oneOfEach("kept")
	for _, res := range resources {
		res.do("create")
	}
	// Twice, with an update between: servers have lost the creation time that way.
	for range 2 {
		r.node.restart()
		for _, res := range resources {
			before := res.seen
			equal(t, "the "+res.kind, res.observeAgain().String(), before.String())
			res.edit(strings.Replace(res.ForProvider, "ours", "ours again", 1)).do("update")
			equal(t, "the incarnation after an update", res.seen.GetIncarnation(), before.GetIncarnation())
		}
	}
	target := r.target()
	r.node.restartEmpty()
	for _, res := range resources {
		if seen := res.observeAgain(); seen.GetExists() || seen.GetTarget() != target {
			t.Errorf("on the empty server, which was %s: %v", target, seen)
		}
	}
}

func TestTargetsAreToldApart(t *testing.T) {
	t.Parallel()
	const accounts = `accounts {
		A {jetstream: enabled, users: [{user: a, password: pa}, {user: a2, password: pa}]}
		B {jetstream: enabled, users: [{user: b, password: pb}]}}`
	first := startNode(t, "server_name: nats-0\n"+accounts)
	second := startNode(t, "server_name: nats-0\n"+accounts)
	r := rigWith(t, object{"url": first.url(), "username": "a", "password": "pa"})
	for what, c := range map[string]struct {
		config object
		same   bool
	}{
		"another user": {object{"url": first.url(), "username": "a2", "password": "pa"}, true},
		"another spelling": {object{
			"url": fmt.Sprint("localhost:", first.port), "username": "a", "password": "pa",
		}, true},
		"another account":            {object{"url": first.url(), "username": "b", "password": "pb"}, false},
		"another server of its name": {object{"url": second.url(), "username": "a", "password": "pa"}, false},
		"another installation": {object{
			"url": first.url(), "username": "a", "password": "pa", "installation": "staging",
		}, false},
	} {
		equal(t, what+" is the same target", r.with(c.config).target() == r.target(), c.same)
	}
}

func TestAnotherClusterWithTheSameNameIsNotTakenForAnEmptyOne(t *testing.T) {
	t.Parallel()
	first := rigAt(startNode(t, "cluster {name: nats}"))
	second := rigAt(startNode(t, "cluster {name: nats}"))
	equal(t, "the first target", first.target(), `cluster "nats", account "$G"`)
	equal(t, "the second target", second.target(), first.target())
	second.resource("Stream", "namesake", `{}`).do("create")
	adopted := first.resource("Stream", "adopted", `{}`).do("create")
	adopted.Uid = "another"

	for _, res := range []*resource{
		first.resource("Stream", "orders", `{"storage": "memory"}`).do("create"),
		first.resource("Consumer", "billing", `{"stream": "orders"}`).do("create"),
		first.resource("Stream", "namesake", `{}`).do("create"),
		adopted,
	} {
		res.Owned = true
		res.PrivateState = res.seen.GetPrivateState()
		res.rig = second
		expectError(t, res.tryObserve().GetError(), retry, "another cluster with the same name", "installation")
		res.rig = second.with(object{"url": second.node.url(), "installation": "new"})
		equal(t, "a new installation is the same target", res.observe().GetTarget() == first.target(), false)

		// A new address of the same cluster needs nothing, and absence is believed there from then on.
		res.rig = first.with(object{"url": fmt.Sprint("localhost:", first.node.port)})
		res.PrivateState = res.observe().GetPrivateState()
		if res.ExternalName != "orders" {
			res.do("delete")
		}
	}
}

func TestADomainIsReachedThroughALeafNode(t *testing.T) {
	t.Parallel()
	port := stack.FreePort()
	hub := rigAt(startNode(t, fmt.Sprintf("jetstream {domain: hub}\nleafnodes {listen: \"127.0.0.1:%d\"}", port)))
	leaf := rigAt(startNode(t, fmt.Sprintf(
		"server_name: edge\njetstream {domain: edge}\nleafnodes {remotes: [{url: \"nats://127.0.0.1:%d\"}]}", port)))
	through := leaf.with(object{"url": leaf.node.url(), "domain": "hub"})
	eventually(t, "the way to the hub", func() bool { return through.failure() == nil })

	orders := through.resource("Stream", "orders", `{}`).do("create")
	equal(t, "the stamp at the hub", hub.stream("orders").Metadata[stampKey], orders.Uid)
	equal(t, "the domain in the connection details", string(orders.seen.GetConnectionDetails()["domain"]), "hub")
	equal(t, "the target", through.target(),
		fmt.Sprintf(`server "edge" at localhost:%d, account "$G", domain "hub"`, leaf.node.port))
	equal(t, "the leaf's own domain, spelled out",
		leaf.with(object{"url": leaf.node.url(), "domain": "edge"}).target(), leaf.target())
	expectError(t, leaf.with(object{"url": leaf.node.url(), "domain": "typo"}).failure(),
		retry, "JetStream is not available", "domain")
}

func TestNothingIsWrittenToAnotherServerAtTheSameAddress(t *testing.T) {
	t.Parallel()
	r := rigAt(startNode(t, "server_name: production"))
	orders := r.resource("Stream", "orders", `{}`)
	before := orders.observe()
	r.node.config = "server_name: staging"
	r.node.restartEmpty()
	eventually(t, "the refusal", func() bool {
		refusal := orders.send("create").GetError()
		expectError(t, refusal, retry)
		return strings.Contains(refusal.GetMessage(), "another target")
	})
	if after := orders.observe(); after.GetExists() || after.GetTarget() == before.GetTarget() {
		t.Errorf("before: %v\nafter: %v", before, after)
	}
}

func TestAClusterIsOneTarget(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t)
	r := rigAt(nodes[2]).with(object{"url": nodes[0].url() + ", " + nodes[1].url() + ", " + nodes[2].url()})
	resources := []*resource{
		r.resource("Stream", "orders", `{"replicas": 3, "maxAge": "1h"}`).do("create"),
		r.resource("Consumer", "billing", `{"stream": "orders"}`).do("create").edit(`{"stream": "orders", "ackWait": "1m"}`).
			do("update"),
		r.resource("KeyValue", "flags", `{"replicas": 3, "placement": {"cluster": "east"}}`).do("create").
			edit(`{"history": 2}`).do("update"),
		r.resource("ObjectStore", "files", `{"replicas": 3}`).do("create"),
	}
	equal(t, "the target", r.target(), `cluster "east", account "$G"`)
	equal(t, "the replicas", r.stream("orders").Replicas, 3)
	for _, res := range resources {
		// Enough neighbours for the batch to be answered from a listing.
		batch := []*pb.Resource{res.Resource}
		for i := range 10 {
			batch = append(batch, r.resource(res.kind, fmt.Sprint("absent", i), res.ForProvider).Resource)
		}
		for _, n := range nodes {
			seen := r.with(object{"url": n.url()}).observeAll(res.kind, batch...)[0].GetObservation()
			equal(t, "the "+res.kind+" through "+n.Name(), comparableText(seen), comparableText(res.seen))
		}
	}

	hints := r.watch()
	hints.expect("everything")
	eventually(t, "every server to know of the watch", func() bool {
		const subject = "$JS.EVENT.ADVISORY.STREAM.DELETED.probe"
		return nodes[1].GlobalAccount().SubscriptionInterest(subject) &&
			nodes[2].GlobalAccount().SubscriptionInterest(subject)
	})
	r.resource("Consumer", "reader", `{"stream": "probe"}`).do("create")
	hints.expect("Consumer probe/reader")
	check(t, r.js.DeleteStream(t.Context(), "probe"))
	hints.expect("Stream probe", "Consumer probe/reader")

	// The provider's own server goes, and the others elect leaders.
	nodes[0].stop()
	hints.expect("everything")
	for _, res := range resources {
		eventually(t, "the "+res.kind+" to be available", func() bool {
			seen := res.tryObserve().GetObservation()
			if seen != nil && comparableText(seen) != comparableText(res.seen) {
				t.Fatalf("during the election: %v", seen)
			}
			return seen.GetAvailability() == pb.Availability_AVAILABILITY_AVAILABLE
		})
	}
	expectError(t, r.resource("Stream", "five", `{"replicas": 5}`).try("create"), retry, "no suitable peers")
	resources[1].do("delete")
	if _, err := r.js.Consumer(t.Context(), "orders", "billing"); !errors.Is(err, jetstream.ErrConsumerNotFound) {
		t.Errorf("the deleted consumer: %v", err)
	}
}

// comparableText leaves out the connection details, which have the config's URL.
func comparableText(seen *pb.Observation) string {
	return fmt.Sprint(seen.GetTarget(), seen.GetExists(), seen.GetStamp(), seen.GetIncarnation(), seen.GetAtProvider())
}
