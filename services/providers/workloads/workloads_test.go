package workloads

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/libs/provider"
)

// tester is a *testing.T or a *rapid.T.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func epoch() time.Time { return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC) }

func manifestOf(spec, status any) json.RawMessage {
	text, err := json.Marshal(map[string]any{"spec": spec, "status": status})
	if err != nil {
		panic(err)
	}
	return text
}

func serviceOf(command string) longRunningSpec {
	labels := map[string]string{"app": "web"}
	return longRunningSpec{Selector: selector{labels}, Template: template{
		Metadata: templateMetadata{Labels: labels},
		Spec: pod.Spec{
			Containers: []pod.Container{{Name: "main", Command: []string{command}}}, RestartPolicy: pod.Always,
		},
	}}
}

type fakePod struct {
	provider.Object
	spec   pod.Spec
	status pod.Status
}

func (p *fakePod) command() string { return p.spec.Containers[0].Command[0] }

// owner is a parent of Pods, whose node agents the test simulates.
type owner[Spec, Status any] struct {
	provider.Parent[Spec, Status]
	t    tester
	run  provider.SyncFunc[Spec, Status]
	pods map[string]*fakePod
	last provider.Desired[Status]
}

func newOwner[Spec, Status any](t tester, run provider.SyncFunc[Spec, Status], spec Spec) *owner[Spec, Status] {
	o := &owner[Spec, Status]{t: t, run: run, pods: map[string]*fakePod{}}
	o.Name = "web"
	o.Generation = 1
	o.Spec = spec
	o.Now = epoch()
	return o
}

func (o *owner[Spec, Status]) names() []string { return slices.Sorted(maps.Keys(o.pods)) }

func (o *owner[Spec, Status]) decide() provider.Desired[Status] {
	o.t.Helper()
	p := o.Parent
	for _, name := range o.names() {
		child := o.pods[name].Object
		child.Manifest = manifestOf(o.pods[name].spec, o.pods[name].status)
		p.Children = append(p.Children, child)
	}
	d, err := o.run(context.Background(), &p)
	if err != nil {
		o.t.Fatalf("Sync: %v", err)
	}
	return d
}

// store carries out an answer, and returns the Pods that it made and deleted, as +NAME and -NAME.
func (o *owner[Spec, Status]) store(d provider.Desired[Status]) (changes []string) {
	o.t.Helper()
	for _, name := range o.names() {
		if p := o.pods[name]; !p.Deleting &&
			!slices.ContainsFunc(d.Children, func(c provider.Child) bool { return c.Name == name }) {
			o.delete(name)
			changes = append(changes, "-"+name)
		}
	}
	for _, c := range d.Children {
		if c.Keep {
			continue
		}
		if o.pods[c.Name] != nil {
			o.t.Fatalf("pod/%s is written again", c.Name)
		}
		spec, _ := c.Spec.(pod.Spec)
		o.pods[c.Name] = &fakePod{
			provider.Object{KindName: c.KindName, Name: c.Name, Labels: c.Labels, Created: o.Now},
			spec, pod.Status{Phase: pod.Pending},
		}
		changes = append(changes, "+"+c.Name)
	}
	o.last = d
	o.Status = d.Status
	return changes
}

func (o *owner[Spec, Status]) sync() []string {
	o.t.Helper()
	return o.store(o.decide())
}

// step syncs, and expects that many Pods to be made and deleted. It returns the names of the new ones.
func (o *owner[Spec, Status]) step(made int, deleted ...string) (names []string) {
	o.t.Helper()
	var gone []string
	for _, change := range o.sync() {
		if change[0] == '+' {
			names = append(names, change[1:])
		} else {
			gone = append(gone, change[1:])
		}
	}
	if len(names) != made || !slices.Equal(gone, slices.Sorted(slices.Values(deleted))) {
		o.t.Fatalf("made %v and deleted %v, want %d and %v", names, gone, made, deleted)
	}
	return names
}

func (o *owner[Spec, Status]) start(names ...string) {
	for _, name := range names {
		p := o.pods[name]
		p.Ready = true
		p.ReadySince = o.Now
		p.Message = ""
		p.status.Phase = pod.Running
	}
}

func (o *owner[Spec, Status]) crash(names ...string) {
	for _, name := range names {
		o.pods[name].Ready = false
		o.pods[name].Message = "main exited with 1"
	}
}

func (o *owner[Spec, Status]) finish(name, phase string) {
	o.crash(name)
	o.pods[name].status.Phase = phase
}

func (o *owner[Spec, Status]) delete(name string) {
	o.pods[name].Deleting = true
	o.pods[name].Ready = false
}

// reap removes the Pods that are being deleted.
func (o *owner[Spec, Status]) reap() {
	maps.DeleteFunc(o.pods, func(_ string, p *fakePod) bool { return p.Deleting })
}

