package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestBridgeIgnoresAFieldOfEachElement(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.startYard("", nil)
	y := w.newYard("default")
	crate := func(slots string) string {
		return y.crate("a", "material: oak, slot: ["+slots+"]", `ignoreFields: ["slot[*].load"]`)
	}
	w.apply(crate("{slotName: a, load: 1}, {slotName: b, load: 1}"), "--wait")
	id := y.ids()
	w.equal("the slots at create", y.has(id, "Slots")(), `[{"SlotName":"a","Load":1},{"SlotName":"b","Load":1}]`)
	y.set(id, "Slots", `[{"SlotName":"b","Load":8},{"SlotName":"a","Load":7}]`)
	w.run("reconcile", "crate/a")
	w.equal("the writes", y.writes(), "1 created, 0 updated, 0 deleted")
	w.apply(crate("{slotName: c, load: 2}, {slotName: b, load: 1}, {slotName: a}"), "--wait")
	w.mentions(y.has(id, "Slots")(), `{"SlotName":"a","Load":7}`, `{"SlotName":"b","Load":8}`, `{"SlotName":"c","Load":2}`)
	w.apply(y.crate("a", "material: oak", `ignoreFields: ["slot[*].load"]`), "--wait")
	w.equal("the slots, once removed", y.has(id, "Slots")(), "null")
}

func TestBridgeTakesAnObjectForAListOfOneBlock(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.startYard("", nil)
	y := w.newYard("default")
	w.apply(y.crate("object", "name: object, material: oak, slot: {slotName: a, load: 1}", "ignoreFields: [slot.load]")+
		y.crate("list", "name: list, material: oak, slot: [{slotName: b, load: 2}]", "")+
		y.crate("user", "name: user, material: oak, note: {$from: crate/object, path: status.atProvider.slot.slotName}, "+
			"tags: {a: {$from: crate/object, path: 'spec.forProvider.slot[0].slotName'}}", ""), "--wait")
	w.equal("what the references bring in", y.has("user", "Note", "Tags")(), `"a" {"a":"a"}`)

	y.set("object", "Slots", `[{"SlotName":"a","Load":9}]`)
	w.run("patch", "crate/object", "-p", "{spec: {forProvider: {slot: {slotName: z}}}}")
	w.run("patch", "crate/list", "-p", "{spec: {forProvider: {slot: {load: 3}}}}")
	w.run("wait", "--for=condition=Ready", "crate/object", "crate/list")
	w.equal("the patched blocks", y.has("object", "Slots")()+y.has("list", "Slots")(), `[{"SlotName":"z","Load":9}][{"SlotName":"b","Load":3}]`)
}

func TestBridgeStoresAndSendsTheResourceIdentity(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	bridge := w.startYard("holdsData: false", []string{"--plugin-env", "YARD_SCHEMA"})
	y := w.newYard("default")
	y.put("ticket-old.json", "{}")
	both := func(text string) string {
		return y.notice("Ticket", "new", "name: new, text: "+text, "") + y.notice("Ticket", named("old", "old"), "name: old, text: "+text, "")
	}
	w.apply(both("first"), "--wait")
	imports := len(y.journal("import"))
	w.check(bridge.Stop())
	_, err := w.Restart(t.Context(), bridge, "YARD_SCHEMA=1")
	w.check(err)
	w.apply(both("second"), "--wait")
	w.equal("the tickets", y.has("ticket-new", "Text")()+y.has("ticket-old", "Text")(), `"second""second"`)
	w.equal("the imports that made up for a lost identity", fmt.Sprint(y.journal("import")[imports:]), "[]")
	w.run("delete", "ticket", "--all", "--delete-data")
	w.equal("the files", y.ids(), "")
}

