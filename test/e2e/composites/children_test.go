package composites_test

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
	"github.com/setpoint/setpoint/test/e2e"
)

// A Box, a Chest and each Level have the children that their spec lists.
type boxSpec struct {
	Holds []boxItem `json:"holds"`
	Size  int       `json:"size" default:"1"`
	// Reads is a label selector of Widgets, whose names go into the status.
	Reads string `json:"reads"`
	// Fidgets makes each Sync change the children, so that they never converge.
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

// levels is the number of Level kinds. Below a Box, they make a composite that is one level too deep.
const levels = 8

func boxKinds() map[string]provider.KindName {
	all := map[string]provider.KindName{}
	for kind, group := range map[string]string{
		"Box": "box.example.com", "Chest": "box.example.com", "Widget": "sim.setpoint.dev", "Crate": "depot.example.com",
	} {
		all[kind] = provider.KindName{APIVersion: group + "/v1", Kind: kind}
	}
	for level := range levels {
		kind := fmt.Sprint("Level", level+1)
		all[kind] = provider.KindName{APIVersion: all["Box"].APIVersion, Kind: kind}
	}
	return all
}

func (b *boxes) sync(
	_ context.Context, box *provider.Parent[boxSpec, boxStatus],
) (want provider.Desired[boxStatus], _ error) {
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
	want.Ready = len(box.Children) == len(want.Children)
	want.Status.Size = box.Spec.Size
	for _, child := range box.Children {
		want.Ready = want.Ready && child.Ready
	}
	return want, nil
}

func startWithBoxes(t *testing.T) (*e2e.Setpoint, *boxes, *e2e.Depot) {
	t.Helper()
	sp, d := e2e.StartWithDepot(t)
	sp.AddProvider("sim")
	b := &boxes{}
	kinds := boxKinds()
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
	sp.Must(err)
	sp.ServeProvider("boxes", p)
	return sp, b, d
}

func box(name string, items ...string) string {
	return e2e.Manifest("box.example.com/v1", "Box", name, "holds: ["+strings.Join(items, ", ")+"]")
}

func item(kind, name, spec string) string {
	return fmt.Sprintf("{kind: %s, name: %s, spec: {%s}}", kind, name, spec)
}

func holding(name, data string) string {
	return item("Widget", name, "forProvider: {data: {"+data+"}}")
}

func TestChildrenFollowTheirParentsSpec(t *testing.T) {
	t.Parallel()
	sp, b, _ := startWithBoxes(t)

	t.Run("a plan shows the whole expansion, and a saved one applies", func(t *testing.T) {
		sp := sp.Subtest(t)
		composite := box("planned", item("Chest", "planned", "holds: ["+holding("planned-a", "n: 1")+"]"))
		sp.Equal("the plan", sp.PlanSteps(composite), "create planned\ncreate planned\ncreate planned-a data.n")
		sp.Equal("the writes", sp.SimWrites("planned-a"), "")
		saved := t.TempDir() + "/plan"
		sp.Mentions(sp.RunWithInput(composite, "plan", "-f", "-", "--out", saved),
			"planned-a (child of chest.box.example.com/planned)")
		sp.Run("apply", "--plan", saved, "--wait")
		sp.Equal("the writes", sp.SimWrites("planned-a"), `create {"n":1}`)
		sp.Mentions(sp.Run("tree", "box/planned"), "└─ owns chest.box.example.com/planned",
			"   └─ owns widget.sim.setpoint.dev/planned-a")
		sp.Mentions(sp.Run("get", "box"), "SIZE")

		sp.Equal("the plan", sp.PlanSteps(composite), "none planned")
		sp.Equal("the plan", sp.PlanSteps(box("planned")), "update planned\ndelete planned-a\ndelete planned")
		sp.Apply(composite, "--set", "boxes")
		sp.Equal("the plan", sp.PlanSteps(box("other"), "--set", "boxes", "--prune"),
			"create other\ndelete planned-a\ndelete planned\ndelete planned")
	})

	t.Run("a child that gets a default when it is stored is not rewritten", func(t *testing.T) {
		sp := sp.Subtest(t)
		sp.Apply(box("defaults", item("Chest", "defaults", "")), "--wait")
		sp.Equal("the child's size", sp.Field("chest/defaults", ".spec.size"), "1")
		revision := sp.Revision()
		sp.Run("reconcile", "box/defaults", "chest/defaults")
		sp.Equal("the revision", sp.Revision(), revision)
		sp.Equal("the child's generation", sp.Field("chest/defaults", ".metadata.generation"), "1")
	})

	t.Run("a field that leaves the parent leaves the child, and what others set stays", func(t *testing.T) {
		sp := sp.Subtest(t)
		sp.Apply(box("fields", holding("fields", "a: 1, b: 2")), "--wait")
		sp.Run("patch", "widget/fields", "-p",
			`{"metadata": {"labels": {"mine": "yes"}}, "spec": {"forProvider": {"data": {"a": 9}}}}`)
		sp.Eventually("the field that the parent declares", "1",
			func() string { return sp.Field("widget/fields", ".spec.forProvider.data.a") })
		sp.Apply(box("fields", holding("fields", "a: 1")), "--wait")
		writes := strings.Split(sp.SimWrites("fields"), "\n")
		sp.Equal("the last write", writes[len(writes)-1], `update {"a":1}`)
		sp.Equal("the label", sp.Field("widget/fields", ".metadata.labels.mine"), "yes")

		sp.Mentions(sp.RunFailing(e2e.Widget("fields", "forProvider: {}"), "apply", "-f", "-"), "child of box/fields")
		sp.Mentions(sp.RunFailing("", "move", "widget/fields", "other"), "child of box/fields")
		sp.Mentions(sp.RunFailing("", "move", "box/fields", "other"), "identifies it by name")
		uid := sp.UID("widget/fields")
		sp.Run("delete", "widget/fields")
		sp.Eventually("the deleted child", "made again", func() string {
			return e2e.Pick(sp.Exists("widget/fields") && sp.UID("widget/fields") != uid, "made again", "absent")
		})
	})

	t.Run("a child that is refused changes no other, and nothing is taken over unasked", func(t *testing.T) {
		sp := sp.Subtest(t)
		sp.Apply(box("atomic", holding("atomic-a", "n: 1"))+e2e.Widget("atomic-b", "forProvider: {}"), "--wait")
		sp.Apply(box("atomic", holding("atomic-a", "n: 2"), item("Widget", "atomic-c", "forProvider: {dta: {}}")))
		sp.Mentions(sp.AwaitSynced("box/atomic", "ReconcileError"), "widget/atomic-c", "dta", "did you mean data")
		wanted := box("atomic", holding("atomic-a", "n: 2"), holding("atomic-b", "n: 2"))
		sp.Equal("the plan", sp.PlanSteps(wanted), "blocked atomic ReconcileError")
		sp.Apply(wanted)
		sp.Mentions(sp.AwaitSynced("box/atomic", "ReconcileError"), "widget/atomic-b", "not its child", "--adopt")
		sp.Equal("the writes", sp.SimWrites("atomic-a")+"; "+sp.SimWrites("atomic-b"), `create {"n":1}; create {}`)

		sp.Apply(wanted, "--adopt", "--wait")
		sp.Equal("the writes", sp.SimWrites("atomic-b"), "create {}\n"+`update {"n":2}`)
		sp.Apply(box("thief", holding("atomic-b", "n: 3")), "--adopt")
		sp.Mentions(sp.AwaitSynced("box/thief", "ReconcileError"), "belongs to box/atomic")
		sp.Run("delete", "box/thief")
	})

	t.Run("a change to a related resource wakes the parent", func(t *testing.T) {
		sp := sp.Subtest(t)
		sp.Apply(e2e.Widget("seen-a, labels: {seen: 'yes'}", "forProvider: {}")+
			e2e.Manifest("box.example.com/v1", "Box", "reader", "reads: seen=yes"), "--wait")
		sp.Equal("what it read", sp.Field("box/reader", ".status.read"), "seen-a;")
		sp.Apply(e2e.Widget("seen-b, labels: {seen: 'yes'}", "forProvider: {}"))
		sp.Run("delete", "widget/seen-a")
		sp.Eventually("what it read", "seen-b;", func() string { return sp.Field("box/reader", ".status.read") })
	})

	t.Run("a pause covers all descendants", func(t *testing.T) {
		sp := sp.Subtest(t)
		composite := func(n int) string {
			return box("paused",
				item("Chest", "paused", "holds: ["+holding("paused-a", fmt.Sprint("n: ", n))+", "+holding("paused-b", "")+"]"))
		}
		sp.Apply(composite(1), "--wait")
		sp.Run("pause", "widget/paused-b", "box/paused")
		sp.Mentions(sp.AwaitSynced("widget/paused-a", "ReconcilePaused"), "box/paused", "setpoint resume box/paused")
		sp.Run("resume", "widget/paused-a")
		sp.Apply(composite(2))
		sp.Run("patch", "widget/paused-a", "-p", `{"spec": {"forProvider": {"data": {"other": 1}}}}`)
		sp.RunFailing("", "reconcile", "widget/paused-a")
		sp.Equal("the writes", sp.SimWrites("paused-a"), `create {"n":1}`)

		sp.Run("resume", "box/paused")
		sp.Eventually("the last write", "true",
			func() string { return fmt.Sprint(strings.HasSuffix(sp.SimWrites("paused-a"), `{"n":2,"other":1}`)) })
		sp.Mentions(sp.AwaitSynced("widget/paused-b", "ReconcilePaused"), "setpoint resume widget/paused-b")
	})

	t.Run("a composite's depth and size are limited", func(t *testing.T) {
		sp := sp.Subtest(t)
		sp.Apply(box("outer", item("Chest", "middle", "holds: ["+item("Box", "inner", "")+"]")))
		sp.Eventually("the chest", "true", func() string { return fmt.Sprint(sp.Exists("chest/middle")) })
		sp.Mentions(sp.AwaitSynced("chest/middle", "ReconcileError"),
			"box/inner would lie below box/outer", "cannot contain itself")
		deep := ""
		for level := levels; level > 0; level-- {
			deep = item(fmt.Sprint("Level", level), "deep", "holds: ["+deep+"]")
		}
		sp.Apply(box("deep", deep))
		sp.Eventually("the eighth level", "true", func() string { return fmt.Sprint(sp.Exists("level7/deep")) })
		sp.Mentions(sp.AwaitSynced("level7/deep", "ReconcileError"), "limit of 8 levels")
		var many []string
		for i := range 1001 {
			many = append(many, item("Chest", fmt.Sprint("many-", i), ""))
		}
		sp.Apply(box("many", many...))
		sp.Mentions(sp.AwaitSynced("box/many", "ReconcileError"), "1001 children", "1,000")
		sp.Apply(box("loop", item("Widget", "loop", "dependsOn: [box/loop]")))
		sp.Mentions(sp.AwaitSynced("box/loop", "ReconcileError"), "cycle", "box/loop")
		sp.Apply(e2e.Manifest("box.example.com/v1", "Box", "fidget",
			"fidgets: true, holds: ["+item("Chest", "fidget", "")+"]"))
		sp.Mentions(sp.AwaitSynced("box/fidget", "NotConverging"), "chest/fidget")
		sp.Run("delete", "box/outer", "box/deep", "box/many", "box/loop", "box/fidget")
	})

	t.Run("a burst of changes takes only a few passes", func(t *testing.T) {
		sp := sp.Subtest(t)
		var items []string
		for i := range 200 {
			items = append(items, holding(fmt.Sprint("burst-", i), ""))
		}
		before := b.syncs.Load()
		sp.Apply(box("burst", items...), "--wait")
		// Each child has three revisions.
		if syncs := b.syncs.Load() - before; syncs > 200 {
			t.Errorf("600 changes took %d Syncs", syncs)
		}
	})
}

func TestAParentStaysUntilItsChildrenHaveGone(t *testing.T) {
	t.Parallel()
	sp, b, d := startWithBoxes(t)

	t.Run("a child whose delete fails is named, and what it needs stays", func(t *testing.T) {
		sp := sp.Subtest(t)
		stuck := "{kind: Widget, name: stuck, needs: [0], spec: {forProvider: {fail: {on: delete, " +
			"message: it is nailed down}}}}"
		sp.Apply(box("nailed", holding("needed", ""), stuck, holding("free", "")), "--wait")
		sp.Run("delete", "box/nailed", "--wait=false")
		sp.EventuallyMentions("the parent's message", func() string {
			return sp.Field("box/nailed", `.status.conditions[?(@.type=="Ready")].message`)
		}, "children to go: widget/stuck;", "it is nailed down")
		sp.Equal("the writes", sp.SimWrites("free")+"; "+sp.SimWrites("needed"), "create {}\ndelete {}; create {}")
		sp.Run("patch", "widget/stuck", "-p", `{"spec": {"forProvider": {"fail": null}}}`)
		sp.Run("wait", "--for=delete", "box/nailed")
		sp.Equal("the writes", sp.SimWrites("needed"), "create {}\ndelete {}")
		sp.Equal("what is left", sp.Run("get", "widget", "-o", "name"), "")
	})

	t.Run("a delete needs no Sync", func(t *testing.T) {
		sp := sp.Subtest(t)
		sp.Apply(box("broken", item("Chest", "broken", "holds: ["+holding("broken", "")+"]")), "--wait")
		b.broken.Store(true)
		defer b.broken.Store(false)
		sp.Mentions(sp.RunFailing("", "reconcile", "box/broken"), "the box is broken")
		sp.Equal("the writes", sp.SimWrites("broken"), "create {}")
		sp.Run("delete", "box/broken")
		sp.Equal("the writes", sp.SimWrites("broken"), "create {}\ndelete {}")
		sp.Equal("what is left", sp.Run("get", "box,chest,widget", "-o", "name"), "")
	})

	t.Run("a finalizer and a user hold the children, and a cancel keeps them", func(t *testing.T) {
		sp := sp.Subtest(t)
		sp.Apply(box("held, finalizers: [example.com/mine]", holding("held", ""))+
			e2e.Widget("user", "dependsOn: [widget/held]"), "--wait")
		sp.Mentions(sp.RunFailing("", "delete", "box/held"), "owns widget/held, which is in use by widget/user")
		sp.Run("delete", "widget/user")
		sp.Run("delete", "box/held", "--wait=false")
		sp.Mentions(sp.AwaitSynced("box/held", "WaitingForDependency"), "example.com/mine")
		sp.Run("freeze", "-n", "default")
		sp.Run("patch", "box/held", "-p", `{"metadata": {"finalizers": null}}`)
		sp.AwaitCondition("widget/held", "Ready", "False/Deleting")
		sp.Run("delete", "box/held", "--cancel")
		sp.Run("unfreeze", "-n", "default")
		sp.Run("wait", "--for=condition=Ready", "box/held", "widget/held")
		sp.Equal("the writes", sp.SimWrites("held"), "create {}")
	})

	t.Run("children that are orphaned stay, and can be taken back", func(t *testing.T) {
		sp := sp.Subtest(t)
		composite := box("gone", holding("orphan", ""))
		sp.Apply(composite, "--wait")
		sp.Run("delete", "box/gone", "--cascade=orphan")
		sp.Equal("the owners", sp.Field("widget/orphan", ".metadata.ownerReferences"), "")
		sp.Apply(composite, "--adopt", "--wait")
		sp.Equal("the owner", sp.Field("widget/orphan", ".metadata.ownerReferences[0].name"), "gone")
		sp.Equal("the writes", sp.SimWrites("orphan"), "create {}")
	})

	t.Run("any resource can be given an owner, and is collected with it", func(t *testing.T) {
		sp := sp.Subtest(t)
		owned := func(name, spec string) string {
			return e2e.Widget(name+", ownerReferences: [{apiVersion: sim.setpoint.dev/v1, kind: Widget, name: owner}]", spec)
		}
		composite := e2e.Widget("owner", "") + owned("owned", "dependsOn: [widget/owner]") + owned("let-go", "")
		sp.Apply(composite, "--wait")
		if again := sp.Apply(composite); strings.Contains(again, "configured") {
			t.Errorf("a second apply changes something:\n%s", again)
		}
		sp.Mentions(sp.RunFailing(owned("owner", ""), "apply", "-f", "-"), "its own owner")
		sp.Mentions(sp.RunFailing(e2e.Widget("x, ownerReferences: [{apiVersion: box.example.com/v1, kind: Box, name: gone}]",
			""), "apply", "-f", "-"), "its controller lists")
		sp.Run("pause", "widget/owner")
		sp.AwaitSynced("widget/owned", "ReconcilePaused")
		sp.Apply(e2e.Widget("let-go", ""), "--wait")
		sp.Run("resume", "widget/owner")

		sp.Run("delete", "widget/owner")
		all, err := sp.Writes()
		sp.Must(err)
		sp.Equal("the last deletes", all[len(all)-2].Name+" "+all[len(all)-1].Name, "owned owner")
		sp.Equal("the writes", sp.SimWrites("let-go"), "create {}")
	})

	crates := func() string { return fmt.Sprint(len(strings.Fields(d.Addresses()))) }
	t.Run("data is neither dropped nor collected without consent", func(t *testing.T) {
		sp := sp.Subtest(t)
		sp.Apply(box("data", item("Crate", "one", ""), item("Chest", "data", "holds: ["+item("Crate", "two", "")+"]")),
			"--wait")
		sp.Mentions(sp.RunFailing("", "delete", "box/data"), "owns crate/one, which is protected", "--delete-data")
		fewer := box("data", item("Crate", "one", ""))
		sp.Apply(fewer)
		sp.Mentions(sp.AwaitSynced("box/data", "AwaitingApproval"), "all the data in it", "setpoint approve crate/two")
		sp.Equal("the crates", crates(), "2")
		sp.Apply(fewer, "--delete-data", "--wait")
		sp.Equal("the crates", crates(), "1")

		// That consent has been used up.
		sp.Apply(box("data"))
		sp.Mentions(sp.AwaitSynced("box/data", "AwaitingApproval"), "crate/one")
		sp.Run("delete", "box/data", "--delete-data")
		sp.Equal("the crates", crates(), "0")
	})
}

func TestAWithdrawnDeleteKeepsAChildsData(t *testing.T) {
	t.Parallel()
	sp, b, d := startWithBoxes(t)
	const doomed = "deletionPolicy: Delete"
	t.Cleanup(func() {
		for _, call := range d.CallsWhere(func(c e2e.DepotCall) bool { return c.Verb == "delete" }) {
			t.Errorf("the crate %s was deleted", call.Name)
		}
	})

	t.Run("a spec that says to keep the child has not reached it yet", func(t *testing.T) {
		sp := sp.Subtest(t)
		sp.Apply(box("late", item("Crate", "late", doomed)), "--wait")
		b.broken.Store(true)
		sp.Apply(box("late", item("Crate", "late", "deletionPolicy: Orphan")))
		sp.Mentions(sp.RunFailing("", "delete", "box/late"), "has not reached crate/late")
		b.broken.Store(false)
		sp.Run("reconcile", "box/late")
		sp.Run("delete", "box/late")
	})

	t.Run("such a spec arrives while the delete is paused", func(t *testing.T) {
		sp := sp.Subtest(t)
		sp.Apply(box("held", item("Crate", "held", doomed)), "--wait")
		sp.Run("pause", "box/held")
		sp.Run("delete", "box/held", "--wait=false")
		sp.Run("patch", "box/held", "-p", "spec: {holds: ["+item("Crate", "held", "deletionPolicy: Orphan")+"]}")
		sp.Run("resume", "box/held")
		sp.Mentions(sp.AwaitSynced("box/held", "WaitingForDependency"), "has not reached crate/held", "--cancel")
	})

	t.Run("a second delete says to leave it, or the parent wants it again", func(t *testing.T) {
		sp := sp.Subtest(t)
		undone := box("undone", item("Chest", "undone", "holds: ["+item("Crate", "undone", doomed)+"]"))
		sp.Apply(box("abandoned", item("Crate", "abandoned", doomed))+
			box("orphaned", item("Crate", "orphaned", doomed))+undone, "--wait")
		sp.Run("freeze", "--all")
		sp.Run("delete", "box/abandoned", "box/orphaned", "--wait=false")
		sp.Run("delete", "box/abandoned", "--abandon")
		sp.Run("delete", "box/orphaned", "--cascade=orphan")
		sp.Apply(box("undone"), "--delete-data")
		sp.AwaitCondition("crate/undone", "Ready", "False/Deleting")
		sp.Apply(undone, "--wait")
		sp.Run("unfreeze", "--all")
		sp.Run("wait", "--for=condition=Ready", "crate/abandoned", "crate/orphaned", "crate/undone")
	})

	t.Run("it moves from a file's set into a parent", func(t *testing.T) {
		sp := sp.Subtest(t)
		sp.Apply(e2e.CrateManifest("legacy", doomed+", forProvider: {size: 7}")+box("heir"), "--set", "team", "--wait")
		heir := box("heir", item("Crate", "legacy", doomed))
		sp.Apply(heir, "--adopt", "--wait")
		sp.Equal("the apply", sp.Apply(heir, "--set", "team", "--prune", "--wait"), "box.box.example.com/heir unchanged\n")
		sp.Equal("the field that only the file had declared", sp.Field("crate/legacy", ".status.atProvider.size"), "7")
	})

	t.Run("a request to adopt ends with its spec", func(t *testing.T) {
		sp := sp.Subtest(t)
		slow := item("Widget", "slow", "forProvider: {readyAfter: 1h}")
		sp.Apply(box("greedy", slow), "--adopt")
		sp.Apply(e2e.CrateManifest("stranger", doomed), "--wait")
		sp.Apply(box("greedy", slow, item("Crate", "stranger", doomed)))
		sp.Mentions(sp.AwaitSynced("box/greedy", "ReconcileError"), "crate/stranger", "not its child")
	})
}
