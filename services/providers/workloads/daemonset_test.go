package workloads

import (
	"context"
	"testing"

	"github.com/setpoint/setpoint/libs/provider"
)

// newDaemons returns a DaemonSet that has settled on three nodes, and its Pods' names.
func newDaemons(t *testing.T) (*owner[daemonSetSpec, daemonSetStatus], []provider.Object, []string) {
	nodes := []provider.Object{{Name: "a", Ready: true}, {Name: "b", Ready: true}, {Name: "c", Ready: true}}
	o := newOwner(t, func(
		_ context.Context, p *provider.Parent[daemonSetSpec, daemonSetStatus],
	) (provider.Desired[daemonSetStatus], error) {
		return placeDaemons(p, nodes, amount{n: 1}), nil
	}, daemonSetSpec{longRunningSpec: serviceOf("v1")})
	pods := o.step(3)
	for i, name := range pods {
		equal(t, "the node", o.pods[name].spec.NodeName, nodes[i].Name)
	}
	o.settle()
	return o, nodes, pods
}

func TestDaemonSetFollowsItsNodes(t *testing.T) {
	o, nodes, pods := newDaemons(t)
	nodes[0].Ready = false
	o.crash(pods[0])
	o.step(0)

	nodes[1].Deleting = true
	o.step(0, pods[1])

	nodes[2].Labels = map[string]string{"disk": "fast"}
	o.Spec.Template.Spec.NodeSelector = nodes[2].Labels
	o.settle()
	equal(t, "status", o.Status, daemonSetStatus{1, 1, 1, 1, 1, 1, 0})
	equal(t, "the node", o.pods[pods[2]].spec.NodeName, "c")
}

func TestDaemonSetUpdatesOneNodeAtATime(t *testing.T) {
	o, _, pods := newDaemons(t)
	o.Spec.longRunningSpec = serviceOf("v2")
	for _, name := range pods {
		o.step(0, name)
		o.step(0)
		o.reap()
		o.step(1)
		o.step(0)
		equal(t, "Ready", o.last.Ready, false)
		o.start(name)
	}
	o.step(0)
	equal(t, "Ready", o.last.Ready, true)
}

func TestDaemonSetDoesNotSpreadABadTemplate(t *testing.T) {
	o, _, pods := newDaemons(t)
	o.Spec.longRunningSpec = serviceOf("bad")
	o.settle()
	o.crash(pods[1])
	o.step(0)
	o.start(pods[1])

	o.Spec.longRunningSpec = serviceOf("v1")
	equal(t, "the steps", o.settle(), "-"+pods[0]+", +"+pods[0])
	equal(t, "Ready", o.last.Ready, true)
}

func TestDaemonSetCountsASilentNodeAsUnavailable(t *testing.T) {
	o, nodes, pods := newDaemons(t)
	nodes[2].Ready = false
	o.crash(pods[2])
	o.Spec.longRunningSpec = serviceOf("v2")
	o.step(0)
}
