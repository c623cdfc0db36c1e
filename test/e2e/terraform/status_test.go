package terraform_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/test/e2e"
)

func TestBridgeIgnoresAFieldOfEachElement(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	startYard(sp, "", nil)
	y := newYard(sp, "default")
	crate := func(slots string) string {
		return y.crate("a", "material: oak, slot: ["+slots+"]", `ignoreFields: ["slot[*].load"]`)
	}
	sp.Apply(crate("{slotName: a, load: 1}, {slotName: b, load: 1}"), "--wait")
	id := y.ids()
	sp.Equal("the slots at create", y.has(id, "Slots")(), `[{"SlotName":"a","Load":1},{"SlotName":"b","Load":1}]`)
	y.set(id, "Slots", `[{"SlotName":"b","Load":8},{"SlotName":"a","Load":7}]`)
	sp.Run("reconcile", "crate/a")
	sp.Equal("the writes", y.writes(), "1 created, 0 updated, 0 deleted")
	sp.Apply(crate("{slotName: c, load: 2}, {slotName: b, load: 1}, {slotName: a}"), "--wait")
	sp.Mentions(y.has(id, "Slots")(), `{"SlotName":"a","Load":7}`,
		`{"SlotName":"b","Load":8}`, `{"SlotName":"c","Load":2}`)
	sp.Apply(y.crate("a", "material: oak", `ignoreFields: ["slot[*].load"]`), "--wait")
	sp.Equal("the slots, once removed", y.has(id, "Slots")(), "null")
}

func TestBridgeTakesAnObjectForAListOfOneBlock(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	startYard(sp, "", nil)
	y := newYard(sp, "default")
	sp.Apply(y.crate("object", "name: object, material: oak, slot: {slotName: a, load: 1}", "ignoreFields: [slot.load]")+
		y.crate("list", "name: list, material: oak, slot: [{slotName: b, load: 2}]", "")+
		y.crate("user", "name: user, material: oak, note: {$from: crate/object, path: status.atProvider.slot.slotName}, "+
			"tags: {a: {$from: crate/object, path: 'spec.forProvider.slot[0].slotName'}}", ""), "--wait")
	sp.Equal("what the references bring in", y.has("user", "Note", "Tags")(), `"a" {"a":"a"}`)

	y.set("object", "Slots", `[{"SlotName":"a","Load":9}]`)
	sp.Run("patch", "crate/object", "-p", "{spec: {forProvider: {slot: {slotName: z}}}}")
	sp.Run("patch", "crate/list", "-p", "{spec: {forProvider: {slot: {load: 3}}}}")
	sp.Run("wait", "--for=condition=Ready", "crate/object", "crate/list")
	sp.Equal("the patched blocks", y.has("object", "Slots")()+y.has("list", "Slots")(),
		`[{"SlotName":"z","Load":9}][{"SlotName":"b","Load":3}]`)
}

func TestBridgeStoresAndSendsTheResourceIdentity(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	bridge := startYard(sp, "holdsData: false", []string{"--plugin-env", "YARD_SCHEMA"})
	y := newYard(sp, "default")
	y.put("ticket-old.json", "{}")
	both := func(text string) string {
		return y.notice("Ticket", "new", "name: new, text: "+text, "") +
			y.notice("Ticket", e2e.WithExternalName("old", "old"), "name: old, text: "+text, "")
	}
	sp.Apply(both("first"), "--wait")
	imports := len(y.journal("import"))
	sp.Must(bridge.Stop())
	_, err := sp.Restart(t.Context(), bridge, "YARD_SCHEMA=1")
	sp.Must(err)
	sp.Apply(both("second"), "--wait")
	sp.Equal("the tickets", y.has("ticket-new", "Text")()+y.has("ticket-old", "Text")(), `"second""second"`)
	sp.Equal("the imports that made up for a lost identity", fmt.Sprint(y.journal("import")[imports:]), "[]")
	sp.Run("delete", "ticket", "--all", "--delete-data")
	sp.Equal("the files", y.ids(), "")
}

