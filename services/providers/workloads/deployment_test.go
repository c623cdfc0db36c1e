package workloads

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/internal/testkit/proptest"
	"github.com/setpoint/setpoint/libs/provider"
)

// fakeSet is a ReplicaSet. Its pass may have read one spec, and be stored after the next.
type fakeSet struct {
	*owner[replicaSetSpec, replicaSetStatus]
	underWay *provider.Desired[replicaSetStatus]
}

// advance begins a pass, or stores the one that is under way.
func (s *fakeSet) advance() {
	if s.underWay == nil {
		s.underWay = new(s.decide())
		return
	}
	s.store(*s.underWay)
	s.underWay = nil
}

func (s *fakeSet) object() provider.Object {
	o := s.Object
	o.Ready = s.last.Ready && s.Status.ObservedGeneration == s.Generation
	o.Message = s.last.Message
	o.Manifest = manifestOf(s.Spec, s.Status)
	if s.Spec.Template.Spec.Containers[0].Command[0] == "refused" {
		o.Manifest = manifestOf(s.Spec, status.Status{Conditions: []status.Condition{
			{Type: status.Synced, Status: status.False, Reason: status.ReconcileError, ObservedGeneration: s.Generation},
		}})
	}
	return o
}

// fakeDeployment runs the real controllers over Pods whose node agents the test simulates.
type fakeDeployment struct {
	provider.Parent[deploymentSpec, deploymentStatus]
	t    tester
	sets map[string]*fakeSet
	last provider.Desired[deploymentStatus]
}

func newDeployment(t tester, replicas int, s strategy) *fakeDeployment {
	d := &fakeDeployment{t: t, sets: map[string]*fakeSet{}}
	d.Name = "web"
	d.Now = epoch()
	d.Spec = deploymentSpec{replicaSetSpec{Replicas: replicas}, s, 10, 600}
	d.run("v1")
	d.settle()
	return d
}

func (d *fakeDeployment) run(command string) {
	d.Spec.longRunningSpec = serviceOf(command)
	d.Generation++
}

func (d *fakeDeployment) names() []string { return slices.Sorted(maps.Keys(d.sets)) }

func (d *fakeDeployment) sync() (changed bool) {
	p := d.Parent
	for _, name := range d.names() {
		p.Children = append(p.Children, d.sets[name].object())
	}
	var err error
	if d.last, err = syncDeployment(context.Background(), &p); err != nil {
		d.t.Fatalf("Sync: %v", err)
	}
	d.Status = d.last.Status
	left := d.sets
	d.sets = map[string]*fakeSet{}
	for _, c := range d.last.Children {
		s := left[c.Name]
		if s == nil {
			s = &fakeSet{owner: newOwner(d.t, syncReplicaSet, replicaSetSpec{})}
		}
		if spec, _ := c.Spec.(replicaSetSpec); !reflect.DeepEqual(spec, s.Spec) {
			s.Spec = spec
			changed = true
			s.Generation++
		}
		s.KindName = c.KindName
		s.Name = c.Name
		s.Labels = c.Labels
		s.Annotations = c.Annotations
		d.sets[c.Name] = s
	}
	for name, s := range left {
		if d.sets[name] == nil && len(s.pods) > 0 {
			d.t.Fatalf("replicaset/%s is deleted with its Pods", name)
		}
	}
	return changed
}

func (d *fakeDeployment) settle() {
	for range 100 {
		for _, s := range d.sets {
			if s.underWay != nil {
				s.advance()
			}
			if s.Spec.Template.Spec.Containers[0].Command[0] != "refused" {
				s.settle()
			}
		}
		if !d.sync() {
			return
		}
	}
	d.t.Fatalf("it never settles: %s", d.census())
}

func (d *fakeDeployment) count(counts func(*fakePod) bool) (n int) {
	for _, s := range d.sets {
		for _, p := range s.pods {
			n += oneIf(counts(p))
		}
	}
	return n
}

// census counts the Pods by their command.
func (d *fakeDeployment) census() string {
	commands := map[string]int{}
	d.count(func(p *fakePod) bool { commands[p.command()]++; return true })
	return fmt.Sprint(commands)
}

