package workloads

import (
	"slices"
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/resource/pod"
)

func TestReplicaSetReplacesAPodAtOnceUnderANewName(t *testing.T) {
	o := newOwner(t, syncReplicaSet, replicaSetSpec{3, serviceOf("v1")})
	first := o.step(3)
	o.start(first...)
	o.delete(first[0])
	o.finish(first[1], pod.Failed)
	second := o.step(2, first[1])
	equal(t, "status", o.Status, replicaSetStatus{
		ObservedGeneration: 1, Replicas: 3, ReadyReplicas: 1, AvailableReplicas: 1, TerminatingReplicas: 2, PodsCreated: 5,
	})

	o.reap()
	o.delete(second[0])
	o.reap()
	if third := o.step(1); slices.Contains(slices.Concat(first, second), third[0]) {
		t.Errorf("the name %s is used again", third[0])
	}
}

func TestReplicaSetDeletesUnreadyAndThenNewestPods(t *testing.T) {
	o := newOwner(t, syncReplicaSet, replicaSetSpec{0, serviceOf("v1")})
	var byAge []string
	for range 4 {
		o.Spec.Replicas++
		o.Now = o.Now.Add(time.Second)
		byAge = append(byAge, o.step(1)...)
	}
	o.start(byAge[1:]...)
	for _, next := range []int{0, 3, 2} {
		o.Spec.Replicas--
		o.step(0, byAge[next])
	}
	equal(t, "Ready while Pods stop", o.last.Ready, false)
	o.settle()
	equal(t, "Ready", o.last.Ready, true)
}

func TestReplicaSetWaitsForMinReadySeconds(t *testing.T) {
	o := newOwner(t, syncReplicaSet, replicaSetSpec{1, serviceOf("v1")})
	o.Spec.MinReadySeconds = 5
	o.settle()
	equal(t, "ready and available", [2]int{o.Status.ReadyReplicas, o.Status.AvailableReplicas}, [2]int{1, 0})
	o.Now = o.Now.Add(o.last.RequeueAfter)
	o.step(0)
	equal(t, "Ready", o.last.Ready, true)
	equal(t, "the requeue", o.last.RequeueAfter, 0)
}

func TestReplicaSetSaysWhyAndKeepsItsPodsWhenTheTemplateChanges(t *testing.T) {
	o := newOwner(t, syncReplicaSet, replicaSetSpec{2, serviceOf("bad")})
	o.settle()
	o.Spec.longRunningSpec = serviceOf("v2")
	o.step(0)
	equal(t, "the message", o.last.Message, "0 of 2 Pods are available; pod/"+o.names()[0]+": main exited with 1")
}
