package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/setpoint/setpoint/libs/provider"
)

// A Box, a Chest and each Level have the children that their spec lists.
type boxSpec struct {
	Holds []boxItem `json:"holds"`
	Size  int       `json:"size" default:"1"`
	// Reads is a label selector of Widgets, whose names go into the status.
	Reads string `json:"reads"`
	// Fidgets makes each Sync rewrite the children.
	Fidgets bool `json:"fidgets"`
}

type boxItem struct {
	Kind  string `json:"kind"`
	Name  string `json:"name"`
	Spec  any    `json:"spec"`
	Needs []int  `json:"needs"`
}

type boxStatus struct {
	Size int    `json:"size"`
	Read string `json:"read"`
}

// boxes counts its Syncs, and fails them while broken.
type boxes struct {
	syncs  atomic.Int64
	broken atomic.Bool
}

// levels is how many kinds there are for a family that is one too deep.
const levels = 8

func boxKinds() map[string]provider.KindName {
	all := map[string]provider.KindName{}
	for kind, group := range map[string]string{"Box": "box.example.com", "Chest": "box.example.com", "Widget": "sim.setpoint.dev", "Crate": "depot.example.com"} {
		all[kind] = provider.KindName{APIVersion: group + "/v1", Kind: kind}
	}
	for level := range levels {
		kind := fmt.Sprint("Level", level+1)
		all[kind] = provider.KindName{APIVersion: all["Box"].APIVersion, Kind: kind}
	}
	return all
}

func (b *boxes) sync(_ context.Context, box *provider.Parent[boxSpec, boxStatus]) (want provider.Desired[boxStatus], _ error) {
	count := b.syncs.Add(1)
	if b.broken.Load() {
		return want, errors.New("the box is broken")
	}
	for _, item := range box.Spec.Holds {
		child := provider.Child{KindName: boxKinds()[item.Kind], Name: item.Name, Spec: item.Spec, Needs: item.Needs}
		if box.Spec.Fidgets {
			child.Labels = map[string]string{"sync": fmt.Sprint(count)}
		}
		want.Children = append(want.Children, child)
	}
	if box.Spec.Reads != "" {
		for _, other := range box.Related(provider.Selection{KindName: boxKinds()["Widget"], Labels: box.Spec.Reads}) {
			want.Status.Read += other.Name + ";"
		}
	}
	want.Ready, want.Status.Size = len(box.Children) == len(want.Children), box.Spec.Size
	for _, child := range box.Children {
		want.Ready = want.Ready && child.Ready
	}
	return want, nil
}

func boxWorld(t *testing.T) (*world, *boxes, *depot) {
	t.Helper()
	w, d := depotWorld(t)
	w.startProvider("sim")
	b, kinds := &boxes{}, boxKinds()
	var controllers []provider.AnyController
	for name, kind := range kinds {
		if kind.APIVersion != kinds["Box"].APIVersion {
			continue
		}
		controllers = append(controllers, provider.Controller[boxSpec, boxStatus]{
			APIVersion: kinds[name].APIVersion, Name: name, Sync: b.sync, Related: []provider.KindName{kinds["Widget"]},
			Children: slices.Collect(maps.Values(kinds)),
			Columns:  []provider.Column{{Name: "Size", Path: "status.size"}},
		})
	}
	p, err := provider.NewControllers(controllers...)
	w.check(err)
	w.serve("boxes", p)
	return w, b, d
}

func box(name string, items ...string) string {
	return managed("box.example.com/v1", "Box", name, "holds: ["+strings.Join(items, ", ")+"]")
}

func item(kind, name, spec string) string {
	return fmt.Sprintf("{kind: %s, name: %s, spec: {%s}}", kind, name, spec)
}

func holding(name, data string) string {
	return item("Widget", name, "forProvider: {data: {"+data+"}}")
}

// in returns the world as a subtest sees it.
func (w *world) in(t *testing.T) *world {
	sub := *w
	sub.t = t
	return &sub
}

func (w *world) exists(name string) bool {
	return w.run("get", name, "--ignore-not-found", "-o", "name") != ""
}

