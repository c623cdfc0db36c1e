package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

const secretRef = "{$from: secret/%s, key: password}"

func TestBridgeLifeCycle(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "SETPOINT_POLL=200ms")
	w.startYard("", nil)
	y := w.newYard("default")
	w.mentions(w.run("explain", "crate"), "A box that holds things.", "material <string> -required-", "What it is made of.", "maxWeight <number>")
	w.mentions(w.run("kinds"), "ToolShed", yardVersion)
	w.mentions(w.refused(y.crate("a", "max_weight: 1, password: plain, edition: 2", ""), "apply", "-f", "-"),
		"material: is required", "did you mean maxWeight?", "password: is sensitive", "edition: unknown field")

	const connected = "writeConnectionSecretToRef: {name: crate}"
	secrets := "password: " + fmt.Sprintf(secretRef, "word") + ", passphrase: " + fmt.Sprintf(secretRef, "phrase")
	rest := secrets + ", lid: {hingeSide: left}, slot: [{slotName: b}, {slotName: a}], "
	spec := rest + "material: oak, maxWeight: 9007199254740993, note: fragile, tags: {cost_centre: a, b.c: d}"
	w.apply(secret("word", "first-password")+secret("phrase", "first-passphrase")+y.crate("a", spec, connected), "--wait")
	id := y.ids()
	w.equal("the external name", w.idOf("crate/a"), id)
	w.equal("the crate", y.has(id, "MaxWeight", "Tags", "Lid", "Password", "Passphrase")(),
		`9007199254740993 {"b.c":"d","cost_centre":"a"} {"HingeSide":"left","Colour":null} "first-password" "first-passphrase"`)
	key := w.get("secret/crate").GetStringData()["masterKey"]
	w.equal("the connection secret", strconv.Quote(key), y.has(id, "MasterKey")())
	w.mentions(w.get("crate/a").GetStatus(), `"maxWeight":9007199254740993`, `"cost_centre":"a"`)

	revision := w.revision()
	w.awaitPolls(10)
	w.equal("the revision after ten polls", w.revision(), revision)
	w.equal("the writes", y.writes(), "1 created, 0 updated, 0 deleted")

	y.set(id, "Tags", `{"cost_centre":"z","extra":"x"}`)
	w.eventually("the tags", `{"b.c":"d","cost_centre":"a"}`, y.has(id, "Tags"))
	w.awaitEvent("crate/a", "corrected drift", `tags.cost_centre: observed "z", desired "a"`)

	// A failed update that claims the new password must not be taken at its word.
	y.put("fail", "once")
	w.apply(secret("word", "second-password"))
	w.eventually("the password", `"second-password"`, y.has(id, "Password"))
	w.awaitEvent("crate/a", "CannotUpdate", "the crate is stuck")
	w.apply(secret("phrase", "second-passphrase"))
	w.eventually("the write-only passphrase", `"second-passphrase"`, y.has(id, "Passphrase"))

	w.run("wait", "--for=condition=Ready", "crate/a")
	smaller := y.crate("a", rest+"material: oak, tags: {cost_centre: a}", connected)
	w.equal("the plan", w.planned(smaller), `update a edition maxWeight note tags["b.c"]`)
	w.apply(smaller, "--wait")
	w.equal("the removed fields", y.has(id, "MaxWeight", "Note", "Tags")(), `10 null {"cost_centre":"a"}`)

	// What is not declared, or is ignored, is another's.
	ignoring := connected + `, ignoreFields: [tags.theirs]`
	w.apply(y.crate("a", rest+"material: oak, tags: {cost_centre: a}", ignoring), "--wait")
	y.set(id, "Note", `"theirs"`)
	y.set(id, "MaxWeight", "77")
	y.set(id, "Tags", `{"cost_centre":"a","theirs":"x"}`)
	w.apply(y.crate("a", rest+"material: oak, tags: {cost_centre: b}", ignoring), "--wait")
	w.equal("the fields of others", y.has(id, "MaxWeight", "Note", "Tags")(), `77 "theirs" {"cost_centre":"b","theirs":"x"}`)

	w.apply(y.crate("a", rest+"material: pine", connected))
	w.mentions(w.awaitSynced("crate/a", "ReconcileError"), `material: observed "oak", desired "pine"`, "replacePolicy")
	w.apply(y.crate("a", rest+"material: pine", connected+", replacePolicy: Replace"))
	w.mentions(w.awaitSynced("crate/a", "AwaitingApproval"), "setpoint approve")
	w.apply(y.crate("a", rest+"material: air", connected+", replacePolicy: Replace"), "--delete-data")
	w.mentions(w.awaitSynced("crate/a", "ReconcileError"), "material: Unfit material: nothing can be made of air")
	w.equal("the things before a replacement that can be made", y.ids(), id)
	w.apply(y.crate("a", rest+"material: pine", connected+", replacePolicy: Replace"), "--delete-data", "--wait")
	if y.ids() == id || y.has(y.ids(), "Material")() != `"pine"` || w.idOf("crate/a") != y.ids() {
		t.Errorf("the things are %q, after the replacement of %q", y.ids(), id)
	}
	w.neverShows("first-password", "second-password", "first-passphrase", "second-passphrase", key)

	// A spec that the plugin refuses holds up no delete.
	w.apply(y.crate("a", "material: air", ""))
	w.awaitSynced("crate/a", "ReconcileError")
	w.mentions(w.refused("", "delete", "crate/a"), "--delete-data")
	w.run("delete", "crate/a", "--delete-data")
	w.equal("the things", y.ids(), "")
}

