package node

import (
	"testing"

	"github.com/setpoint/setpoint/internal/resource/pod"
)

func TestChoose(t *testing.T) {
	withData := pod.Spec{Volumes: []pod.Volume{{PersistentVolumeClaim: pod.Claim{ClaimName: "data"}}}}
	room := pod.Amount{MilliCPU: 500, MemoryBytes: 1 << 20}
	needy := pod.Spec{Containers: []pod.Container{{Resources: pod.Resources{Requests: room.Quantities()}}}}
	for _, c := range []struct {
		name  string
		spec  pod.Spec
		nodes []candidate
		want  string
	}{
		{"spreads siblings before it balances the number of Pods", pod.Spec{},
			[]candidate{{name: "a", ready: true, pods: 1, siblings: 1}, {name: "b", ready: true, pods: 9}}, "b"},
		{"prefers the node with fewer Pods", pod.Spec{},
			[]candidate{{name: "a", ready: true, pods: 2}, {name: "b", ready: true, pods: 1}}, "b"},
		{"follows the selector", pod.Spec{NodeSelector: map[string]string{"disk": ""}},
			[]candidate{{name: "a", ready: true}, {name: "b", ready: true, pods: 9, labels: map[string]string{"disk": ""}}},
			"b"},
		{"returns to the node that has its data", withData,
			[]candidate{{name: "a", ready: true}, {name: "b", ready: true, pods: 9, volumes: []string{"shop/data"}}}, "b"},
		{"ignores another namespace's data", withData,
			[]candidate{{name: "a", ready: true}, {name: "b", volumes: []string{"other/data"}}}, "a"},
		{"waits for the node that has its data", withData,
			[]candidate{{name: "a", ready: true}, {name: "b", volumes: []string{"shop/data"}}},
			"no node fits: its data is on another node (a); not Ready (b)"},
		{"does not guess which copy of its data is current", withData,
			[]candidate{{name: "a", ready: true, volumes: []string{"shop/data"}}, {name: "b", volumes: []string{"shop/data"}}},
			"no node fits: several nodes have the volume shop/data; move the stale folder away (a, b)"},
		{"an emptyDir ties a Pod to no node", pod.Spec{Volumes: []pod.Volume{{EmptyDir: &pod.EmptyDir{}}}},
			[]candidate{{name: "a", ready: true}, {name: "b", volumes: []string{"shop/"}}}, "a"},
		{"takes a node that has room for its requests", needy, []candidate{
			{name: "a", ready: true, capacity: room, requested: pod.Amount{MilliCPU: 1}},
			{name: "b", ready: true, capacity: room, pods: 9},
		}, "b"},
		{"says which resource is short", needy,
			[]candidate{{name: "a", ready: true, capacity: room, requested: pod.Amount{MemoryBytes: 1}}},
			"no node fits: not enough memory (a)"},
		{"a Pod without requests fits on a full node", pod.Spec{},
			[]candidate{{name: "a", ready: true, capacity: room, requested: room.Plus(room)}}, "a"},
		{"says what each node lacks", pod.Spec{Containers: []pod.Container{{Image: "redis"}}},
			[]candidate{
				{name: "b", ready: true}, {name: "a", ready: true}, {name: "c", ready: true, images: true, unschedulable: true},
			},
			"no node fits: no Docker engine to run an image (a, b); unschedulable (c)"},
	} {
		if name, why := choose("shop", c.spec, c.nodes); name+why != c.want {
			t.Errorf("%s: got %q, want %q", c.name, name+why, c.want)
		}
	}
}