func TestAParentKeepsItsChildrenAsItSays(t *testing.T) {
	t.Parallel()
	w, b, _ := boxWorld(t)

	t.Run("a plan shows the whole expansion, and a saved one applies", func(t *testing.T) {
		w := w.in(t)
		family := box("planned", item("Chest", "planned", "holds: ["+holding("planned-a", "n: 1")+"]"))
		w.equal("the plan", w.planned(family), "create planned\ncreate planned\ncreate planned-a data.n")
		w.equal("the writes", w.writes("planned-a"), "")
		saved := t.TempDir() + "/plan"
		w.mentions(w.feed(family, "plan", "-f", "-", "--out", saved), "planned-a (child of chest.box.example.com/planned)")
		w.run("apply", "--plan", saved, "--wait")
		w.equal("the writes", w.writes("planned-a"), `create {"n":1}`)
		w.mentions(w.run("tree", "box/planned"), "└─ owns chest.box.example.com/planned", "   └─ owns widget.sim.setpoint.dev/planned-a")
		w.mentions(w.run("get", "box"), "SIZE")

		w.equal("the plan", w.planned(family), "none planned")
		w.equal("the plan", w.planned(box("planned")), "update planned\ndelete planned-a\ndelete planned")
		w.apply(family, "--set", "boxes")
		w.equal("the plan", w.planned(box("other"), "--set", "boxes", "--prune"), "create other\ndelete planned-a\ndelete planned\ndelete planned")
	})

	t.Run("a child that gets a default when it is stored is not rewritten", func(t *testing.T) {
		w := w.in(t)
		w.apply(box("defaults", item("Chest", "defaults", "")), "--wait")
		w.equal("the child's size", w.field("chest/defaults", ".spec.size"), "1")
		revision := w.revision()
		w.run("reconcile", "box/defaults", "chest/defaults")
		w.equal("the revision", w.revision(), revision)
		w.equal("the child's generation", w.field("chest/defaults", ".metadata.generation"), "1")
	})

	t.Run("a field that leaves the parent leaves the child, and what others set stays", func(t *testing.T) {
		w := w.in(t)
		w.apply(box("fields", holding("fields", "a: 1, b: 2")), "--wait")
		w.run("patch", "widget/fields", "-p", `{"metadata": {"labels": {"mine": "yes"}}, "spec": {"forProvider": {"data": {"a": 9}}}}`)
		w.eventually("the field that the parent declares", "1", func() string { return w.field("widget/fields", ".spec.forProvider.data.a") })
		w.apply(box("fields", holding("fields", "a: 1")), "--wait")
		writes := strings.Split(w.writes("fields"), "\n")
		w.equal("the last write", writes[len(writes)-1], `update {"a":1}`)
		w.equal("the label", w.field("widget/fields", ".metadata.labels.mine"), "yes")

		w.mentions(w.refused(widget("fields", "forProvider: {}"), "apply", "-f", "-"), "child of box/fields")
		w.mentions(w.refused("", "move", "widget/fields", "other"), "child of box/fields")
		w.mentions(w.refused("", "move", "box/fields", "other"), "goes by its name")
		uid := w.uid("widget/fields")
		w.run("delete", "widget/fields")
		w.eventually("the deleted child", "made again", func() string {
			return pick(w.exists("widget/fields") && w.uid("widget/fields") != uid, "made again", "absent")
		})
	})

	t.Run("a child that is refused changes no other, and nothing is taken over unasked", func(t *testing.T) {
		w := w.in(t)
		w.apply(box("atomic", holding("atomic-a", "n: 1"))+widget("atomic-b", "forProvider: {}"), "--wait")
		w.apply(box("atomic", holding("atomic-a", "n: 2"), item("Widget", "atomic-c", "forProvider: {dta: {}}")))
		w.mentions(w.awaitSynced("box/atomic", "ReconcileError"), "widget/atomic-c", "dta", "did you mean data")
		wanted := box("atomic", holding("atomic-a", "n: 2"), holding("atomic-b", "n: 2"))
		w.equal("the plan", w.planned(wanted), "blocked atomic ReconcileError")
		w.apply(wanted)
		w.mentions(w.awaitSynced("box/atomic", "ReconcileError"), "widget/atomic-b", "not its child", "--adopt")
		w.equal("the writes", w.writes("atomic-a")+"; "+w.writes("atomic-b"), `create {"n":1}; create {}`)

		w.apply(wanted, "--adopt", "--wait")
		w.equal("the writes", w.writes("atomic-b"), "create {}\n"+`update {"n":2}`)
		w.apply(box("thief", holding("atomic-b", "n: 3")), "--adopt")
		w.mentions(w.awaitSynced("box/thief", "ReconcileError"), "belongs to box/atomic")
		w.run("delete", "box/thief")
	})

	t.Run("a change to a related resource wakes the parent", func(t *testing.T) {
		w := w.in(t)
		w.apply(widget("seen-a, labels: {seen: 'yes'}", "forProvider: {}")+managed("box.example.com/v1", "Box", "reader", "reads: seen=yes"), "--wait")
		w.equal("what it read", w.field("box/reader", ".status.read"), "seen-a;")
		w.apply(widget("seen-b, labels: {seen: 'yes'}", "forProvider: {}"))
		w.run("delete", "widget/seen-a")
		w.eventually("what it read", "seen-b;", func() string { return w.field("box/reader", ".status.read") })
	})

	t.Run("a pause covers all that lies below", func(t *testing.T) {
		w := w.in(t)
		family := func(n int) string {
			return box("paused", item("Chest", "paused", "holds: ["+holding("paused-a", fmt.Sprint("n: ", n))+", "+holding("paused-b", "")+"]"))
		}
		w.apply(family(1), "--wait")
		w.run("pause", "widget/paused-b", "box/paused")
		w.mentions(w.awaitSynced("widget/paused-a", "ReconcilePaused"), "box/paused", "setpoint resume box/paused")
		w.run("resume", "widget/paused-a")
		w.apply(family(2))
		w.run("patch", "widget/paused-a", "-p", `{"spec": {"forProvider": {"data": {"other": 1}}}}`)
		w.refused("", "reconcile", "widget/paused-a")
		w.equal("the writes", w.writes("paused-a"), `create {"n":1}`)

		w.run("resume", "box/paused")
		w.eventually("the last write", "true", func() string { return fmt.Sprint(strings.HasSuffix(w.writes("paused-a"), `{"n":2,"other":1}`)) })
		w.mentions(w.awaitSynced("widget/paused-b", "ReconcilePaused"), "setpoint resume widget/paused-b")
	})

	t.Run("a family is bounded", func(t *testing.T) {
		w := w.in(t)
		w.apply(box("outer", item("Chest", "middle", "holds: ["+item("Box", "inner", "")+"]")))
		w.eventually("the chest", "true", func() string { return fmt.Sprint(w.exists("chest/middle")) })
		w.mentions(w.awaitSynced("chest/middle", "ReconcileError"), "box/inner would lie below box/outer", "cannot contain itself")
		deep := ""
		for level := levels; level > 0; level-- {
			deep = item(fmt.Sprint("Level", level), "deep", "holds: ["+deep+"]")
		}
		w.apply(box("deep", deep))
		w.eventually("the eighth level", "true", func() string { return fmt.Sprint(w.exists("level7/deep")) })
		w.mentions(w.awaitSynced("level7/deep", "ReconcileError"), "limit of 8 levels")
		var many []string
		for i := range 1001 {
			many = append(many, item("Chest", fmt.Sprint("many-", i), ""))
		}
		w.apply(box("many", many...))
		w.mentions(w.awaitSynced("box/many", "ReconcileError"), "1001 children", "1,000")
		w.apply(box("loop", item("Widget", "loop", "dependsOn: [box/loop]")))
		w.mentions(w.awaitSynced("box/loop", "ReconcileError"), "cycle", "box/loop")
		w.apply(managed("box.example.com/v1", "Box", "fidget", "fidgets: true, holds: ["+item("Chest", "fidget", "")+"]"))
		w.mentions(w.awaitSynced("box/fidget", "NotConverging"), "chest/fidget")
		w.run("delete", "box/outer", "box/deep", "box/many", "box/loop", "box/fidget")
	})

	t.Run("a burst of changes folds into few passes", func(t *testing.T) {
		w := w.in(t)
		var items []string
		for i := range 200 {
			items = append(items, holding(fmt.Sprint("burst-", i), ""))
		}
		before := b.syncs.Load()
		w.apply(box("burst", items...), "--wait")
		// Each child has three revisions.
		if syncs := b.syncs.Load() - before; syncs > 200 {
			t.Errorf("600 changes took %d Syncs", syncs)
		}
	})
}

