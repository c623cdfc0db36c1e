package nats_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

func TestAMirrorIsPromotedWithItsMessages(t *testing.T) {
	r := newRig(t)
	origin := r.resource("Stream", "main", `{"subjects": ["in.a"], "allowDirect": true}`).do("create")
	spare := r.resource("Stream", "spare", `{"mirror": {"name": "main"}}`).do("create")
	stored := func() uint64 { return must(r.js.Stream(t.Context(), "spare")).CachedInfo().State.Msgs }
	must(r.js.Publish(t.Context(), "in.a", nil))
	eventually(t, "the copy", func() bool { return stored() == 1 })

	// That it was never declared is no reason to end it unasked.
	if differences := spare.edit(`{"subjects": ["in.a"]}`).
		observe().GetDifferences(); !differences[len(differences)-1].GetDestructive() {
		t.Errorf("without a removed field: %v", differences)
	}
	spare.edit(`{"subjects": ["in.a"]}`, "mirror", "mirror.name")
	equal(t, "the differences", spare.differing(), "subjects mirror")
	expectError(t, spare.try("update"), retry, "overlap", "take them from main")
	origin.do("delete")
	spare.do("update")
	must(r.js.Publish(t.Context(), "in.a", nil))
	equal(t, "the messages", stored(), 2)
	equal(t, "the mirror", r.stream("spare").Mirror, nil)
}

func TestStreamsSwapAndRotateTheirSubjects(t *testing.T) {
	r := newRig(t)
	streams := map[string]*resource{}
	for _, name := range []string{"a", "b", "c"} {
		streams[name] = r.resource("Stream", name, `{"subjects": ["`+name+`.>"]}`).do("create")
	}
	for _, wanted := range []map[string]string{{"a": "b.>", "b": "a.>"}, {"a": "a.*", "b": "c.>", "c": "b.x"}} {
		eventually(t, "the new subjects", func() bool {
			done := true
			for name, subject := range wanted {
				done = streams[name].edit(`{"subjects": ["`+subject+`"]}`).try("update") == nil && done
			}
			return done
		})
		for name, subject := range wanted {
			equal(t, "the subjects of "+name, r.stream(name).Subjects, []string{subject})
		}
	}
}

func TestAStreamKeepsItsSubjectsWhileItCannotHaveTheNewOnes(t *testing.T) {
	r := newRig(t)
	a := r.resource("Stream", "a", `{"subjects": ["a"]}`).do("create")
	b := r.resource("Stream", "b", `{"subjects": ["b"]}`).do("create")
	r.resource("Stream", "other", `{"subjects": ["taken"]}`).do("create")
	for _, specs := range [][2]string{{`["b"]`, `["b", "a"]`}, {`["b", "taken"]`, `["a"]`}} {
		for range 2 {
			expectError(t, a.edit(`{"subjects": `+specs[0]+`}`).try("update"), retry, "overlap")
			expectError(t, b.edit(`{"subjects": `+specs[1]+`}`).try("update"), retry, "overlap")
		}
		equal(t, "the subjects", [][]string{r.stream("a").Subjects, r.stream("b").Subjects}, [][]string{{"a"}, {"b"}})
	}
}

func TestSourcesAreReversedInEitherOrder(t *testing.T) {
	r := newRig(t)
	a := r.resource("Stream", "a", `{"subjects": ["a"]}`).do("create")
	b := r.resource("Stream", "b", `{"subjects": ["b"], "sources": [{"name": "a"}]}`).do("create")
	expectError(t, a.edit(`{"sources": [{"name": "b"}]}`).try("update"), retry, "cycle")
	b.edit(`{"sources": []}`).do("update")
	a.do("update")
}

func TestReplicasAndPlacementChangeTogether(t *testing.T) {
	t.Parallel()
	r := rigAt(startCluster(t)[0])
	orders := r.resource("Stream", "orders", `{"replicas": 1, "placement": {"tags": ["n0"]}}`).do("create")
	must(r.js.Publish(t.Context(), "orders", nil))
	var last []byte
	defer func() {
		if t.Failed() {
			t.Logf("the stream's last description: %s", last)
		}
	}()
	for _, step := range []struct {
		spec, leader string
		followers    int
	}{
		{`{"replicas": 3, "placement": {"tags": ["all"]}}`, "", 2},
		{`{"replicas": 1, "placement": {"tags": ["n2"]}}`, "n2", 0},
	} {
		orders.edit(step.spec)
		eventually(t, "the stream to be as in "+step.spec, func() bool {
			// No server answers a request that arrives while the stream changes its leader.
			answer, err := r.js.Conn().Request("$JS.API.STREAM.INFO.orders", nil, time.Second)
			if err != nil {
				return false
			}
			last = answer.Data
			var info jetstream.StreamInfo
			check(t, json.Unmarshal(last, &info))
			orders.seen = orders.tryObserve().GetObservation()
			if orders.seen == nil || info.Cluster == nil {
				return false
			}
			if len(orders.seen.GetDifferences()) > 0 {
				orders.send("update")
				return false
			}
			return info.State.Msgs == 1 && len(info.Cluster.Replicas) == step.followers &&
				(step.leader == "" || info.Cluster.Leader == step.leader)
		})
	}
}

func TestARemovedFieldThatStaysInForceIsReported(t *testing.T) {
	r := newRig(t)
	orders := r.resource("Stream", "orders", `{"denyPurge": true, "maxMsgs": 5}`).do("create").removeAllBut(`{}`).
		do("update")
	var kept []string
	for _, d := range orders.seen.GetNotReset() {
		kept = append(kept, d.GetPath())
	}
	equal(t, "what is not reset", kept, []string{"denyPurge"})
	equal(t, "denyPurge in the server", r.stream("orders").DenyPurge, true)
}
