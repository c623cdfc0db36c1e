package node

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/pod"
)

// candidate is what the scheduler knows about a node when it places one Pod.
type candidate struct {
	name   string
	labels map[string]string
	// volumes has the node's data folders, as NAMESPACE/CLAIM.
	volumes                      []string
	ready, unschedulable, images bool
	// pods counts the node's unfinished Pods. siblings counts those that have the same parent as the Pod being placed.
	pods, siblings int
	// requested is what those Pods need together.
	capacity, requested pod.Amount
}

// claims returns a Pod's data folders in the form that a node lists them in.
func claims(namespace string, spec pod.Spec) (all []string) {
	for _, claim := range spec.Claims() {
		all = append(all, namespace+"/"+claim)
	}
	return all
}

// choose returns the node for a Pod, or else the reason why none fits. A Pod waits indefinitely for the node that
// has its data, because anywhere else it would start with an empty folder.
func choose(namespace string, spec pod.Spec, nodes []candidate) (name, why string) {
	var fitting []candidate
	unfit := map[string][]string{}
	for _, n := range nodes {
		if reason := n.unfit(namespace, spec, nodes); reason != "" {
			unfit[reason] = append(unfit[reason], n.name)
		} else {
			fitting = append(fitting, n)
		}
	}
	if len(fitting) > 0 {
		return slices.MinFunc(fitting, func(a, b candidate) int {
			return cmp.Or(cmp.Compare(a.siblings, b.siblings), cmp.Compare(a.pods, b.pods), strings.Compare(a.name, b.name))
		}).name, ""
	}
	if len(nodes) == 0 {
		return "", "there is no node; start one with `setpoint serve node`"
	}
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(unfit)) {
		slices.Sort(unfit[reason])
		reasons = append(reasons, fmt.Sprintf("%s (%s)", reason, strings.Join(unfit[reason], ", ")))
	}
	return "", "no node fits: " + strings.Join(reasons, "; ")
}

// unfit says why the Pod cannot run on n, or returns "".
func (n candidate) unfit(namespace string, spec pod.Spec, all []candidate) string {
	for _, claim := range claims(namespace, spec) {
		elsewhere := slices.ContainsFunc(all, func(other candidate) bool {
			return other.name != n.name && slices.Contains(other.volumes, claim)
		})
		switch {
		case elsewhere && slices.Contains(n.volumes, claim):
			return "several nodes have the volume " + claim + "; move the stale folder away"
		case elsewhere:
			return "its data is on another node"
		}
	}
	for label, value := range spec.NodeSelector {
		if got, has := n.labels[label]; !has || got != value {
			return "nodeSelector does not match"
		}
	}
	switch needs := spec.Requested(); {
	case !n.ready:
		return "not Ready"
	case n.unschedulable:
		return "unschedulable"
	case spec.NeedsImages() && !n.images:
		return "no Docker engine to run an image"
	case needs != pod.Amount{} && n.capacity == pod.Amount{}:
		return "its agent is too old to report its CPU and memory"
	case needs.MilliCPU > max(n.capacity.MilliCPU-n.requested.MilliCPU, 0):
		return "not enough CPU"
	case needs.MemoryBytes > max(n.capacity.MemoryBytes-n.requested.MemoryBytes, 0):
		return "not enough memory"
	default:
		return ""
	}
}
