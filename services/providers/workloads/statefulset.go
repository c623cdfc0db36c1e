package workloads

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/libs/provider"
)

const (
	parallel     = "Parallel"
	defaultClaim = "data"
	maxVolumes   = 16
)

type statefulSetSpec struct {
	replicaSetSpec
	PodManagementPolicy  string           `json:"podManagementPolicy,omitempty" enum:"OrderedReady,Parallel" default:"OrderedReady" description:"OrderedReady starts a Pod once those before it are available, and stops the last first. Parallel starts and stops all at once. Either way an update replaces one at a time."`
	UpdateStrategy       statefulStrategy `json:"updateStrategy,omitzero" description:"How Pods are replaced when the template changes."`
	VolumeClaimTemplates []claimTemplate  `json:"volumeClaimTemplates,omitempty" maxItems:"16" description:"Each Pod's own data folders, which come before the template's volumes. Without any, it has one named data."`
}

type statefulStrategy struct {
	Type string `json:"type,omitempty" enum:"RollingUpdate"`
}

type claimTemplate struct {
	Metadata claimMetadata `json:"metadata" setpoint:"required"`
	Spec     claimSpec     `json:"spec,omitzero" description:"A folder has no size and no storage class."`
}

type claimMetadata struct {
	Name string `json:"name" setpoint:"required" pattern:"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$" description:"The name of the volume. Its claim is this, a hyphen and the Pod's name."`
}

type claimSpec struct {
	AccessModes []string `json:"accessModes,omitempty" enum:"ReadWriteOnce" description:"A folder is on one node."`
}

type statefulSetStatus struct {
	ObservedGeneration int64 `json:"observedGeneration"`
	Replicas           int   `json:"replicas"`
	UpdatedReplicas    int   `json:"updatedReplicas"`
	ReadyReplicas      int   `json:"readyReplicas"`
	AvailableReplicas  int   `json:"availableReplicas"`
	// CurrentRevision is the latest revision at which all Pods were available.
	CurrentRevision string `json:"currentRevision,omitempty"`
	UpdateRevision  string `json:"updateRevision"`
}

func statefulSetKind() provider.AnyController {
	return provider.Controller[statefulSetSpec, statefulSetStatus]{
		APIVersion: apps, Name: "StatefulSet",
		Description: "Keeps Pods named NAME-0, NAME-1 and so on, each with data folders that outlive it.",
		Children:    []provider.KindName{podKindName()},
		Columns: []provider.Column{
			{Name: "DESIRED", Path: "spec.replicas"},
			{Name: "UP-TO-DATE", Path: "status.updatedReplicas"},
			{Name: "AVAILABLE", Path: "status.availableReplicas"},
		},
		Sync: syncStatefulSet,
	}
}

func (s statefulSetSpec) claims() (names []string) {
	for _, c := range s.VolumeClaimTemplates {
		names = append(names, c.Metadata.Name)
	}
	if names == nil {
		return []string{defaultClaim}
	}
	return names
}

func (s statefulSetSpec) volumes(podName string) (volumes []pod.Volume) {
	for _, name := range s.claims() {
		volumes = append(volumes, pod.Volume{Name: name, PersistentVolumeClaim: pod.Claim{ClaimName: name + "-" + podName}})
	}
	return volumes
}

func (s statefulSetSpec) checkNamed(name string) error {
	var wrong problems
	own := s.volumes(ordinalName(name, max(0, s.Replicas-1)))
	claims := s.claims()
	for i, v := range own {
		wrong.addIf(slices.Index(claims, v.Name) < i,
			fieldpath.Index("volumeClaimTemplates", i)+".metadata.name", "is given twice")
		if over := len(v.PersistentVolumeClaim.ClaimName) - maxNameBytes; over > 0 {
			return provider.Terminal(fmt.Errorf(
				"metadata.name: must have at most %d bytes, to fit in the name of the claim for %q", len(name)-over, v.Name))
		}
	}
	for i, v := range s.Template.Spec.Volumes {
		wrong.addIf(slices.Contains(claims, v.Name), fieldpath.Index("template.spec.volumes", i)+".name",
			fmt.Sprintf("%q is the name of each Pod's own data folder", v.Name))
	}
	// The Pod's own volumes go last here, so that the paths in errors match the template as it was written.
	s.Template.Spec.Volumes = slices.Concat(s.Template.Spec.Volumes, own)
	wrong.addIf(len(s.Template.Spec.Volumes) > maxVolumes, "template.spec.volumes",
		fmt.Sprintf("a Pod can have at most %d, with its own data folders", maxVolumes))
	return cmp.Or(wrong.err(), s.check().err())
}

