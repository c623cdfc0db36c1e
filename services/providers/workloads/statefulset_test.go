package workloads

import (
	"fmt"
	"testing"
)

func newStateful(t *testing.T, command, policy string) *owner[statefulSetSpec, statefulSetStatus] {
	return newOwner(t, syncStatefulSet, statefulSetSpec{
		replicaSetSpec: replicaSetSpec{3, serviceOf(command)}, PodManagementPolicy: policy,
	})
}

func TestStatefulSetKeepsItsOrder(t *testing.T) {
	const update = "-web-2, +web-2, -web-1, +web-1, -web-0, +web-0"
	for policy, want := range map[string][3]string{
		"OrderedReady": {"+web-0, +web-1, +web-2", update, "-web-2, -web-1, -web-0"},
		parallel:       {"+web-0 +web-1 +web-2", update, "-web-0 -web-1 -web-2"},
	} {
		o := newStateful(t, "v1", policy)
		equal(t, "the start", o.settle(), want[0])
		o.Spec.longRunningSpec = serviceOf("v2")
		equal(t, "the update", o.settle(), want[1])
		equal(t, "Ready", o.last.Ready, true)
		o.Spec.Replicas = 0
		equal(t, "the stop", o.settle(), want[2])
	}
}

func TestStatefulSetWaitsForAPodToHaveGone(t *testing.T) {
	o := newStateful(t, "v1", "")
	o.settle()
	o.Spec.Replicas = 1
	o.step(0, "web-2")
	o.step(0)
	o.Spec.Replicas = 3
	o.step(0)
	equal(t, "the steps", o.settle(), "+web-2")
}

func TestStatefulSetRecoversOnceTheTemplateIsFixed(t *testing.T) {
	for _, policy := range []string{"OrderedReady", parallel} {
		o := newStateful(t, "bad", policy)
		o.settle()
		o.Spec.longRunningSpec = serviceOf("v1")
		o.settle()
		equal(t, "Ready after a bad start", o.last.Ready, true)

		o.Spec.longRunningSpec = serviceOf("bad")
		equal(t, "a bad update", o.settle(), "-web-2, +web-2")
		equal(t, "the message", o.last.Message, "2 of 3 Pods are available; pod/web-2: main exited with 1")
		// A good Pod that restarts is not given up for the bad template.
		o.crash("web-0")
		o.step(0)
		o.start("web-0")
		o.Spec.longRunningSpec = serviceOf("v1")
		equal(t, "the way back", o.settle(), "-web-2, +web-2")

		o.crash(o.names()...)
		o.Spec.longRunningSpec = serviceOf("v2")
		o.settle()
		equal(t, "Ready after Pods that once worked broke", o.last.Ready, true)
	}
}

func TestStatefulSetGivesEachPodItsFolders(t *testing.T) {
	o := newStateful(t, "v1", parallel)
	volumes := func() (text string) {
		for _, v := range o.pods["web-1"].spec.Volumes {
			text += fmt.Sprintf("%s=%s ", v.Name, v.PersistentVolumeClaim.ClaimName)
		}
		return text
	}
	o.settle()
	equal(t, "the volumes", volumes(), "data=data-web-1 ")
	o.Spec.VolumeClaimTemplates = []claimTemplate{{Metadata: claimMetadata{"db"}}, {Metadata: claimMetadata{"log"}}}
	o.settle()
	equal(t, "the volumes", volumes(), "db=db-web-1 log=log-web-1 ")
}
