package node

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
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// The reasons for which a Pod has no node to run on.
const (
	unschedulable = "Unschedulable"
	nodeNotReady  = "NodeNotReady"
)

func lacksNode(reason string) bool { return reason == unschedulable || reason == nodeNotReady }

// scheduler places the Pods of one write. Writes are serial, so it sees every earlier choice.
type scheduler struct {

	// nodes has the UID of each Node, once a Pod has needed them.
	nodes []string
	// parents counts, by node and then by parent, the Pods that have not ended.
	parents map[string]map[string]int
}

// place binds a Pod, which has yet to be Put, if it has no node and one fits. Its status
// then says what it waits for, unless that is for its agent to say.
func (s *scheduler) place(w *write.Writer, r *store.Record) error {
	spec, err := pod.ParseSpec(r.GetResource().GetSpec())
	if err != nil {
		return err
	}
	meta, why := r.Meta(), ""
	if spec.NodeName == "" && !r.Deleting() {
		if spec.NodeName, why = s.choose(w, r, spec); spec.NodeName != "" {
			if err := s.bind(w, r, spec.NodeName); err != nil {
				return err
			}
		}
	}
	anyNode := key.Topic(nodeKind, "", "")
	meta.Labels = maps.Clone(meta.GetLabels())
	if delete(meta.GetLabels(), pod.NodeLabel); spec.NodeName == "" {
		r.Topics = []string{anyNode}
		return showWaiting(w, r, unschedulable, why)
	}
	meta.Labels, r.Topics = merge.Map(meta.GetLabels(), nil, map[string]string{pod.NodeLabel: spec.NodeName}), []string{topicOf(spec.NodeName)}
	node := nodeOf(w, r)
	if err := noteVolumes(w, node, claims(meta.GetNamespace(), spec)); err != nil {
		return err
	}
	if !isReady(node) {
		r.Topics = append(r.Topics, anyNode)
		return showWaiting(w, r, nodeNotReady, fmt.Sprintf("node/%s %s", spec.NodeName, trouble(node)))
	}
	if known := pod.ParseStatus(r.Status()); !known.StartTime.IsZero() || len(known.ContainerStatuses) > 0 {
		return nil
	}
	return showWaiting(w, r, status.Creating, "waiting for node/"+spec.NodeName+" to start it")
}

func (s *scheduler) bind(w *write.Writer, r *store.Record, node string) error {
	spec, err := jsondoc.ParseObject(r.GetResource().GetSpec())
	if err != nil {
		return err
	}
	// The next apply must not take the choice for something that it had declared.
	r.Applied.Spec = cmp.Or(r.GetApplied().GetSpec(), r.GetResource().GetSpec())
	spec["nodeName"] = node
	write.SetSpec(r, jsondoc.Encode(spec))
	s.parents[node][r.GetParent()]++
	w.Event(r, "Scheduled", "placed on node/"+node)
	return nil
}

func (s *scheduler) choose(w *write.Writer, r *store.Record, spec pod.Spec) (name, why string) {
	if s.parents == nil {
		s.survey(w)
	}
	var candidates []candidate
	for _, uid := range s.nodes {
		node := w.ByUID(uid)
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

func (s *scheduler) survey(w *write.Writer) {
	s.parents = map[string]map[string]int{}
	nodes := w.OfKind(nodeKind, store.Filter{})
	for _, node := range nodes {
		name := node.Name()
		s.nodes, s.parents[name] = append(s.nodes, node.UID()), map[string]int{}
		if len(nodes) == 1 {
			break // There is nothing to spread over.
		}
		for _, p := range w.Users([]string{topicOf(name)}, store.Filter{Live: true})[topicOf(name)] {
			if !pod.ParseStatus(p.Status()).Finished() {
				s.parents[name][p.GetParent()]++
			}
		}
	}
}

// showWaiting says why a Pod is not Ready, unless its delete or its end says so already.
func showWaiting(w *write.Writer, r *store.Record, reason, message string) error {
	if r.Deleting() || pod.ParseStatus(r.Status()).Finished() {
		return nil
	}
	known, err := status.ParseOpen(cmp.Or(r.Status(), `{"phase":"`+pod.Pending+`"}`))
	if err != nil {
		return err
	}
	known.Set(status.Condition{
		Type: status.Ready, Status: status.False, Reason: reason, Message: message, ObservedGeneration: known.Get(status.Ready).ObservedGeneration,
	}, w.Now())
	// Synced is otherwise for a pause, or for the agent.
	if synced := known.Get(status.Synced); synced.Type == "" || lacksNode(synced.Reason) {
		if lacksNode(reason) && graceLeft(w, known.Get(status.Ready)) <= 0 {
			known.Set(status.Condition{
				Type: status.Synced, Status: status.False, Reason: reason, Message: message, ObservedGeneration: r.Generation(),
			}, w.Now())
		} else {
			known.Remove(status.Synced)
		}
	}
	r.Resource.Status = known.String()
	return nil
}

// graceLeft returns how much longer a Pod with a Ready condition may lack a node before it counts as failing.
func graceLeft(tx rules.Reader, ready status.Condition) time.Duration {
	if !lacksNode(ready.Reason) {
		return 0
	}
	return ready.LastTransitionTime.Add(health.Grace).Sub(tx.Now())
}

// movable reports whether deleting a Pod would get it from a lost node to one that
// runs, and lose nothing: it takes a parent to make another, and no data to stay behind.
func (s *scheduler) movable(w *write.Writer, r *store.Record) (bool, error) {
	node := nodeOf(w, r)
	bound := r.Meta().GetLabels()[pod.NodeLabel] != ""
	if !bound || node != nil && !node.GetNode().GetLost() || !ownership.Composed(w, r) || pod.ParseStatus(r.Status()).Finished() {
		return false, nil
	}
	declared, err := pod.ParseSpec(cmp.Or(r.GetApplied().GetSpec(), r.GetResource().GetSpec()))
	if err != nil || declared.NodeName != "" || len(declared.Volumes) > 0 {
		return false, err
	}
	other, _ := s.choose(w, r, declared)
	return other != "", nil
}
