package nodes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// The reasons for which a Pod has no node to run on.
const (
	unschedulable = "Unschedulable"
	nodeNotReady  = "NodeNotReady"
)

func lacksNode(reason string) bool { return reason == unschedulable || reason == nodeNotReady }

// Scheduler places the Pods of one write. Writes are serial, so it sees every earlier choice.
type Scheduler struct {
	Tx *store.Tx

	// nodes has the UID of each Node, once a Pod has needed them.
	nodes []string
	// parents counts, by node and then by parent, the Pods that have not ended.
	parents map[string]map[string]int
}

// Place binds a Pod, which has yet to be Put, if it has no node and one fits. Its status
// then says what it waits for, unless that is for its agent to say.
func (s *Scheduler) Place(r *store.Record) error {
	spec, err := pod.ParseSpec(r.GetResource().GetSpec())
	if err != nil {
		return err
	}
	meta, why := r.Meta(), ""
	if spec.NodeName == "" && !r.Deleting() {
		if spec.NodeName, why = s.choose(r, spec); spec.NodeName != "" {
			if err := s.bind(r, spec.NodeName); err != nil {
				return err
			}
		}
	}
	anyNode := key.Topic(catalog.Node, "", "")
	meta.Labels = maps.Clone(meta.GetLabels())
	if delete(meta.GetLabels(), pod.NodeLabel); spec.NodeName == "" {
		r.Topics = []string{anyNode}
		return s.show(r, unschedulable, why)
	}
	meta.Labels, r.Topics = merge.Map(meta.GetLabels(), nil, map[string]string{pod.NodeLabel: spec.NodeName}), []string{key.OnNode(spec.NodeName)}
	node := graph.NodeOf(s.Tx, r)
	if err := noteVolumes(s.Tx, node, claims(meta.GetNamespace(), spec)); err != nil {
		return err
	}
	if !isReady(node) {
		r.Topics = append(r.Topics, anyNode)
		return s.show(r, nodeNotReady, fmt.Sprintf("node/%s %s", spec.NodeName, trouble(node)))
	}
	if known := pod.ParseStatus(r.Status()); !known.StartTime.IsZero() || len(known.ContainerStatuses) > 0 {
		return nil
	}
	return s.show(r, status.Creating, "waiting for node/"+spec.NodeName+" to start it")
}

func (s *Scheduler) bind(r *store.Record, node string) error {
	spec, err := jsondoc.ParseObject(r.GetResource().GetSpec())
	if err != nil {
		return err
	}
	// The next apply must not take the choice for something that it had declared.
	r.Applied.Spec = cmp.Or(r.GetApplied().GetSpec(), r.GetResource().GetSpec())
	spec["nodeName"] = node
	r.Resource.Spec = jsondoc.Encode(spec)
	s.parents[node][r.GetParent()]++
	s.Tx.Record(store.Event{
		Key: r.Key(), UID: r.UID(), Type: apiv1.EventType_EVENT_TYPE_NORMAL, Reason: "Scheduled", Message: "placed on node/" + node,
	})
	return nil
}

func (s *Scheduler) choose(r *store.Record, spec pod.Spec) (name, why string) {
	if s.parents == nil {
		s.survey()
	}
	var candidates []candidate
	for _, uid := range s.nodes {
		node := s.Tx.ByUID(uid)
		if node == nil || node.Deleting() {
			continue
		}
		var nodeSpec pod.NodeSpec
		_ = json.Unmarshal([]byte(node.GetResource().GetSpec()), &nodeSpec) // It has passed its schema.
		meta := node.Meta()
		c := candidate{
			name: meta.GetName(), labels: meta.GetLabels(), volumes: node.GetNode().GetVolumes(),
			ready: isReady(node), unschedulable: nodeSpec.Unschedulable, images: node.GetNode().GetImages(),
		}
		for parent, count := range s.parents[c.name] {
			if c.pods += count; parent == r.GetParent() {
				c.siblings = count
			}
		}
		candidates = append(candidates, c)
	}
	return choose(r.Namespace(), spec, candidates)
}

