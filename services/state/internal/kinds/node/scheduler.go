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

// scheduler places the Pods of one transaction. Writes are serial, so it sees every earlier placement.
type scheduler struct {
	// nodes has the UID of each Node. It is loaded when the first Pod needs it.
	nodes []string
	// podCounts counts the unfinished Pods, by node name and then by the UID of their parent.
	podCounts map[string]map[string]int
	// requested has what the unfinished Pods need, by node name. It is loaded when the first Pod with requests needs it.
	requested map[string]pod.Amount
}

// place binds a Pod to a node, if it has none and one fits. Until the node's agent reports on the Pod, its status
// says what it is waiting for. Live is the Pod as it is stored, or nil. The caller stores r.
func (s *scheduler) place(w *write.Writer, live, r *store.Record) error {
	spec, err := pod.ParseSpec(r.GetResource().GetSpec())
	if err != nil {
		return err
	}
	var why string
	if spec.NodeName == "" && !r.Deleting() {
		spec.NodeName, why = s.choose(w, r, spec)
		if spec.NodeName != "" {
			if err := s.bind(w, r, spec.NodeName); err != nil {
				return err
			}
		}
	}
	if s.requested != nil && spec.NodeName != "" && nodeName(live) == "" {
		s.requested[spec.NodeName] = s.requested[spec.NodeName].Plus(spec.Requested())
	}
	anyNode := key.Topic(nodeKind, "", "")
	meta := r.Meta()
	meta.Labels = maps.Clone(meta.GetLabels())
	delete(meta.GetLabels(), pod.NodeLabel)
	if spec.NodeName == "" {
		r.Topics = []string{anyNode}
		return showWaiting(w, r, unschedulable, why)
	}
	meta.Labels = merge.Map(meta.GetLabels(), nil, map[string]string{pod.NodeLabel: spec.NodeName})
	r.Topics = []string{topicOf(spec.NodeName)}
	node := nodeOf(w, r)
	if err := reserveVolumes(w, node, claims(meta.GetNamespace(), spec)); err != nil {
		return err
	}
	if !isReady(node) {
		r.Topics = append(r.Topics, anyNode)
		return showWaiting(w, r, nodeNotReady, fmt.Sprintf("node/%s %s", spec.NodeName, notReadyReason(node)))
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
	// Keep nodeName out of the last applied spec, or the next apply would remove it.
	r.Applied.Spec = cmp.Or(r.GetApplied().GetSpec(), r.GetResource().GetSpec())
	spec["nodeName"] = node
	write.SetSpec(r, jsondoc.Encode(spec))
	s.podCounts[node][r.GetParent()]++
	w.Event(r, "Scheduled", "placed on node/"+node)
	return nil
}

func (s *scheduler) choose(w *write.Writer, r *store.Record, spec pod.Spec) (name, why string) {
	if s.podCounts == nil {
		s.loadNodes(w)
	}
	if s.requested == nil && spec.Requested() != (pod.Amount{}) {
		s.loadRequests(w)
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
			capacity: capacityOf(node), requested: s.requested[meta.GetName()],
		}
		for parent, count := range s.podCounts[c.name] {
			c.pods += count
			if parent == r.GetParent() {
				c.siblings = count
			}
		}
		candidates = append(candidates, c)
	}
	return choose(r.Namespace(), spec, candidates)
}

// loadNodes reads the nodes and counts their Pods.
func (s *scheduler) loadNodes(w *write.Writer) {
	s.podCounts = map[string]map[string]int{}
	nodes := w.OfKind(nodeKind, store.Filter{})
	for _, node := range nodes {
		name := node.Name()
		s.nodes = append(s.nodes, node.UID())
		s.podCounts[name] = map[string]int{}
		if len(nodes) == 1 {
			break // With a single node, the counts cannot affect the choice.
		}
		for _, p := range w.Users([]string{topicOf(name)}, store.Filter{Live: true})[topicOf(name)] {
			if !pod.ParseStatus(p.Status()).Finished() {
				s.podCounts[name][p.GetParent()]++
			}
		}
	}
}

// loadRequests adds up what the Pods of each node need. A Pod that is being deleted needs it until it has stopped.
func (s *scheduler) loadRequests(w *write.Writer) {
	s.requested = map[string]pod.Amount{}
	for name := range s.podCounts {
		for _, p := range w.Users([]string{topicOf(name)}, store.Filter{})[topicOf(name)] {
			if !pod.ParseStatus(p.Status()).Finished() {
				s.requested[name] = s.requested[name].Plus(requestsOf(p))
			}
		}
	}
}

func requestsOf(r *store.Record) pod.Amount {
	spec, _ := pod.ParseSpec(r.Declared()) // It has passed its schema.
	return spec.Requested()
}

// showWaiting sets the reason why a Pod is not Ready, unless it is being deleted or has finished.
func showWaiting(w *write.Writer, r *store.Record, reason, message string) error {
	if r.Deleting() || pod.ParseStatus(r.Status()).Finished() {
		return nil
	}
	known, err := status.ParseOpen(cmp.Or(r.Status(), `{"phase":"`+pod.Pending+`"}`))
	if err != nil {
		return err
	}
	known.Set(status.Condition{
		Type: status.Ready, Status: status.False, Reason: reason, Message: message,
		ObservedGeneration: known.Get(status.Ready).ObservedGeneration,
	}, w.Now())
	// Any other Synced condition was set by a pause or by the agent, and must stay.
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

// graceLeft returns how much longer a Pod may be without a node before it counts as failing, given its Ready
// condition.
func graceLeft(tx rules.Reader, ready status.Condition) time.Duration {
	if !lacksNode(ready.Reason) {
		return 0
	}
	return ready.LastTransitionTime.Add(health.Grace).Sub(tx.Now())
}

// evictable reports whether a Pod on a lost node can safely be deleted so that it runs elsewhere. That needs a
// parent to create a replacement, another node that fits, and no claim that would be left behind.
func (s *scheduler) evictable(w *write.Writer, r *store.Record) (bool, error) {
	node := nodeOf(w, r)
	nodeLost := nodeName(r) != "" && (node == nil || node.GetNode().GetLost())
	if !nodeLost || !ownership.Composed(w, r) || pod.ParseStatus(r.Status()).Finished() {
		return false, nil
	}
	declared, err := pod.ParseSpec(cmp.Or(r.GetApplied().GetSpec(), r.GetResource().GetSpec()))
	if err != nil || declared.NodeName != "" || len(declared.Claims()) > 0 {
		return false, err
	}
	other, _ := s.choose(w, r, declared)
	return other != "", nil
}