func TestBridgeAdoptsAndMaps(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "SETPOINT_POLL=200ms")
	w.startYard(`lift: {zone: {}}
types:
  yard_tool_shed: {apiVersion: garden.example.com/v1beta1, kind: Shed, name: name, holdsData: false, volatile: [edition], connection: {where: id}}
`, nil)
	y := w.newYard("default")
	const theirs = `{"Material":"oak","MaxWeight":50,"Note":"old","Tags":{"team":"x"},"Lid":{"HingeSide":"left","Colour":"red"},"MasterKey":"their-master-key"}`
	y.put("old.json", theirs)

	w.apply(y.crate(named("watcher", "old"), "note: new", "managementPolicies: [Observe]"), "--wait")
	w.mentions(w.get("crate/watcher").GetStatus(), `"material":"oak"`, `"path":"note"`, "Drifted")
	adopter := y.crate(named("a", "old"), "material: oak, tags: {env: prod}, lid: {colour: blue}", "")
	w.equal("the plan", w.planned(adopter), "update!+adopt a edition lid.colour tags.env AwaitingApproval")
	// An import cannot read a password, which the plugin's update would reset. Later updates have nothing more to lose.
	w.apply(adopter)
	w.mentions(w.awaitSynced("crate/a", "AwaitingApproval"), "passphrase, password")
	w.equal("the writes", y.writes(), "0 created, 0 updated, 0 deleted")
	w.apply(adopter, "--delete-data", "--wait")
	w.equal("the adopted crate", y.has("old", "MaxWeight", "Note", "Tags", "Lid")(), `50 "old" {"env":"prod","team":"x"} {"HingeSide":"left","Colour":"blue"}`)
	w.apply(y.crate(named("a", "old"), "material: oak", ""), "--wait")
	w.equal("the crate without those fields", y.has("old", "Tags", "Lid")(), `{"team":"x"} {"HingeSide":"left","Colour":"red"}`)

	w.apply(y.crate("made", "material: oak", ""), "--wait")
	w.apply(y.crate(named("twin", "old"), "material: oak", "") + y.crate(named("thief", w.idOf("crate/made")), "material: oak", "") + y.crate(named("lost", "nothing"), "material: oak", ""))
	w.mentions(w.awaitSynced("crate/twin", "AlreadyExists"), "crate/a")
	w.mentions(w.awaitSynced("crate/thief", "AlreadyExists"), "crate/made")
	w.awaitSynced("crate/lost", "Missing")
	w.run("delete", "crate/twin", "crate/thief", "crate/lost", "crate/watcher", "crate/made", "--delete-data")
	w.run("delete", "crate/a", "--abandon")
	w.equal("the things", y.ids(), "old")

	shed := func(name, forProvider string) string {
		return managed("garden.example.com/v1beta1", "Shed", name, "writeConnectionSecretToRef: {name: "+name+"}, forProvider: {material: tin, "+forProvider+"}")
	}
	w.apply(y.config("zone: north-"))
	w.mentions(w.refused(shed("tools", "name: other"), "apply", "-f", "-"), "name: unknown field")
	y.put("north-taken.json", theirs)
	w.apply(shed("taken", "") + shed("tools", "zone: south-") + shed("bikes", ""))
	w.awaitSynced("shed/taken", "AlreadyExists")
	w.run("wait", "--for=condition=Ready", "shed/tools", "shed/bikes")
	w.equal("the things", y.ids(), "north-bikes north-taken old south-tools")
	w.equal("the connection secret", w.get("secret/tools").GetStringData()["where"], "tools")
	w.mentions(w.refused(shed("tools", "zone: east-"), "apply", "-f", "-"), "zone: is immutable")

	w.apply(strings.Replace(shed("bikes", "zone: north-"), "spec: {", "spec: {replacePolicy: Replace, ", 1), "--wait")
	w.apply(shed("bikes", "zone: north-")+shed("boats", ""), "--wait")
	w.mentions(y.writes(), "1 deleted")

	// A thing stays where it was made, a setting that names no place is free to change, and a volatile value is no news.
	w.apply(y.config("zone: west-, retries: 3"))
	w.run("reconcile", "shed/boats")
	w.run("delete", "shed/taken")
	w.awaitPolls(1)
	revision := w.revision()
	y.set("north-bikes", "Edition", "5")
	w.awaitPolls(2)
	w.equal("the revision", w.revision(), revision)
	w.equal("the things", y.ids(), "north-bikes north-boats north-taken old south-tools")

	other := &yard{w, "default", t.TempDir()}
	w.apply(other.config(""))
	w.awaitSynced("shed/tools", "TargetChanged")
	w.apply(y.config(""))
	w.run("delete", "shed", "--all")
	w.equal("the things", y.ids()+" | "+other.ids(), "north-taken old | ")
}

