// Package node has the strategies for the built-in kinds Node and Pod. It decides which node a Pod runs on, when a
// node counts as lost, and what then happens to its Pods.
//
// A Pod is bound in the transaction that creates it, and never changes its node. A Pod with a claim runs only on
// the node that has its data, and is never evicted.
package node

import (
	"encoding/json"
	"fmt"

	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/model/names"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// The full names of the two kinds.
const (
	nodeKind = "node"
	podKind  = "pod"
)

// Registration registers the kind Node.
func Registration() write.Registration {
	return write.Registration{
		Builtin: &catalog.Builtin{
			Kind: &apiv1.Kind{
				Version: pod.APIVersion, Kind: pod.NodeKind, Plural: "nodes", Class: apiv1.KindClass_KIND_CLASS_EXTERNAL,
				Description: "A host that runs Pods. Its agent, setpoint serve node, makes it.",
				SpecSchema:  catalog.SchemaOf[pod.NodeSpec](),
				Columns: []*apiv1.Column{
					{Name: "Images", Path: "status.images"}, {Name: "Unschedulable", Path: "spec.unschedulable"},
				},
			},
			Supporting: true, NoController: true, Followed: true,
		},
		New: func() write.Strategy { return nodeStrategy{} },
	}
}

type nodeStrategy struct{ write.Defaults }

// Check keeps the name short enough to be the value of a label.
func (nodeStrategy) Check(c *admission.Checker) {
	if size := len(c.Name); size > names.MaxLabelBytes {
		c.Refuse("metadata.name", fmt.Sprintf("has %d bytes, past the limit of %d for a Node", size, names.MaxLabelBytes))
	}
}

// Complete adds the label with the node's name.
func (nodeStrategy) Complete(_ *write.Writer, _ write.Edit, next *store.Record) error {
	next.Meta().Labels = merge.Map(next.Meta().GetLabels(), nil, map[string]string{pod.HostnameLabel: next.Name()})
	return nil
}

func (nodeStrategy) Prepare(w *write.Writer, _, next *store.Record) error { return setStatus(w, next) }

func (nodeStrategy) Protection(r *store.Record) string {
	volumes := r.GetNode().GetVolumes()
	if len(volumes) == 0 {
		return ""
	}
	return fmt.Sprintf("is protected, because it has data folders, such as %s, whose Pods would start elsewhere "+
		"with empty ones; pass --delete-data to give them up", volumes[0])
}

func (nodeStrategy) AfterRemove(w *write.Writer, r *store.Record, _ bool) error {
	w.Tx.WakeUsers(topicOf(r.Name()), workerv1.Lane_LANE_EDIT)
	return nil
}

// topicOf returns the topic that the Pods on a node subscribe to.
func topicOf(node string) string { return "~" + node }

// checksPerLease is how many times a node's lease is checked during one lease period.
const checksPerLease = 4

// leaseID returns the id of an agent's lease, which is stored in the same table as the workers' leases.
func leaseID(node, agent string) string { return "node/" + node + "/" + agent }

func isReady(node *store.Record) bool {
	return node.GetNode() != nil && node.GetNode().GetSilentSince() == nil
}

func capacityOf(node *store.Record) pod.Amount {
	return pod.Amount{MilliCPU: node.GetNode().GetMilliCpu(), MemoryBytes: node.GetNode().GetMemoryBytes()}
}

// notReadyReason says why a node is not Ready, in words that follow "node/NAME".
func notReadyReason(node *store.Record) string {
	switch {
	case node == nil:
		return "does not exist"
	case node.GetNode() == nil:
		return "has no agent; start one with `setpoint serve node`"
	case node.GetNode().GetLost():
		return "is lost: its agent has stopped renewing its lease"
	default:
		return "is silent: its agent has not renewed its lease"
	}
}

// setStatus sets the status of a Node from what its agent has reported.
func setStatus(w *write.Writer, r *store.Record) error {
	meta := r.Meta()
	s, err := status.ParseOpen(r.Status())
	if err != nil || r.Deleting() {
		return err
	}
	ready := status.Condition{
		Type: status.Ready, Status: status.True, Reason: status.Available, ObservedGeneration: meta.GetGeneration(),
	}
	if !isReady(r) {
		ready.Status, ready.Reason, ready.Message = status.False, status.Unavailable, "it "+notReadyReason(r)
		ready.ObservedGeneration = s.Get(status.Ready).ObservedGeneration
	}
	s.Set(ready, w.Now())
	shown := pod.NodeStatus{Conditions: s.Conditions, Images: r.GetNode().GetImages(), Volumes: r.GetNode().GetVolumes()}
	if capacity := capacityOf(r); capacity != (pod.Amount{}) {
		shown.Capacity = capacity.Quantities()
	}
	text, err := json.Marshal(shown)
	r.Resource.Status = string(text)
	return err
}

// reserveVolumes records that a node is about to have some data folders. If this waited for the node's next
// heartbeat, a Pod that is replaced at once could be scheduled elsewhere.
func reserveVolumes(w *write.Writer, node *store.Record, volumes []string) error {
	all := merge.Set(node.GetNode().GetVolumes(), nil, volumes)
	if node.GetNode() == nil || len(all) == len(node.GetNode().GetVolumes()) {
		return nil
	}
	next := node.Clone()
	next.Node.Volumes = all
	next.Node.PendingVolumes = merge.Set(all, node.GetNode().GetVolumes(), node.GetNode().GetPendingVolumes())
	return w.Update(node, next, write.Cause{})
}

// Reconcile checks a node's lease. A node counts as lost only one full lease period after its lease was seen to
// have expired. So an outage of the state service, during which every lease expires, evicts no Pod.
func (nodeStrategy) Reconcile(w *write.Writer, live *store.Record) (write.Requeue, error) {
	next := live.Clone()
	agent := next.GetNode()
	lease := agent.GetLease().AsDuration()
	switch {
	case agent == nil || agent.GetLost():
		return write.Requeue{}, update(w, live, next)
	case w.Tx.Alive(leaseID(live.Name(), agent.GetAgent())):
	case agent.GetSilentSince() == nil:
		agent.SilentSince = timestamppb.New(w.Now())
	default:
		agent.Lost = w.Now().Sub(agent.GetSilentSince().AsTime()) >= lease
	}
	return write.Requeue{After: lease / checksPerLease}, update(w, live, next)
}

// update stores a Node. If its readiness has changed, it records an event and wakes the node's Pods.
func update(w *write.Writer, live, next *store.Record) error {
	if err := w.Update(live, next, write.Cause{Reason: "its agent joined"}); err != nil {
		return err
	}
	if isReady(live) == isReady(next) && live.GetNode().GetLost() == next.GetNode().GetLost() {
		return nil
	}
	switch {
	case live.GetNode() == nil:
	case isReady(next):
		w.Event(next, "NodeReady", "its agent is renewing its lease again")
	default:
		w.Warn(next, "NodeNotReady", "it "+notReadyReason(next))
	}
	w.Tx.WakeUsers(topicOf(next.Name()), workerv1.Lane_LANE_EDIT)
	return nil
}