func TestBridgeReplacesAProcessThatIsOldOrKeepsFailing(t *testing.T) {
	t.Parallel()
	t.Run("its login has expired", func(t *testing.T) {
		t.Parallel()
		sp := e2e.Start(t)
		startYard(sp, "", nil)
		y := newYard(sp, "default")
		sp.Apply(y.crate("a", "material: oak", ""), "--wait")
		expired := y.pid()
		y.put("session", "another")
		sp.Apply(y.crate("a", "material: oak, note: later", ""))
		sp.Eventually("the note", `"later"`, y.has(y.ids(), "Note"))
		awaitExit(sp, expired)
	})
	t.Run("it is old, and finishes its create", func(t *testing.T) {
		t.Parallel()
		sp := e2e.Start(t, "SETPOINT_POLL=200ms")
		startYard(sp, "", []string{"--plugin-max-age", "1s"})
		y := newYard(sp, "default")
		sp.Apply(y.crate("busy", "material: oak", ""), "--wait")
		y.put("hold", "")
		sp.Apply(y.crate("slow", "material: oak", ""))
		sp.Eventually("the writes", "2 created, 0 updated, 0 deleted", y.writes)
		old := y.pid()
		sp.Eventually("the process", "new", func() string { return e2e.Pick(y.pid() == old, "old", "new") })
		y.remove("hold")
		sp.Run("wait", "--for=condition=Ready", "crate/slow")
		awaitExit(sp, old)
		sp.Equal("the writes", y.writes(), "2 created, 0 updated, 0 deleted")
	})
}

func TestBridgeFollowsAnUpdateToANewIncarnation(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	startYard(sp, "types: {yard_crate: {name: name, incarnation: edition}}", nil)
	y := newYard(sp, "default")
	for _, note := range []string{"first", "second", "third"} {
		sp.Apply(y.crate("a", "material: oak, note: "+note, ""), "--wait")
	}
	sp.Equal("the crate", y.has("a", "Edition", "Note")(), `3 "third"`)
	y.set("a", "Edition", "9")
	sp.Mentions(sp.RunFailing("", "reconcile", "crate/a"), "AlreadyExists")
}

func TestBridgeRecoversLostCreatesThatItCanLookFor(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t, "SETPOINT_POLL=500ms")
	// A worker keeps polling for the result of a lost create until its deadline.
	bridge := startYard(sp,
		"types: {yard_poster: &short {timeout: 15s}, yard_sign: *short, yard_board: *short, yard_flyer: *short, "+
			"yard_crate: {timeout: 15s, refusesDuplicates: true}}", nil)
	y := newYard(sp, "default")
	y.put("hold", "")
	unsent := []string{"Poster", "Sign", "Board", "Flyer"} // Each is also the name of a notice whose write is held.
	var findable string
	for _, kind := range unsent {
		y.put("hold-"+kind, "")
	}
	for _, kind := range unsent[:3] {
		findable += y.notice(kind, "created", "name: created"+kind+", text: ours", "") +
			y.notice(kind, "unsent", "name: "+kind, "")
	}
	sp.Apply(findable + y.crate("nameless", "material: oak", ""))
	sp.Apply(y.notice("Flyer", "a", "name: Flyer", ""), "--adopt")
	sp.Eventually("the creates under way", "7 4",
		func() string { return fmt.Sprint(len(y.journal("begin")), len(y.journal("create"))) })
	plugin := y.pid()
	bridge.Kill()
	awaitExit(sp, plugin)
	y.remove("hold")
	for _, kind := range unsent {
		y.remove("hold-" + kind)
	}
	_, err := sp.Restart(t.Context(), bridge)
	sp.Must(err)

	sp.RunWithInput(findable, "wait", "--for=condition=Ready", "-f", "-", "--timeout=1m")
	sp.Equal("the writes", y.writes(), "7 created, 0 updated, 0 deleted")
	sp.Mentions(sp.AwaitSynced("crate/nameless", "CreateOutcomeUnknown"), "--external-name ID", "--create")
	advice := sp.AwaitSynced("flyer/a", "CreateOutcomeUnknown")
	sp.Mentions(advice, "cannot adopt", "--create")
	sp.Lacks("the advice for a kind without an import", advice, "--external-name")

	sp.Mentions(sp.Run("resolve", "--all", "--create", "--dry-run"), "+ create",
		"/nameless resolved (dry run)", "/a resolved (dry run)")
	sp.Equal("the writes after a dry run", y.writes(), "7 created, 0 updated, 0 deleted")
	sp.Mentions(sp.Run("resolve", "flyer", "--all", "--create"), "+ create", "/a resolved")
	sp.Run("wait", "--for=condition=Ready", "flyer/a")
	if !slices.Contains(strings.Fields(y.ids()), "flyer-Flyer") || y.writes() != "8 created, 0 updated, 0 deleted" {
		t.Errorf("the files are %q, after %s", y.ids(), y.writes())
	}
}