func TestBridgeNeverDoublesACreate(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "SETPOINT_POLL=200ms")
	w.startYard("", nil)
	w.apply(secret("word", "the-password"))
	const spec = "material: oak, tags: {a: b}, password: {$from: secret/word, key: password}, passphrase: {$from: secret/word, key: password}"

	refused := w.newYard("refused")
	refused.put("fail", "refuse")
	w.apply(refused.crate("refused", spec, ""))
	w.mentions(w.awaitSynced("crate/refused", "ReconcileError"), "there is no room for a crate with the password [redacted]")
	refused.remove("fail")
	w.run("wait", "--for=condition=Ready", "crate/refused")
	w.equal("the writes after a refusal", refused.writes(), "1 created, 0 updated, 0 deleted")

	partial := w.newYard("partial")
	partial.put("fail", "partial")
	w.apply(partial.crate("partial", spec, ""), "--wait")
	w.awaitEvent("crate/partial", "CannotCreate", "the tags did not stick")
	w.equal("the writes after a partial create", partial.writes(), "1 created, 1 updated, 0 deleted")
	w.equal("the finished crate", partial.has(w.idOf("crate/partial"), "Tags", "Passphrase")(), `{"a":"b"} "the-password"`)

	for how, says := range map[string]string{"silence": "i/o timeout", "crash": "the plugin exited: panic: the crane fell over"} {
		y, name := w.newYard(how), "crate/"+how
		y.put("fail", how)
		w.apply(y.crate(how, spec, ""))
		w.awaitSynced(name, "CreateOutcomeUnknown")
		w.awaitEvent(name, says)
		w.awaitPolls(2)
		w.run("resolve", name, "--external-name", y.ids())
		w.run("wait", "--for=condition=Ready", name)
		// The plugin has said all that it will, so the delete does not wait for the create's deadline.
		w.run("delete", name, "--delete-data")
		w.mentions(y.writes(), "1 created", "1 deleted")
	}
	w.neverShows("the-password")

	slow := w.newYard("slow")
	slow.put("hold", "")
	w.apply(slow.crate("slow", spec, ""))
	w.eventually("the writes", "1 created, 0 updated, 0 deleted", slow.writes)
	w.eventually("a slow create", "Synced=True Ready=False", w.conditions("crate/slow"))
	for _, p := range w.workers {
		p.Kill()
	}
	w.startWorker()
	slow.remove("hold")
	w.run("wait", "--for=condition=Ready", "crate/slow")
	w.equal("the external name", w.idOf("crate/slow"), slow.ids())
	w.equal("the writes", slow.writes(), "1 created, 0 updated, 0 deleted")
}