// settle syncs with Pods that start and stop at once, until nothing changes. It returns each step.
func (o *owner[Spec, Status]) settle() string {
	o.t.Helper()
	var steps []string
	for {
		o.reap()
		for name, p := range o.pods {
			if p.status.Phase == pod.Pending && p.command() == "bad" {
				o.crash(name)
			} else if p.status.Phase == pod.Pending {
				o.start(name)
			}
		}
		changes := o.sync()
		if len(changes) == 0 {
			return strings.Join(steps, ", ")
		}
		steps = append(steps, strings.Join(changes, " "))
		if len(steps) > 100 {
			o.t.Fatalf("it never settles: %v", steps)
		}
	}
}

func equal[T comparable](t tester, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func refusal[Spec, Status any](run provider.SyncFunc[Spec, Status], name string, spec Spec) string {
	_, err := run(context.Background(), &provider.Parent[Spec, Status]{Object: provider.Object{Name: name}, Spec: spec})
	return fmt.Sprint(err)
}

func TestKindsCanBeDescribed(t *testing.T) {
	if _, err := New(); err != nil {
		t.Fatal(err)
	}
}

func TestAWrongSpecIsRefusedByItsPath(t *testing.T) {
	set := func(edit func(*longRunningSpec)) string {
		s := serviceOf("v1")
		edit(&s)
		return refusal(syncReplicaSet, "web", replicaSetSpec{longRunningSpec: s})
	}
	deployment := func(kind string, surge, unavailable any) string {
		return refusal(syncDeployment, "web", deploymentSpec{
			replicaSetSpec: replicaSetSpec{3, serviceOf("v1")}, Strategy: strategy{kind, &rollingBounds{surge, unavailable}},
		})
	}
	stateful := func(name string, edit func(*statefulSetSpec)) string {
		s := statefulSetSpec{replicaSetSpec: replicaSetSpec{11, serviceOf("v1")}}
		edit(&s)
		return refusal(syncStatefulSet, name, s)
	}
	pinned := serviceOf("v1")
	pinned.Template.Spec.NodeName = "a"
	for _, c := range []struct{ got, want string }{
		{set(func(s *longRunningSpec) { s.Selector.MatchLabels = map[string]string{"app": "db"} }),
			"spec.selector.matchLabels: app=db is not among"},
		{set(func(s *longRunningSpec) { s.Selector.MatchLabels = nil }), "spec.selector.matchLabels: needs at least one"},
		{set(func(s *longRunningSpec) { s.Template.Spec.Containers[0].Command = nil }),
			"spec.template.spec.containers[0]: needs a command"},
		{set(func(s *longRunningSpec) { s.Template.Spec.RestartPolicy = pod.Never }),
			"spec.template.spec.restartPolicy: must be Always"},
		{deployment("", json.Number("0"), "0%"), "spec.strategy.rollingUpdate: maxSurge and maxUnavailable cannot both be 0"},
		{deployment("", json.Number("-1"), nil), "spec.strategy.rollingUpdate.maxSurge: must be a whole number"},
		{deployment("", nil, "2"), "spec.strategy.rollingUpdate.maxUnavailable: must be a whole number"},
		{deployment("", nil, "101%"), "spec.strategy.rollingUpdate.maxUnavailable: must be at most 100%"},
		{deployment(recreate, nil, nil), "spec.strategy.rollingUpdate: is only for"},
		{refusal(syncDaemonSet, "web", daemonSetSpec{longRunningSpec: pinned}),
			"spec.template.spec.nodeName: is set for each Pod"},
		{refusal(syncJob, "web", jobSpec{Template: serviceOf("v1").Template}),
			"spec.template.spec.restartPolicy: must be Never or OnFailure"},
		{stateful(strings.Repeat("a", 246), func(*statefulSetSpec) {}), "metadata.name: must have at most 245 bytes"},
		{stateful("web", func(s *statefulSetSpec) { s.Template.Spec.Volumes = []pod.Volume{{Name: "data"}} }),
			"spec.template.spec.volumes[0].name"},
		{stateful("web", func(s *statefulSetSpec) {
			s.VolumeClaimTemplates = []claimTemplate{{Metadata: claimMetadata{"a"}}, {Metadata: claimMetadata{"a"}}}
		}), "spec.volumeClaimTemplates[1].metadata.name: is given twice"},
	} {
		if !strings.HasPrefix(c.got, c.want) {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestLongNamesGiveDifferentNamesThatFit(t *testing.T) {
	stem := strings.Repeat("a", maxNameBytes-1)
	a := childName(stem+"a", "x")
	b := childName(stem+"b", "x")
	if a == b || len(a) != maxNameBytes {
		t.Errorf("got %s and %s", a, b)
	}
}

// A field added to a Pod without omitempty would replace everybody's Pods.
func TestATemplatesHashNeverChanges(t *testing.T) {
	equal(t, "the hash", digest(serviceOf("v1").Template), "8vlpiilj")
}

func FuzzAmount(f *testing.F) {
	for _, seed := range []string{"25%", "3", "-1", "%", "1e9", "65536%"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, v := range []any{text, json.Number(text)} {
			a, ok := parseAmount(v)
			if down, up := a.roundedDown(999), a.roundedUp(999); ok && (down < 0 || up < down || up > down+1) {
				t.Errorf("%#v of 999 is from %d to %d", v, down, up)
			}
		}
	})
}