func (s *Scheduler) survey() {
	s.parents = map[string]map[string]int{}
	nodes := s.Tx.OfKind(catalog.Node, store.Filter{})
	for _, node := range nodes {
		name := node.Name()
		s.nodes, s.parents[name] = append(s.nodes, node.UID()), map[string]int{}
		if len(nodes) == 1 {
			break // There is nothing to spread over.
		}
		for _, p := range s.Tx.Users([]string{key.OnNode(name)}, store.Filter{Live: true})[key.OnNode(name)] {
			if !pod.ParseStatus(p.Status()).Finished() {
				s.parents[name][p.GetParent()]++
			}
		}
	}
}

// show says why a Pod is not Ready, unless its delete or its end says so already.
func (s *Scheduler) show(r *store.Record, reason, message string) error {
	if r.Deleting() || pod.ParseStatus(r.Status()).Finished() {
		return nil
	}
	known, err := status.ParseOpen(cmp.Or(r.Status(), `{"phase":"`+pod.Pending+`"}`))
	if err != nil {
		return err
	}
	known.Set(status.Condition{
		Type: status.Ready, Status: status.False, Reason: reason, Message: message, ObservedGeneration: known.Get(status.Ready).ObservedGeneration,
	}, s.Tx.Now())
	// Synced is otherwise for a pause, or for the agent.
	if synced := known.Get(status.Synced); synced.Type == "" || lacksNode(synced.Reason) {
		if lacksNode(reason) && s.graceLeft(known) <= 0 {
			known.Set(status.Condition{
				Type: status.Synced, Status: status.False, Reason: reason, Message: message, ObservedGeneration: r.Generation(),
			}, s.Tx.Now())
		} else {
			known.Remove(status.Synced)
		}
	}
	r.Resource.Status = known.String()
	return nil
}

// graceLeft returns how much longer a Pod may be without a node before it counts as failing.
func (s *Scheduler) graceLeft(known status.Status) time.Duration {
	ready := known.Get(status.Ready)
	if !lacksNode(ready.Reason) {
		return 0
	}
	return ready.LastTransitionTime.Add(health.Grace).Sub(s.Tx.Now())
}

// Recheck returns when a Pod without a node needs the pass that finds it failing, or no more than zero for none.
func (s *Scheduler) Recheck(uid string) time.Duration {
	r := s.Tx.ByUID(uid)
	known, _ := status.ParseOpen(r.Status()) // What cannot be read waits for nothing.
	return s.graceLeft(known)
}

// Tend is the pass of a Pod: it binds one that has no node, and moves one whose node
// is lost. It reports whether a freeze has held that move.
func (s *Scheduler) Tend(live *store.Record) (frozen bool, err error) {
	tx, next := s.Tx, live.Clone()
	if err := s.Place(next); err != nil {
		return false, err
	}
	if next.GetResource().GetSpec() != live.GetResource().GetSpec() {
		tx.Renew(next, "scheduling")
	}
	tx.Put(next)
	if movable, err := s.movable(next); !movable || err != nil {
		return false, err
	}
	if graph.Frozen(tx.Freezes(), next) != "" {
		return true, nil
	}
	tx.Record(store.Event{
		Key: graph.Parent(tx, next).Key(), UID: next.GetParent(), Type: apiv1.EventType_EVENT_TYPE_WARNING, Reason: "Evicted",
		Message: fmt.Sprintf("deleted %s, since node/%s is lost", next.ShortName(), next.Meta().GetLabels()[pod.NodeLabel]),
	})
	const why = "loss of its node"
	if next, err = graph.Mark(tx, next, consent.Unrequested(why), why); err != nil {
		return false, err
	}
	return false, graph.Carry(tx, []*store.Record{next})
}

// movable reports whether deleting a Pod would get it from a lost node to one that
// runs, and lose nothing: it takes a parent to make another, and no data to stay behind.
func (s *Scheduler) movable(r *store.Record) (bool, error) {
	node := graph.NodeOf(s.Tx, r)
	bound := r.Meta().GetLabels()[pod.NodeLabel] != ""
	if !bound || node != nil && !node.GetNode().GetLost() || !graph.Composed(s.Tx, r) || pod.ParseStatus(r.Status()).Finished() {
		return false, nil
	}
	declared, err := pod.ParseSpec(cmp.Or(r.GetApplied().GetSpec(), r.GetResource().GetSpec()))
	if err != nil || declared.NodeName != "" || len(declared.Volumes) > 0 {
		return false, err
	}
	other, _ := s.choose(r, declared)
	return other != "", nil
}