func TestAParentStaysUntilItsChildrenHaveGone(t *testing.T) {
	t.Parallel()
	w, b, d := boxWorld(t)

	t.Run("a child whose delete fails is named, and what it needs stays", func(t *testing.T) {
		w := w.in(t)
		stuck := "{kind: Widget, name: stuck, needs: [0], spec: {forProvider: {fail: {on: delete, message: it is nailed down}}}}"
		w.apply(box("nailed", holding("needed", ""), stuck, holding("free", "")), "--wait")
		w.run("delete", "box/nailed", "--wait=false")
		w.eventually("the parent's message", "named", func() string {
			message := w.field("box/nailed", `.status.conditions[?(@.type=="Ready")].message`)
			return pick(containsAll(message, "children to go: widget/stuck;", "it is nailed down"), "named", message)
		})
		w.equal("the writes", w.writes("free")+"; "+w.writes("needed"), "create {}\ndelete {}; create {}")
		w.run("patch", "widget/stuck", "-p", `{"spec": {"forProvider": {"fail": null}}}`)
		w.run("wait", "--for=delete", "box/nailed")
		w.equal("the writes", w.writes("needed"), "create {}\ndelete {}")
		w.equal("what is left", w.run("get", "widget", "-o", "name"), "")
	})

	t.Run("a delete needs no Sync", func(t *testing.T) {
		w := w.in(t)
		w.apply(box("broken", item("Chest", "broken", "holds: ["+holding("broken", "")+"]")), "--wait")
		b.broken.Store(true)
		defer b.broken.Store(false)
		w.mentions(w.refused("", "reconcile", "box/broken"), "the box is broken")
		w.equal("the writes", w.writes("broken"), "create {}")
		w.run("delete", "box/broken")
		w.equal("the writes", w.writes("broken"), "create {}\ndelete {}")
		w.equal("what is left", w.run("get", "box,chest,widget", "-o", "name"), "")
	})

	t.Run("a finalizer and a user hold the children, and a cancel keeps them", func(t *testing.T) {
		w := w.in(t)
		w.apply(box("held, finalizers: [example.com/mine]", holding("held", ""))+widget("user", "dependsOn: [widget/held]"), "--wait")
		w.mentions(w.refused("", "delete", "box/held"), "owns widget/held, which is in use by widget/user")
		w.run("delete", "widget/user")
		w.run("delete", "box/held", "--wait=false")
		w.mentions(w.awaitSynced("box/held", "WaitingForDependency"), "example.com/mine")
		w.run("freeze", "-n", "default")
		w.run("patch", "box/held", "-p", `{"metadata": {"finalizers": null}}`)
		w.awaitState("widget/held", "Ready", "False/Deleting")
		w.run("delete", "box/held", "--cancel")
		w.run("unfreeze", "-n", "default")
		w.run("wait", "--for=condition=Ready", "box/held", "widget/held")
		w.equal("the writes", w.writes("held"), "create {}")
	})

	t.Run("children that are orphaned stay, and can be taken back", func(t *testing.T) {
		w := w.in(t)
		family := box("gone", holding("orphan", ""))
		w.apply(family, "--wait")
		w.run("delete", "box/gone", "--cascade=orphan")
		w.equal("the owners", w.field("widget/orphan", ".metadata.ownerReferences"), "")
		w.apply(family, "--adopt", "--wait")
		w.equal("the owner", w.field("widget/orphan", ".metadata.ownerReferences[0].name"), "gone")
		w.equal("the writes", w.writes("orphan"), "create {}")
	})

	t.Run("any resource can be given an owner, and is collected with it", func(t *testing.T) {
		w := w.in(t)
		owned := func(name, spec string) string {
			return widget(name+", ownerReferences: [{apiVersion: sim.setpoint.dev/v1, kind: Widget, name: owner}]", spec)
		}
		family := widget("owner", "") + owned("owned", "dependsOn: [widget/owner]") + owned("let-go", "")
		w.apply(family, "--wait")
		if again := w.apply(family); strings.Contains(again, "configured") {
			t.Errorf("a second apply changes something:\n%s", again)
		}
		w.mentions(w.refused(owned("owner", ""), "apply", "-f", "-"), "its own owner")
		w.mentions(w.refused(widget("x, ownerReferences: [{apiVersion: box.example.com/v1, kind: Box, name: gone}]", ""), "apply", "-f", "-"), "its controller lists")
		w.run("pause", "widget/owner")
		w.awaitSynced("widget/owned", "ReconcilePaused")
		w.apply(widget("let-go", ""), "--wait")
		w.run("resume", "widget/owner")

		w.run("delete", "widget/owner")
		all, err := w.Writes()
		w.check(err)
		w.equal("the last deletes", all[len(all)-2].Name+" "+all[len(all)-1].Name, "owned owner")
		w.equal("the writes", w.writes("let-go"), "create {}")
	})

	crates := func() string {
		d.mu.Lock()
		defer d.mu.Unlock()
		return fmt.Sprint(len(d.things))
	}
	t.Run("data is neither dropped nor collected without consent", func(t *testing.T) {
		w := w.in(t)
		w.apply(box("data", item("Crate", "one", ""), item("Chest", "data", "holds: ["+item("Crate", "two", "")+"]")), "--wait")
		w.mentions(w.refused("", "delete", "box/data"), "owns crate/one, which is protected", "--delete-data")
		fewer := box("data", item("Crate", "one", ""))
		w.apply(fewer)
		w.mentions(w.awaitSynced("box/data", "AwaitingApproval"), "all the data in it", "setpoint approve crate/two")
		w.equal("the crates", crates(), "2")
		w.apply(fewer, "--delete-data", "--wait")
		w.equal("the crates", crates(), "1")

		// That consent is spent.
		w.apply(box("data"))
		w.mentions(w.awaitSynced("box/data", "AwaitingApproval"), "crate/one")
		w.run("delete", "box/data", "--delete-data")
		w.equal("the crates", crates(), "0")
	})
}

