package compose

import (
	"testing"

	"github.com/setpoint/setpoint/libs/provider"
)

func TestAChildWaitsForTheValueOfAnother(t *testing.T) {
	t.Parallel()
	r := newRig(t, "resources:"+entry("b", "B", "y", `v: "${a.status.id}"`)+entry("a", "A", "x", "")+"\n"+
		`status: {id: "${a.status.id}", nested: {name: "${b.metadata.name}", n: 1}, on: "${self.spec.on}"}`)
	check := func(d provider.Desired[object], message, status string) {
		t.Helper()
		equal(t, d.Message+" "+encode(d.Status), message+" "+status)
		if d.Ready != (message == "") {
			t.Errorf("Ready is %v", d.Ready)
		}
	}
	check(r.gives("a/x {}", "b/y kept for a/x"), "a/x is not created yet", `{"nested":{"n":1}}`)

	failing := stored("A/x", "a", false, "id: 7")
	b := stored("B/y", "b", true, "")
	failing.Message = "no room"
	check(r.with(failing, b).gives("a/x {}", "b/y kept for a/x"),
		"a/x is not ready: no room", `{"id":7,"nested":{"n":1,"name":"y"}}`)
	check(r.with(stored("A/x", "a", true, "{}"), b).gives("a/x {}", "b/y kept for a/x"),
		"b/y waits for a/x, which lacks a value: spec.controller.config.resources[0].template.spec.v: no such key: id, "+
			"at column 9 of ${a.status.id}",
		`{"nested":{"n":1,"name":"y"}}`)
	check(r.with(stored("A/x", "a", true, "id: 7"), b).gives("a/x {}", `b/y {"v":7} needs [0]`),
		"", `{"id":7,"nested":{"n":1,"name":"y"}}`)
}

func TestNoChildIsDroppedBecauseAValueIsMissing(t *testing.T) {
	t.Parallel()
	going := stored("A/x", "a", false, "{v: [y], on: false, name: z}")
	going.Deleting = true
	for name, b := range map[string]string{
		"forEach":                entry("b", "B", "${i}", "", `forEach: {i: "${a.status.v}"}`),
		"an optional forEach":    entry("b", "B", "${i}", "", `forEach: {i: "${a.?status.v}"}`),
		"when":                   entry("b", "B", "y", "", `when: "${a.status.on}"`),
		"when behind an or":      entry("b", "B", "y", "", `when: "${!(a.status.on || true) && false || a.status.on}"`),
		"when for each item":     entry("b", "B", "${i}", "", "forEach: {i: [y]}", `when: "${i in a.status.v}"`),
		"a name":                 entry("b", "B", "${a.status.name}", ""),
		"a name of parts":        entry("b", "B", "n-${a.status.name}", ""),
		"a name from an item":    entry("b", "B", "${i.status.name}", "", `forEach: {i: "${[a]}"}`),
		"an element":             entry("b", "B", "${a.status.v[0]}", ""),
		"a new name, and a spec": entry("b", "B", "renamed", `v: "${a.status.name}"`),
	} {
		for state, a := range map[string][]provider.Object{
			"absent": nil, "not ready": {stored("A/x", "a", false, "{v: [], on: false, name: z}")},
			"without the value": {stored("A/x", "a", true, "{}")},
			"without a status":  {stored("A/x", "a", true, "")}, "being deleted": {going},
		} {
			for _, label := range []string{"b", "", "formerName"} {
				d, err := newRig(t, "resources:"+entry("a", "A", "x", "")+b).
					with(append(a, stored("B/y", label, true, ""))...).try()
				if err != nil {
					t.Fatalf("%s, %s: %v", name, state, err)
				}
				if last := d.Children[len(d.Children)-1]; last.Name != "y" || !last.Keep || last.WaitingFor == "" || d.Ready {
					t.Errorf("%s, %s, labelled %q: got %+v", name, state, label, d)
				}
			}
		}
	}
}

func TestAChildThatIsKnownToBeUnwantedIsDropped(t *testing.T) {
	t.Parallel()
	r := newRig(t, "resources:"+entry("a", "A", "x", "")+entry("b", "B", "${i}", "", `forEach: {i: "${a.status.v}"}`)+
		entry("c", "B", "off", "", `when: "${has(self.spec.on)}"`))
	y := stored("B/y", "b", true, "")
	z := stored("B/z", "b", true, "")
	off := stored("B/off", "c", true, "")
	r.with(stored("A/x", "a", false, ""), off, y, z).gives("a/x {}", "b/y kept for a/x", "b/z kept for a/x")
	r.with(stored("A/x", "a", true, "v: [z]"), y, z).gives("a/x {}", "b/z {} needs [0]")
}

func TestAChildThatIsAboutToChangeIsNotRead(t *testing.T) {
	t.Parallel()
	r := newRig(t, "resources:"+entry("a", "A", "x", `n: "${self.spec.n}"`)+
		entry("b", "B", "y", "", `when: "${a.status.n == self.spec.n}"`))
	r.spec = `{"n": 1}`
	r.with(stored("A/x", "a", true, "n: 1"), stored("B/y", "b", true, "")).gives(`a/x {"n":1}`, "b/y {} needs [0]")
	r.spec = `{"n": 2}`
	r.gives(`a/x {"n":2}`, "b/y kept for a/x")
}

func TestARenamedChildStaysUntilItsReadersHaveMoved(t *testing.T) {
	t.Parallel()
	r := newRig(t, "resources:"+entry("a", "A", "new", "")+entry("b", "B", "y", `v: "${a.metadata.name}"`))
	old := stored("A/old", "a", true, "")
	b := stored("B/y", "b", true, "")
	r.with(old, b).gives("a/new {}", "b/y kept for a/new", "a/old kept for a/new")
	r.with(stored("A/new", "a", true, ""), old, b).gives("a/new {}", `b/y {"v":"new"} needs [0]`)
}

