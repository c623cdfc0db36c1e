package nodes

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// checksPerLease is how often a node's lease is looked at while it lasts.
const checksPerLease = 4

// LeaseID names an agent's lease among those of the workers.
func LeaseID(node, agent string) string { return "node/" + node + "/" + agent }

func isReady(node *store.Record) bool {
	return node.GetNode() != nil && node.GetNode().GetSilentSince() == nil
}

// trouble completes "node/NAME …" for one that is not Ready.
func trouble(node *store.Record) string {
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

// Show gives a Node, which has yet to be Put, its status and the label with its name.
func Show(tx *store.Tx, r *store.Record) error {
	meta := r.Meta()
	meta.Labels = merge.Map(meta.GetLabels(), nil, map[string]string{pod.HostnameLabel: meta.GetName()})
	s, err := status.ParseOpen(r.Status())
	if err != nil || r.Deleting() {
		return err
	}
	ready := status.Condition{Type: status.Ready, Status: status.True, Reason: status.Available, ObservedGeneration: meta.GetGeneration()}
	if !isReady(r) {
		ready.Status, ready.Reason, ready.Message, ready.ObservedGeneration = status.False, status.Unavailable, "it "+trouble(r), s.Get(status.Ready).ObservedGeneration
	}
	s.Set(ready, tx.Now())
	text, err := json.Marshal(pod.NodeStatus{Conditions: s.Conditions, Images: r.GetNode().GetImages(), Volumes: r.GetNode().GetVolumes()})
	r.Resource.Status = string(text)
	return err
}

// noteVolumes records that a node is about to have data folders. Were that left to its
// next heartbeat, a Pod that is replaced at once could be sent elsewhere.
func noteVolumes(tx *store.Tx, node *store.Record, volumes []string) error {
	all := merge.Set(node.GetNode().GetVolumes(), nil, volumes)
	if node.GetNode() == nil || len(all) == len(node.GetNode().GetVolumes()) {
		return nil
	}
	next := node.Clone()
	next.Node.Volumes, next.Node.Promised = all, merge.Set(all, node.GetNode().GetVolumes(), node.GetNode().GetPromised())
	err := Show(tx, next)
	tx.Put(next)
	return err
}

// renewed returns what is kept of a node's agent once it has been heard from.
func renewed(live *store.Record, r *workerv1.RenewNodeRequest) (*storev1.Node, map[string]string) {
	was := live.GetNode()
	promised := merge.Set(was.GetPromised(), r.GetVolumes(), nil)
	return &storev1.Node{
		Agent: r.GetAgent(), Lease: r.GetLease(), Labels: slices.Sorted(maps.Keys(r.GetLabels())), Images: r.GetImages(),
		Volumes: merge.Set(promised, nil, r.GetVolumes()), Promised: promised,
	}, merge.Map(live.Meta().GetLabels(), was.GetLabels(), merge.Map(r.GetLabels(), nil, map[string]string{pod.HostnameLabel: r.GetName()}))
}

// News reports whether a renewal says anything that a Node, which may be nil, does not.
func News(live *store.Record, r *workerv1.RenewNodeRequest) bool {
	node, labels := renewed(live, r)
	return live.Deleting() || !proto.Equal(node, live.GetNode()) || !maps.Equal(labels, live.Meta().GetLabels())
}

// Renew stores what an agent whose lease has been renewed says about its node.
func Renew(tx *store.Tx, r *workerv1.RenewNodeRequest) error {
	k := key.New(catalog.Node, "", r.GetName())
	live := tx.Get(k)
	if was := live.GetNode(); was != nil && was.GetAgent() != r.GetAgent() {
		if tx.Alive(LeaseID(r.GetName(), was.GetAgent())) {
			return fault.New(fault.NameTaken, "%s has an agent already, with another data folder; give this one another --name", key.Short(k))
		}
		if lacking := merge.Set(was.GetVolumes(), r.GetVolumes(), nil); len(lacking) > 0 {
			return fault.New(fault.NameTaken, "%s has the volume %s, which this data folder lacks; check --data-dir, or give the data up with `setpoint delete %s --delete-data`",
				key.Short(k), lacking[0], key.Short(k))
		}
	}
	if live.Deleting() {
		return fault.New(fault.BeingDeleted, "%s is being deleted", key.Short(k))
	}
	next := live.Clone()
	if live == nil {
		next = graph.NewRecord(tx, tx.Kinds().Get(catalog.Node), "", r.GetName())
		next.Resource.Spec = "{}"
		tx.Renew(next, "its agent joined")
	}
	next.Node, next.Resource.Metadata.Labels = renewed(live, r)
	tx.Wake(next.UID(), workerv1.Lane_LANE_EDIT)
	return put(tx, live, next)
}

// Check is the pass of a Node. It returns when the next is due, or zero for none.
//
// A silent node is lost only a whole lease after that was noticed, so that an outage
// of the state service, during which every lease lapses, moves nothing.
func Check(tx *store.Tx, live *store.Record) (time.Duration, error) {
	next := live.Clone()
	n := next.GetNode()
	lease := n.GetLease().AsDuration()
	switch {
	case n == nil || n.GetLost():
		return 0, put(tx, live, next)
	case tx.Alive(LeaseID(live.Name(), n.GetAgent())):
	case n.GetSilentSince() == nil:
		n.SilentSince = timestamppb.New(tx.Now())
	default:
		n.Lost = tx.Now().Sub(n.GetSilentSince().AsTime()) >= lease
	}
	return lease / checksPerLease, put(tx, live, next)
}

// put stores a Node, and tells its Pods and its user if it has come or gone.
func put(tx *store.Tx, live, next *store.Record) error {
	if err := Show(tx, next); err != nil {
		return err
	}
	tx.Put(next)
	if isReady(live) == isReady(next) && live.GetNode().GetLost() == next.GetNode().GetLost() {
		return nil
	}
	event := store.Event{Key: next.Key(), UID: next.UID(), Type: apiv1.EventType_EVENT_TYPE_NORMAL, Reason: "NodeReady", Message: "its agent is heard again"}
	if !isReady(next) {
		event.Type, event.Reason, event.Message = apiv1.EventType_EVENT_TYPE_WARNING, "NodeNotReady", "it "+trouble(next)
	}
	if live.GetNode() != nil {
		tx.Record(event)
	}
	tx.WakeUsers(key.OnNode(next.Name()), workerv1.Lane_LANE_EDIT)
	return nil
}