func TestBridgeReplacesAProcessThatIsOldOrKeepsFailing(t *testing.T) {
	t.Parallel()
	t.Run("its login has expired", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t)
		w.startYard("", nil)
		y := w.newYard("default")
		w.apply(y.crate("a", "material: oak", ""), "--wait")
		expired := y.pid()
		y.put("session", "another")
		w.apply(y.crate("a", "material: oak, note: later", ""))
		w.eventually("the note", `"later"`, y.has(y.ids(), "Note"))
		w.awaitExit(expired)
	})
	t.Run("it is old, and finishes its create", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t, "SETPOINT_POLL=200ms")
		w.startYard("", []string{"--plugin-max-age", "1s"})
		y := w.newYard("default")
		w.apply(y.crate("busy", "material: oak", ""), "--wait")
		y.put("hold", "")
		w.apply(y.crate("slow", "material: oak", ""))
		w.eventually("the writes", "2 created, 0 updated, 0 deleted", y.writes)
		old := y.pid()
		w.eventually("the process", "new", func() string { return pick(y.pid() == old, "old", "new") })
		y.remove("hold")
		w.run("wait", "--for=condition=Ready", "crate/slow")
		w.awaitExit(old)
		w.equal("the writes", y.writes(), "2 created, 0 updated, 0 deleted")
	})
}

func TestBridgeFollowsAnUpdateToANewIncarnation(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.startYard("types: {yard_crate: {name: name, incarnation: edition}}", nil)
	y := w.newYard("default")
	for _, note := range []string{"first", "second", "third"} {
		w.apply(y.crate("a", "material: oak, note: "+note, ""), "--wait")
	}
	w.equal("the crate", y.has("a", "Edition", "Note")(), `3 "third"`)
	y.set("a", "Edition", "9")
	w.mentions(w.refused("", "reconcile", "crate/a"), "AlreadyExists")
}

func TestBridgeRecoversLostCreatesThatItCanLookFor(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "SETPOINT_POLL=500ms")
	// A worker asks after a lost create until its deadline.
	bridge := w.startYard("types: {yard_poster: &short {timeout: 15s}, yard_sign: *short, yard_board: *short, yard_flyer: *short, "+
		"yard_crate: {timeout: 15s, refusesDuplicates: true}}", nil)
	y := w.newYard("default")
	y.put("hold", "")
	unsent := []string{"Poster", "Sign", "Board", "Flyer"} // Each is also the name of a notice whose write is held.
	var findable string
	for _, kind := range unsent {
		y.put("hold-"+kind, "")
	}
	for _, kind := range unsent[:3] {
		findable += y.notice(kind, "landed", "name: landed"+kind+", text: ours", "") + y.notice(kind, "unsent", "name: "+kind, "")
	}
	w.apply(findable + y.crate("nameless", "material: oak", ""))
	w.apply(y.notice("Flyer", "a", "name: Flyer", ""), "--adopt")
	w.eventually("the creates under way", "7 4", func() string { return fmt.Sprint(len(y.journal("begin")), len(y.journal("create"))) })
	plugin := y.pid()
	bridge.Kill()
	w.awaitExit(plugin)
	y.remove("hold")
	for _, kind := range unsent {
		y.remove("hold-" + kind)
	}
	_, err := w.Restart(t.Context(), bridge)
	w.check(err)

	w.feed(findable, "wait", "--for=condition=Ready", "-f", "-", "--timeout=1m")
	w.equal("the writes", y.writes(), "7 created, 0 updated, 0 deleted")
	w.mentions(w.awaitSynced("crate/nameless", "CreateOutcomeUnknown"), "--external-name ID", "--create")
	advice := w.awaitSynced("flyer/a", "CreateOutcomeUnknown")
	w.mentions(advice, "cannot adopt", "--create")
	w.lacks("the advice for a kind without an import", advice, "--external-name")

	w.mentions(w.run("resolve", "--all", "--create", "--dry-run"), "+ create", "/nameless resolved (dry run)", "/a resolved (dry run)")
	w.equal("the writes after a dry run", y.writes(), "7 created, 0 updated, 0 deleted")
	w.mentions(w.run("resolve", "flyer", "--all", "--create"), "+ create", "/a resolved")
	w.run("wait", "--for=condition=Ready", "flyer/a")
	if !slices.Contains(strings.Fields(y.ids()), "flyer-Flyer") || y.writes() != "8 created, 0 updated, 0 deleted" {
		t.Errorf("the files are %q, after %s", y.ids(), y.writes())
	}
}
