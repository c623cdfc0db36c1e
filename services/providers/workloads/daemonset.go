package workloads

import (
	"cmp"
	"context"
	"fmt"

	"github.com/setpoint/setpoint/libs/provider"
)

type daemonSetSpec struct {
	longRunningSpec
	UpdateStrategy daemonStrategy `json:"updateStrategy,omitzero" description:"How Pods are replaced when the template changes."`
}

type daemonStrategy struct {
	Type          string       `json:"type,omitempty" enum:"RollingUpdate"`
	RollingUpdate daemonBounds `json:"rollingUpdate,omitzero"`
}

type daemonBounds struct {
	MaxUnavailable any `json:"maxUnavailable,omitempty" description:"How many nodes may be without an available Pod: a number, or a percentage that is rounded up. By default 1."`
}

type daemonSetStatus struct {
	ObservedGeneration     int64 `json:"observedGeneration"`
	DesiredNumberScheduled int   `json:"desiredNumberScheduled"`
	CurrentNumberScheduled int   `json:"currentNumberScheduled"`
	UpdatedNumberScheduled int   `json:"updatedNumberScheduled"`
	NumberReady            int   `json:"numberReady"`
	NumberAvailable        int   `json:"numberAvailable"`
	NumberUnavailable      int   `json:"numberUnavailable"`
}

func daemonSetKind() provider.AnyController {
	return provider.Controller[daemonSetSpec, daemonSetStatus]{
		APIVersion: apps, Name: "DaemonSet",
		Description: "Keeps one Pod on each Node that has the labels of the template's nodeSelector.",
		Children:    []provider.KindName{podKindName()},
		Related:     []provider.KindName{nodeKindName()},
		Columns: []provider.Column{
			{Name: "DESIRED", Path: "status.desiredNumberScheduled"},
			{Name: "UP-TO-DATE", Path: "status.updatedNumberScheduled"},
			{Name: "AVAILABLE", Path: "status.numberAvailable"},
		},
		Sync: syncDaemonSet,
	}
}

func (s daemonSetSpec) maxUnavailable() (amount, error) {
	const at = "updateStrategy.rollingUpdate.maxUnavailable"
	wrong := s.check()
	wrong.addIf(s.Template.Spec.NodeName != "", "template.spec.nodeName",
		"is set for each Pod; choose nodes with nodeSelector")
	limit := wrong.amount(at, s.UpdateStrategy.RollingUpdate.MaxUnavailable, amount{n: 1})
	wrong.addIf(limit.n == 0 || limit.exceedsAll(), at, "must be more than 0, and at most 100%")
	return limit, wrong.err()
}

func syncDaemonSet(
	_ context.Context, p *provider.Parent[daemonSetSpec, daemonSetStatus],
) (provider.Desired[daemonSetStatus], error) {
	limit, err := p.Spec.maxUnavailable()
	if err != nil {
		return provider.Desired[daemonSetStatus]{}, err
	}
	return placeDaemons(p, p.Related(provider.Selection{KindName: nodeKindName()}), limit), nil
}

// placement is a node that should have a Pod, and the Pod that it has, if any.
type placement struct {
	node provider.Object
	pod  *ownedPod
}

func placeDaemons(
	p *provider.Parent[daemonSetSpec, daemonSetStatus], nodes []provider.Object, limit amount,
) provider.Desired[daemonSetStatus] {
	members := readPods(p.Children, p.Spec.MinReadySeconds, p.Now)
	hash := digest(p.Spec.Template)
	placements := placementsOf(nodes, members, p.Spec.Template.Spec.NodeSelector)
	outdated := func(at placement) bool { return at.pod != nil && at.pod.live() && at.pod.revision() != hash }

	// Replacing an old Pod that is down costs no availability. It still counts against maxUnavailable, or a
	// bad template would spread to each node whose Pod restarts.
	mayReplace := limit.roundedUp(len(placements))
	mayTakeDown := mayReplace
	for _, at := range placements {
		if at.pod == nil || !at.pod.available() {
			mayTakeDown--
			mayReplace -= oneIf(!outdated(at))
		}
	}
	var pods podSet
	updated := 0
	for _, at := range placements {
		switch {
		case at.pod == nil:
			t := p.Spec.Template.labelled(revisionLabel, hash)
			t.Spec.NodeName = at.node.Name
			pods.add(t.pod(childName(p.Name, digest(p.Kind, p.Name, at.node.Name))))
			updated++
		case !at.pod.live():
		case outdated(at) && at.node.Ready && !at.pod.Ready && mayReplace > 0:
			mayReplace--
		case outdated(at) && at.node.Ready && at.pod.available() && mayTakeDown > 0:
			mayReplace--
			mayTakeDown--
		default:
			pods.keep(*at.pod)
			updated += oneIf(!outdated(at))
		}
	}
	return syncResult(pods, daemonSetStatus{
		ObservedGeneration: p.Generation, DesiredNumberScheduled: len(placements),
		CurrentNumberScheduled: len(pods.children), UpdatedNumberScheduled: updated,
		NumberReady: pods.ready, NumberAvailable: pods.available, NumberUnavailable: len(placements) - pods.available,
	}, cmp.Or(pods.notReadyMessage(members, len(placements)), updateProgress(updated, len(placements))))
}

func placementsOf(
	nodes []provider.Object, members []ownedPod, nodeSelector map[string]string,
) (placements []placement) {
	byNode := map[string]*ownedPod{}
	for i, m := range members {
		var spec struct{ NodeName string }
		if m.Decode(&spec, nil) == nil {
			byNode[spec.NodeName] = &members[i]
		}
	}
	for _, node := range nodes {
		if !node.Deleting && len(unmatched(nodeSelector, node.Labels)) == 0 {
			placements = append(placements, placement{node, byNode[node.Name]})
		}
	}
	return placements
}

// updateProgress says how far an update has come, or remayReplace "" if it is done.
func updateProgress(updated, wanted int) string {
	if updated >= wanted {
		return ""
	}
	return fmt.Sprintf("%d of %d Pods are up to date", updated, wanted)
}