func TestAChangeOfMindKeepsAChildsData(t *testing.T) {
	t.Parallel()
	w, b, d := boxWorld(t)
	const doomed = "deletionPolicy: Delete"
	t.Cleanup(func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		for _, call := range d.calls {
			if call.verb == "delete" {
				t.Errorf("the crate %s was deleted", call.name)
			}
		}
	})

	t.Run("a spec that says to keep it has yet to reach it", func(t *testing.T) {
		w := w.in(t)
		w.apply(box("late", item("Crate", "late", doomed)), "--wait")
		b.broken.Store(true)
		w.apply(box("late", item("Crate", "late", "deletionPolicy: Orphan")))
		w.mentions(w.refused("", "delete", "box/late"), "has not reached crate/late")
		b.broken.Store(false)
		w.run("reconcile", "box/late")
		w.run("delete", "box/late")
	})

	t.Run("that spec comes while the delete is held up", func(t *testing.T) {
		w := w.in(t)
		w.apply(box("held", item("Crate", "held", doomed)), "--wait")
		w.run("pause", "box/held")
		w.run("delete", "box/held", "--wait=false")
		w.run("patch", "box/held", "-p", "spec: {holds: ["+item("Crate", "held", "deletionPolicy: Orphan")+"]}")
		w.run("resume", "box/held")
		w.mentions(w.awaitSynced("box/held", "WaitingForDependency"), "has not reached crate/held", "--cancel")
	})

	t.Run("a second delete says to leave it, or the parent wants it again", func(t *testing.T) {
		w := w.in(t)
		undone := box("undone", item("Chest", "undone", "holds: ["+item("Crate", "undone", doomed)+"]"))
		w.apply(box("abandoned", item("Crate", "abandoned", doomed))+box("orphaned", item("Crate", "orphaned", doomed))+undone, "--wait")
		w.run("freeze", "--all")
		w.run("delete", "box/abandoned", "box/orphaned", "--wait=false")
		w.run("delete", "box/abandoned", "--abandon")
		w.run("delete", "box/orphaned", "--cascade=orphan")
		w.apply(box("undone"), "--delete-data")
		w.awaitState("crate/undone", "Ready", "False/Deleting")
		w.apply(undone, "--wait")
		w.run("unfreeze", "--all")
		w.run("wait", "--for=condition=Ready", "crate/abandoned", "crate/orphaned", "crate/undone")
	})

	t.Run("it moves from a file's set into a parent", func(t *testing.T) {
		w := w.in(t)
		w.apply(crateOf("legacy", doomed+", forProvider: {size: 7}")+box("heir"), "--set", "team", "--wait")
		heir := box("heir", item("Crate", "legacy", doomed))
		w.apply(heir, "--adopt", "--wait")
		w.equal("the apply", w.apply(heir, "--set", "team", "--prune", "--wait"), "box.box.example.com/heir unchanged\n")
		w.equal("the field that only the file had declared", w.field("crate/legacy", ".status.atProvider.size"), "7")
	})

	t.Run("a request to adopt ends with its spec", func(t *testing.T) {
		w := w.in(t)
		slow := item("Widget", "slow", "forProvider: {readyAfter: 1h}")
		w.apply(box("greedy", slow), "--adopt")
		w.apply(crateOf("stranger", doomed), "--wait")
		w.apply(box("greedy", slow, item("Crate", "stranger", doomed)))
		w.mentions(w.awaitSynced("box/greedy", "ReconcileError"), "crate/stranger", "not its child")
	})
}
