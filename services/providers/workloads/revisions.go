package workloads

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/libs/provider"
)

const (
	templateHashLabel  = "pod-template-hash"
	revisionAnnotation = "deployment.kubernetes.io/revision"
)

// revision is a Deployment's ReplicaSet for one template.
type revision struct {
	provider.Object
	scale
	spec replicaSetSpec
	// number orders them by when they were last the current one.
	number int
}

func readRevision(child provider.Object) (*revision, error) {
	r := &revision{Object: child}
	var seen struct {
		replicaSetStatus
		Conditions []status.Condition
	}
	if err := child.Decode(&r.spec, &seen); err != nil {
		return nil, provider.Terminal(err)
	}
	r.number, _ = strconv.Atoi(child.Annotations[revisionAnnotation]) // One without it counts as the oldest.
	// A ReplicaSet whose Pods are refused never catches up, and must not block the template that fixes it.
	synced := status.Status{Conditions: seen.Conditions}.Get(status.Synced)
	failed := synced.Reason == status.ReconcileError && synced.ObservedGeneration >= child.Generation
	r.scale = scale{
		replicas: r.spec.Replicas, seen: seen.replicaSetStatus,
		syncing: seen.ObservedGeneration < child.Generation && !failed,
	}
	if child.Deleting {
		r.scale = scale{seen: replicaSetStatus{TerminatingReplicas: r.maxPods()}, syncing: true}
	}
	return r, nil
}

// readRevisions returns the revision of the Deployment's template, which may be new, and
// the others, the latest first.
func readRevisions(
	p *provider.Parent[deploymentSpec, deploymentStatus],
) (current *revision, old []*revision, err error) {
	hash := digest(p.Spec.Template)
	current = &revision{Object: provider.Object{KindName: replicaSetKindName(), Name: childName(p.Name, hash)}}
	latest := 0
	for _, child := range p.Children {
		r, err := readRevision(child)
		if err != nil {
			return nil, nil, err
		}
		// Match by hash and not by name, since the Deployment may have been renamed.
		if child.Labels[templateHashLabel] == hash && current.Manifest == nil {
			current = r
		} else {
			old = append(old, r)
			latest = max(latest, r.number)
		}
	}
	slices.SortStableFunc(old, func(a, b *revision) int { return cmp.Compare(b.number, a.number) })
	current.number = max(current.number, latest+1)
	current.spec.longRunningSpec = longRunningSpec{
		Selector:        selector{with(p.Spec.Selector.MatchLabels, templateHashLabel, hash)},
		Template:        p.Spec.Template.labelled(templateHashLabel, hash),
		MinReadySeconds: p.Spec.MinReadySeconds,
	}
	return current, old, nil
}

func (r *revision) child() provider.Child {
	if r.Deleting {
		return r.Keep()
	}
	return provider.Child{
		KindName: r.KindName, Name: r.Name, Labels: r.spec.Template.Metadata.Labels,
		Annotations: map[string]string{revisionAnnotation: strconv.Itoa(r.number)},
		Spec:        replicaSetSpec{Replicas: r.replicas, longRunningSpec: r.spec.longRunningSpec},
	}
}

// retain returns the old revisions that have Pods, and up to limit of those that have none.
func retain(old []*revision, limit int) (children []provider.Child) {
	for _, r := range old {
		if r.maxPods() == 0 && !r.syncing {
			limit--
			if limit < 0 {
				continue
			}
		}
		children = append(children, r.child())
	}
	return children
}
