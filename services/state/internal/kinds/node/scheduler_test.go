package node_test

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/statetest"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

const (
	lease  = time.Minute
	volume = `"volumes":[{"name":"data","persistentVolumeClaim":{"claimName":"data"}}]`
)

func newPod(name string, fields ...string) *apiv1.Resource {
	return statetest.Resource("pod/"+name,
		"{"+strings.Join(append(fields, `"containers":[{"name":"c","command":["true"]}]`), ",")+"}")
}

// newCluster returns a store with the Ready nodes a and b. An in-memory store has no leases, so a node that is
// reconciled finds its lease expired.
func newCluster(t *testing.T) *statetest.Store {
	s := statetest.New(t, statetest.Resource("node/a", `{}`),
		statetest.Labelled(statetest.Resource("node/b", `{}`), "disk", "ssd"), statetest.Resource("fleet/f", `{}`))
	for _, name := range []string{"node/a", "node/b"} {
		s.Change(name, func(next *store.Record) { next.Node = &storev1.Node{Agent: "agent", Lease: durationpb.New(lease)} })
	}
	return s
}

func reconcile(t *testing.T, s *statetest.Store, name string) {
	t.Helper()
	r := s.Record(name)
	_, err := s.Strategy(s.KindOf(r)).(write.Reconciler).Reconcile(s.Writer, r)
	statetest.Must(t, err)
}

func nodeOf(s *statetest.Store, name string) string {
	return s.Record(name).Meta().GetLabels()[pod.NodeLabel]
}

func TestAPodIsBoundWhenItIsCreated(t *testing.T) {
	for _, c := range []struct {
		name          string
		first, second *apiv1.Resource
		node, message string
	}{
		{"sees the placements of the same request", newPod("first"), newPod("p"), "b", "waiting for node/b to start it"},
		{"follows a volume that no heartbeat has reported", newPod("first", volume), newPod("p", volume), "a", "node/a"},
		{"follows its selector", newPod("first", `"nodeName":"b"`),
			newPod("p", `"nodeSelector":{"disk":"ssd"}`), "b", "node/b"},
		{"avoids an unschedulable node", statetest.Resource("node/a", `{"unschedulable":true}`), newPod("p"), "b", "node/b"},
		{"waits if no node fits", newPod("first"), newPod("p", `"nodeSelector":{"disk":"tape"}`), "", "no node fits"},
		{"waits for the node that it names", newPod("first"), newPod("p", `"nodeName":"c"`), "c", "node/c does not exist"},
		{"cannot choose its node by a label", newPod("first"),
			statetest.Labelled(newPod("p"), pod.NodeLabel, "a"), "b", "node/b"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newCluster(t)
			s.MustApply(c.first, c.second)
			statetest.Equal(t, "the node", nodeOf(s, "pod/p"), c.node)
			statetest.Expect(t, s.Record("pod/p").Condition(status.Ready).Message, c.message)
		})
	}
}

func TestAPodStaysOnItsNode(t *testing.T) {
	s := newCluster(t)
	s.MustApply(newPod("p"))
	s.MustApply(newPod("p"))
	statetest.Equal(t, "the node after a second apply", nodeOf(s, "pod/p"), "a")
	statetest.Equal(t, "the generation", s.Record("pod/p").Generation(), 1)
	statetest.ExpectError(t, s.Apply(newPod("p", `"nodeName":"b"`)), "spec.nodeName: is immutable")
}

func TestEviction(t *testing.T) {
	for _, c := range []struct {
		name    string
		pod     *apiv1.Resource
		owned   bool
		silence time.Duration
		evicted bool
	}{
		{"evicts a child from a lost node", newPod("p"), true, lease, true},
		{"waits a full lease after the expiry was seen", newPod("p"), true, lease - time.Second, false},
		{"keeps a Pod that nothing would replace", newPod("p"), false, lease, false},
		{"keeps a Pod with its data", newPod("p", volume), true, lease, false},
		{"keeps a Pod that names its node", newPod("p", `"nodeName":"a"`), true, lease, false},
		{"keeps a Pod that fits nowhere else", newPod("p", `"nodeSelector":{"`+pod.HostnameLabel+`":"a"}`),
			true, lease, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newCluster(t)
			if c.owned {
				s.Sync("fleet/f", c.pod)
			} else {
				s.MustApply(c.pod)
			}
			statetest.Equal(t, "the node", nodeOf(s, "pod/p"), "a")
			reconcile(t, s, "node/a")
			s.Commit(c.silence)
			reconcile(t, s, "node/a")
			reconcile(t, s, "pod/p")
			statetest.Equal(t, "evicted", s.Find("pod/p") == nil, c.evicted)
		})
	}
}