func ordinalName(name string, ordinal int) string { return name + "-" + strconv.Itoa(ordinal) }

// byOrdinal returns the Pod, or nil, for each ordinal below replicas, and the others, the highest first.
func byOrdinal(members []ownedPod, replicas int) (wanted, surplus []*ownedPod) {
	ordinal := func(m *ownedPod) int {
		n, _ := strconv.Atoi(m.Name[strings.LastIndexByte(m.Name, '-')+1:]) // ordinalName made it.
		return n
	}
	wanted = make([]*ownedPod, replicas)
	for i := range members {
		if m := &members[i]; ordinal(m) < replicas && wanted[ordinal(m)] == nil {
			wanted[ordinal(m)] = m
		} else {
			surplus = append(surplus, m)
		}
	}
	slices.SortStableFunc(surplus, func(a, b *ownedPod) int { return ordinal(b) - ordinal(a) })
	return wanted, surplus
}

// nextToReplace returns the Pod that an update may stop now, or nil.
func nextToReplace(wanted []*ownedPod, hash string) *ownedPod {
	var healthy, broken *ownedPod
	whole := true
	for _, m := range wanted {
		switch {
		case m == nil:
			whole = false
		case !m.live(), m.revision() == hash && !m.available():
			// The new template may be at fault, so no further Pod is replaced.
			return nil
		case m.revision() == hash:
		case !m.Ready:
			broken = m
		default:
			healthy = m
			whole = whole && m.available()
		}
	}
	if broken != nil || !whole {
		return broken
	}
	return healthy
}

func syncStatefulSet(
	_ context.Context, p *provider.Parent[statefulSetSpec, statefulSetStatus],
) (provider.Desired[statefulSetStatus], error) {
	if err := p.Spec.checkNamed(p.Name); err != nil {
		return provider.Desired[statefulSetStatus]{}, err
	}
	members := readPods(p.Children, p.Spec.MinReadySeconds, p.Now)
	hash := digest(p.Spec.Template, p.Spec.claims())
	wanted, surplus := byOrdinal(members, p.Spec.Replicas)
	ordered := p.Spec.PodManagementPolicy != parallel
	var replaced *ownedPod
	if len(surplus) == 0 {
		replaced = nextToReplace(wanted, hash)
	}

	var pods podSet
	updated := 0
	mayStart := true
	for ordinal, m := range wanted {
		switch {
		case m == nil && (mayStart || !ordered):
			t := p.Spec.Template.labelled(revisionLabel, hash)
			name := ordinalName(p.Name, ordinal)
			t.Spec.Volumes = slices.Concat(p.Spec.volumes(name), t.Spec.Volumes)
			pods.add(t.pod(name))
			updated++
		case m == nil, m == replaced, !m.live():
		case !m.Ready && m.revision() != hash && m.revision() != p.Status.CurrentRevision:
			// This Pod's template never worked and has been replaced, so delete it now. Other Pods may need it
			// to become Ready.
		default:
			pods.keep(*m)
			updated += oneIf(m.revision() == hash)
		}
		mayStart = mayStart && m != nil && pods.kept[m.Name] && m.available()
	}
	for i, m := range surplus {
		if ordered && i > 0 && m.live() {
			pods.keep(*m)
		}
	}

	notReady := cmp.Or(pods.notReadyMessage(members, p.Spec.Replicas), updateProgress(updated, p.Spec.Replicas))
	current := p.Status.CurrentRevision
	if notReady == "" {
		current = hash
	}
	return syncResult(pods, statefulSetStatus{
		ObservedGeneration: p.Generation, Replicas: len(pods.children), UpdatedReplicas: updated,
		ReadyReplicas: pods.ready, AvailableReplicas: pods.available,
		CurrentRevision: current, UpdateRevision: hash,
	}, notReady), nil
}
