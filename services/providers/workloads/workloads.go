// Package workloads is the provider of the kinds that keep Pods running: Deployment,
// ReplicaSet, DaemonSet, StatefulSet and Job, with a subset of Kubernetes' fields.
//
// Each controller is a pure function of a parent and the children that it owns; labels select nothing. A
// status is stored in the same transaction as the children, so it counts the Pods as they are after that
// step, and the next Sync can rely on it.
package workloads

import (
	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/libs/provider"
)

const (
	apps  = "apps/v1"
	batch = "batch/v1"
)

// New returns the provider.
func New() (*provider.Provider, error) {
	return provider.NewControllers(deploymentKind(), replicaSetKind(), daemonSetKind(), statefulSetKind(), jobKind())
}

func podKindName() provider.KindName {
	return provider.KindName{APIVersion: pod.APIVersion, Kind: pod.Kind}
}

func nodeKindName() provider.KindName {
	return provider.KindName{APIVersion: pod.APIVersion, Kind: pod.NodeKind}
}

func replicaSetKindName() provider.KindName {
	return provider.KindName{APIVersion: apps, Kind: "ReplicaSet"}
}

// condition is a status condition that a controller sets. Setpoint adds its time and generation.
type condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message,omitempty"`
}