func TestBridgeKeepsWhatAnInterruptedCreateMade(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	bridge := w.startYard("", nil)
	y := w.newYard("default")
	y.put("hold", "")
	w.apply(y.crate("a", "material: oak", ""))
	w.eventually("the writes", "1 created, 0 updated, 0 deleted", y.writes)
	w.check(bridge.Stop())
	w.eventually("the external name", y.ids(), func() string { return w.idOf("crate/a") })
	w.awaitExit(y.pid())
	_, err := w.Restart(t.Context(), bridge)
	w.check(err)
	w.run("wait", "--for=condition=Ready", "crate/a")
	w.mentions(w.get("crate/a").GetStatus(), "its create failed after the thing was made")
	w.equal("the writes", y.writes(), "1 created, 0 updated, 0 deleted")
}

func TestBridgeKeepsTheStateWhenItsTargetIsRenamed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.startYard("", nil)
	y := w.newYard("default")
	w.apply(secret("word", "only-in-the-state")+y.crate("a", "material: oak, password: {$from: secret/word, key: password}", ""), "--wait")
	w.apply((&yard{w, "default", y.dir + "/."}).config(""))
	w.awaitSynced("crate/a", "TargetChanged")
	w.run("resolve", "providerconfig/default", "--rebind")
	w.awaitSynced("crate/a", "AlreadyExists")
	w.run("resolve", "crate/a", "--external-name", y.ids())
	w.run("wait", "--for=condition=Ready", "crate/a")
	// An import would not know the password, and so would write it.
	w.equal("the writes", y.writes(), "1 created, 0 updated, 0 deleted")
}

func TestBridgeUpgradesStates(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "SETPOINT_POLL=200ms")
	bridge := w.startYard("", []string{"--plugin-env", "YARD_SCHEMA"})
	y := w.newYard("default")
	w.apply(y.crate("a", "material: oak", ""), "--wait")
	restart := func(version string) {
		w.check(bridge.Stop())
		var err error
		bridge, err = w.Restart(t.Context(), bridge, "YARD_SCHEMA="+version)
		w.check(err)
	}
	restart("1")
	w.eventually("the id in the state", "v1:"+y.ids(), func() string { return w.run("get", "crate/a", "-o", "jsonpath={.status.atProvider.id}") })
	restart("0")
	w.eventually("the older plugin", "refused", func() string {
		return pick(strings.Contains(w.get("crate/a").GetStatus(), "the stored state has version 1"), "refused", "not yet")
	})
	restart("1")
	w.apply(y.crate("a", "material: oak, note: new", ""), "--wait")
	w.equal("the writes", y.writes(), "1 created, 1 updated, 0 deleted")
}