func TestABlockedChildBlocksItsReaders(t *testing.T) {
	t.Parallel()
	newRig(t, "resources:"+entry("a", "A", "x", "")+
		entry("b", "B", "y", `v: "${a.status}"`)+entry("c", "B", "z", `v: "${b.status}"`)).
		with(stored("B/y", "b", true, "{}")).gives("a/x {}", "b/y kept for a/x", "b/z kept for b/y")
}

func TestOnlyTheBranchTakenIsWaitedFor(t *testing.T) {
	t.Parallel()
	r := newRig(t, "resources:"+entry("a", "A", "x", "", `when: "${self.spec.on}"`)+
		entry("b", "B", "y", `v: "${self.spec.on ? a.status.id : 0}", absent: "${a == null}"`))
	r.spec = `{"on": false}`
	r.gives(`b/y {"absent":true,"v":0}`)
	r.spec = `{"on": true}`
	r.gives("a/x {}", "b/y kept for a/x")
}

func TestAMissingFieldOfTheParentIsAnErrorBesideAChild(t *testing.T) {
	t.Parallel()
	_, err := newRig(t, "resources:"+entry("a", "A", "x", "")+entry("b", "B", "y", `v: "${a.status.n + self.spec.n}"`)).
		with(stored("A/x", "a", true, "n: 1")).try()
	fails(t, err, "resources[1].template.spec.v: no such key: n")
}

func TestForEach(t *testing.T) {
	t.Parallel()
	r := newRig(t, "variables: {prefix: '${self.metadata.name}-'}\nresources:"+
		entry("a", "A", "${prefix}${zone}${i}", "", `forEach: {zone: [e, w], i: "${lists.range(2)}"}`,
			`when: ["${has(self.spec.n)}", "${zone == 'e' || i == 0}"]`)+
		entry("b", "B", "y", `v: "${a.map(one, one.status.ip)}"`)+"\n"+`status: {count: "${size(a)}"}`)
	r.gives(`b/y {"v":[]}`)
	r.spec = `{"n": 1}`
	e0 := stored("A/app-e0", "a", true, "ip: 1")
	w0 := stored("A/app-w0", "a", true, "ip: 2")
	e1 := stored("A/app-e1", "a", true, "ip: 3")
	d := r.with(e0, e1).gives("a/app-e0 {}", "a/app-w0 {}", "a/app-e1 {}", "b/y kept for a/app-w0")
	equal(t, encode(d.Status), `{"count":2}`)
	r.with(e0, e1, w0).gives("a/app-e0 {}", "a/app-w0 {}", "a/app-e1 {}", `b/y {"v":[1,2,3]} needs [0 1 2]`)
}

func TestReadyWhen(t *testing.T) {
	t.Parallel()
	r := newRig(t, "resources:"+entry("a", "A", "x${i}", "", "forEach: {i: [1]}", `readyWhen: "${a.status.n == i}"`))
	for status, want := range map[string]string{
		"n: 1": "", "n: 2": "a/x1 does not meet ${a.status.n == i}", "{}": "a/x1 does not meet ${a.status.n == i}",
	} {
		equal(t, r.with(stored("A/x1", "a", want != "", status)).gives("a/x1 {}").Message, want)
	}
}

func TestReadingOtherResources(t *testing.T) {
	t.Parallel()
	r := newRig(t, "resources:"+entry("a", "A", "x", "")+`
- {id: one, read: {apiVersion: v1, kind: Other, name: "${a.status.name}"}}
- {id: some, read: {apiVersion: v1, kind: Other, selector: picked}, readyWhen: true}`+
		entry("b", "B", "y", `v: "${one.status.id}", n: "${size(some)}"`))
	r.with(stored("A/x", "a", true, "name: shared"))
	equal(t, r.gives("a/x {}", "b/y kept for other/shared").Message, "other/shared does not exist")
	r.related = []provider.Object{stored("Other/shared", "", true, "id: 7"), stored("Other/p", "picked", false, "")}
	r.gives("a/x {}", `b/y {"n":1,"v":7} needs [0]`)
}

func TestMetadata(t *testing.T) {
	t.Parallel()
	config := func(metadata string) string {
		return `resources: [{id: a, template: {apiVersion: v1, kind: A, stringData: {k: v}, metadata: {` + metadata + `}}}]`
	}
	child := newRig(t,
		config(`name: x, labels: {app: "${self.metadata.name}"}, annotations: {"$${k}": v}, finalizers: [f]`)).
		gives("a/x null").Children[0]
	equal(t, encode([]any{child.Labels, child.Annotations, child.Finalizers, child.StringData}),
		`[{"app":"app","compose.setpoint.dev/id":"a"},{"${k}":"v"},["f"],{"k":"v"}]`)

	for metadata, want := range map[string]string{
		`name: x, labels: {n: "${1}"}`: "template.metadata.labels.n: must be a string, not a number",
		`name: "${self.spec.?text}"`:   "template.metadata.name: must be a string, not an optional without a value",
		`name: "${''}"`:                "template.metadata.name: must not be empty",
	} {
		_, err := newRig(t, config(metadata)).try()
		fails(t, err, want)
	}
	_, err := newRig(t, "resources:"+entry("a", "A", "x", "", "forEach: {i: [1, 2]}")).try()
	fails(t, err, "template.metadata.name: a/x is made twice, the first time by a (item 1 of forEach)")
}
