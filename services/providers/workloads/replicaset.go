package workloads

import (
	"context"

	"github.com/setpoint/setpoint/libs/provider"
)

type replicaSetSpec struct {
	Replicas int `json:"replicas" minimum:"0" maximum:"1000" default:"1" description:"How many Pods to keep."`
	longRunningSpec
}

type replicaSetStatus struct {
	ObservedGeneration int64 `json:"observedGeneration"`
	// Replicas leaves out the Pods that are being deleted, which TerminatingReplicas counts.
	Replicas            int   `json:"replicas"`
	ReadyReplicas       int   `json:"readyReplicas"`
	AvailableReplicas   int   `json:"availableReplicas"`
	TerminatingReplicas int   `json:"terminatingReplicas"`
	PodsCreated         int64 `json:"podsCreated"`
}

func replicaSetKind() provider.AnyController {
	return provider.Controller[replicaSetSpec, replicaSetStatus]{
		APIVersion: apps, Name: replicaSetKindName().Kind,
		Description: "Keeps a number of Pods. A new template affects only the Pods that are made after it.",
		Children:    []provider.KindName{podKindName()},
		Columns: []provider.Column{
			{Name: "DESIRED", Path: "spec.replicas"},
			{Name: "CURRENT", Path: "status.replicas"},
			{Name: "AVAILABLE", Path: "status.availableReplicas"},
		},
		Sync: syncReplicaSet,
	}
}

func syncReplicaSet(
	_ context.Context, p *provider.Parent[replicaSetSpec, replicaSetStatus],
) (provider.Desired[replicaSetStatus], error) {
	if err := p.Spec.check().err(); err != nil {
		return provider.Desired[replicaSetStatus]{}, err
	}
	var pods podSet
	members := readPods(p.Children, p.Spec.MinReadySeconds, p.Now)
	for _, m := range members {
		if m.live() && len(pods.children) < p.Spec.Replicas {
			pods.keep(m)
		}
	}
	created := p.Status.PodsCreated
	for len(pods.children) < p.Spec.Replicas {
		pods.add(p.Spec.Template.pod(nextPodName(p.Object, p.Children, &created)))
	}
	return syncResult(pods, replicaSetStatus{
		ObservedGeneration: p.Generation, Replicas: len(pods.children),
		ReadyReplicas: pods.ready, AvailableReplicas: pods.available,
		TerminatingReplicas: len(members) - len(pods.kept), PodsCreated: created,
	}, pods.notReadyMessage(members, p.Spec.Replicas)), nil
}