func TestRolloutKeepsItsBoundsAndEnds(t *testing.T) {
	amounts := rapid.OneOf(
		rapid.Map(rapid.IntRange(0, 3), func(n int) any { return json.Number(strconv.Itoa(n)) }),
		rapid.Map(rapid.IntRange(0, 100), func(n int) any { return strconv.Itoa(n) + "%" }),
	)
	proptest.Check(t, 200, func(t *rapid.T) {
		s := strategy{Type: recreate}
		if rapid.IntRange(0, 4).Draw(t, "rolling") > 0 {
			s = strategy{RollingUpdate: &rollingBounds{amounts.Draw(t, "maxSurge"), amounts.Draw(t, "maxUnavailable")}}
		}
		spec := deploymentSpec{
			replicaSetSpec: replicaSetSpec{rapid.IntRange(1, 8).Draw(t, "replicas"), serviceOf("v1")}, Strategy: s,
		}
		bounds, err := spec.rollout()
		if err != nil {
			t.Skip("both bounds are 0")
		}
		d := newDeployment(t, spec.Replicas, s)
		d.Spec.RevisionHistoryLimit = rapid.IntRange(0, 2).Draw(t, "history")
		d.run("v2")

		for range 150 {
			set := d.sets[rapid.SampledFrom(d.names()).Draw(t, "set")]
			switch move := rapid.SampledFrom([]string{
				"set", "deployment", "pod", "set", "deployment", "pod", "set", "edit",
			}).Draw(t, "move"); {
			case move == "edit":
				d.run(rapid.SampledFrom([]string{"v1", "v2", "v3", "bad"}).Draw(t, "command"))
			case move == "deployment":
				d.sync()
			case move == "set":
				set.advance()
			case len(set.pods) > 0:
				if p := set.pods[rapid.SampledFrom(set.names()).Draw(t, "pod")]; p.Deleting {
					delete(set.pods, p.Name)
				} else if p.command() != "bad" {
					set.start(p.Name)
				}
			}
			all := d.count(func(*fakePod) bool { return true })
			ready := d.count(func(p *fakePod) bool { return p.Ready })
			switch {
			case all > spec.Replicas+bounds.maxSurge:
				t.Fatalf("%d Pods, with a surge of %d", all, bounds.maxSurge)
			case s.Type == recreate && strings.Contains(d.census(), " "):
				t.Fatalf("two templates run at once: %s", d.census())
			case s.Type != recreate && ready < spec.Replicas-bounds.maxUnavailable:
				t.Fatalf("%d Pods are ready, and only %d may be unavailable", ready, bounds.maxUnavailable)
			}
		}

		d.Spec.Replicas = rapid.IntRange(1, 8).Draw(t, "replicas at the end")
		d.run("v2")
		d.settle()
		equal(t, "the Pods", d.census(), fmt.Sprintf("map[v2:%d]", d.Spec.Replicas))
		equal(t, "Ready", d.last.Ready, true)
		if len(d.sets) > 1+d.Spec.RevisionHistoryLimit {
			t.Fatalf("it keeps %v", d.names())
		}
	})
}

func TestBoundsAreRoundedAsKubernetesDoes(t *testing.T) {
	for _, c := range []struct {
		replicas int
		given    *rollingBounds
		want     [2]int
	}{
		{3, nil, [2]int{1, 0}},
		{10, nil, [2]int{3, 2}},
		{3, &rollingBounds{MaxSurge: json.Number("0")}, [2]int{0, 1}},
		{3, &rollingBounds{"200%", json.Number("7")}, [2]int{6, 3}},
	} {
		r, err := deploymentSpec{
			replicaSetSpec: replicaSetSpec{c.replicas, serviceOf("v1")}, Strategy: strategy{RollingUpdate: c.given},
		}.rollout()
		equal(t, "the error", err, nil)
		equal(t, "maxSurge and maxUnavailable", [2]int{r.maxSurge, r.maxUnavailable}, c.want)
	}
}

func TestABadUpdateStallsAndARollbackReusesTheReplicaSet(t *testing.T) {
	d := newDeployment(t, 3, strategy{})
	good := d.sets[d.names()[0]]
	pods := good.names()
	d.run("bad")
	d.settle()
	equal(t, "the Pods", d.census(), "map[bad:1 v1:3]")

	// Old Pods that are down for a while are still the better ones.
	good.crash(pods...)
	good.sync()
	d.settle()
	equal(t, "Available", d.Status.Conditions[0].Status, status.False)
	good.start(pods...)

	d.Now = d.Now.Add(d.last.RequeueAfter)
	d.settle()
	equal(t, "Available", d.Status.Conditions[0].Status, status.True)
	equal(t, "Progressing", d.Status.Conditions[1].Reason, "ProgressDeadlineExceeded")
	if m := d.last.Message; !strings.HasPrefix(m, "stalled") || !strings.HasSuffix(m, "main exited with 1") {
		t.Errorf("the message is %q", m)
	}

	d.run("v1")
	d.settle()
	equal(t, "Ready", d.last.Ready, true)
	equal(t, "the Pods", fmt.Sprint(good.names()), fmt.Sprint(pods))
	equal(t, "the revision", good.Annotations[revisionAnnotation], "3")

	// A crash long after the update is not a stalled update.
	good.finish(pods[0], pod.Running)
	d.settle()
	d.Now = d.Now.Add(time.Hour)
	d.settle()
	equal(t, "Ready", d.last.Ready, false)
	equal(t, "Progressing", d.Status.Conditions[1].Reason, "NewReplicaSetAvailable")
}

func TestAStalledUpdateCanBeScaledDown(t *testing.T) {
	d := newDeployment(t, 12, strategy{})
	d.run("bad")
	d.settle()
	equal(t, "the Pods", d.census(), "map[bad:6 v1:9]")
	d.Spec.Replicas = 2
	d.settle()
	equal(t, "the Pods", d.census(), "map[bad:1 v1:2]")
}

func TestAReplicaSetWhosePodsAreRefusedBlocksNoLaterUpdate(t *testing.T) {
	d := newDeployment(t, 3, strategy{})
	for _, command := range []string{"refused", "v2"} {
		d.run(command)
		d.settle()
	}
	equal(t, "the Pods", d.census(), "map[v2:3]")
}
