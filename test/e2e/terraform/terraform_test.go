package terraform_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/test/e2e"
)

const secretRef = "{$from: secret/%s, key: password}"

func TestBridgeLifeCycle(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t, "SETPOINT_POLL=200ms")
	startYard(sp, "", nil)
	y := newYard(sp, "default")
	sp.Mentions(sp.Run("explain", "crate"), "A box that holds things.", "material <string> -required-",
		"What it is made of.", "maxWeight <number>")
	sp.Mentions(sp.Run("kinds"), "ToolShed", yardVersion)
	sp.Mentions(sp.RunFailing(y.crate("a", "max_weight: 1, password: plain, edition: 2", ""), "apply", "-f", "-"),
		"material: is required", "did you mean maxWeight?", "password: is sensitive", "edition: unknown field")

	const connected = "writeConnectionSecretToRef: {name: crate}"
	secrets := "password: " + fmt.Sprintf(secretRef, "word") + ", passphrase: " + fmt.Sprintf(secretRef, "phrase")
	rest := secrets + ", lid: {hingeSide: left}, slot: [{slotName: b}, {slotName: a}], "
	spec := rest + "material: oak, maxWeight: 9007199254740993, note: fragile, tags: {cost_centre: a, b.c: d}"
	sp.Apply(e2e.Secret("word", "first-password")+e2e.Secret("phrase", "first-passphrase")+
		y.crate("a", spec, connected), "--wait")
	id := y.ids()
	sp.Equal("the external name", idOf(sp, "crate/a"), id)
	sp.Equal("the crate", y.has(id, "MaxWeight", "Tags", "Lid", "Password", "Passphrase")(),
		`9007199254740993 {"b.c":"d","cost_centre":"a"} {"HingeSide":"left","Colour":null} `+
			`"first-password" "first-passphrase"`)
	key := sp.Get("secret/crate").GetStringData()["masterKey"]
	sp.Equal("the connection secret", strconv.Quote(key), y.has(id, "MasterKey")())
	sp.Mentions(sp.Get("crate/a").GetStatus(), `"maxWeight":9007199254740993`, `"cost_centre":"a"`)

	revision := sp.Revision()
	sp.AwaitPolls(10)
	sp.Equal("the revision after ten polls", sp.Revision(), revision)
	sp.Equal("the writes", y.writes(), "1 created, 0 updated, 0 deleted")

	y.set(id, "Tags", `{"cost_centre":"z","extra":"x"}`)
	sp.Eventually("the tags", `{"b.c":"d","cost_centre":"a"}`, y.has(id, "Tags"))
	sp.AwaitEvent("crate/a", "corrected drift", `tags.cost_centre: observed "z", desired "a"`)

	// A failed update may return a state with the new password, which must not be trusted.
	y.put("fail", "once")
	sp.Apply(e2e.Secret("word", "second-password"))
	sp.Eventually("the password", `"second-password"`, y.has(id, "Password"))
	sp.AwaitEvent("crate/a", "CannotUpdate", "the crate is stuck")
	sp.Apply(e2e.Secret("phrase", "second-passphrase"))
	sp.Eventually("the write-only passphrase", `"second-passphrase"`, y.has(id, "Passphrase"))

	sp.Run("wait", "--for=condition=Ready", "crate/a")
	smaller := y.crate("a", rest+"material: oak, tags: {cost_centre: a}", connected)
	sp.Equal("the plan", sp.PlanSteps(smaller), `update a edition maxWeight note tags["b.c"]`)
	sp.Apply(smaller, "--wait")
	sp.Equal("the removed fields", y.has(id, "MaxWeight", "Note", "Tags")(), `10 null {"cost_centre":"a"}`)

	// Setpoint leaves undeclared and ignored fields alone.
	ignoring := connected + `, ignoreFields: [tags.theirs]`
	sp.Apply(y.crate("a", rest+"material: oak, tags: {cost_centre: a}", ignoring), "--wait")
	y.set(id, "Note", `"theirs"`)
	y.set(id, "MaxWeight", "77")
	y.set(id, "Tags", `{"cost_centre":"a","theirs":"x"}`)
	sp.Apply(y.crate("a", rest+"material: oak, tags: {cost_centre: b}", ignoring), "--wait")
	sp.Equal("the fields of others", y.has(id, "MaxWeight", "Note", "Tags")(),
		`77 "theirs" {"cost_centre":"b","theirs":"x"}`)

	sp.Apply(y.crate("a", rest+"material: pine", connected))
	sp.Mentions(sp.AwaitSynced("crate/a", "ReconcileError"), `material: observed "oak", desired "pine"`, "replacePolicy")
	sp.Apply(y.crate("a", rest+"material: pine", connected+", replacePolicy: Replace"))
	sp.Mentions(sp.AwaitSynced("crate/a", "AwaitingApproval"), "setpoint approve")
	sp.Apply(y.crate("a", rest+"material: air", connected+", replacePolicy: Replace"), "--delete-data")
	sp.Mentions(sp.AwaitSynced("crate/a", "ReconcileError"), "material: Unfit material: nothing can be made of air")
	sp.Equal("the external resources before a valid replacement", y.ids(), id)
	sp.Apply(y.crate("a", rest+"material: pine", connected+", replacePolicy: Replace"), "--delete-data", "--wait")
	if y.ids() == id || y.has(y.ids(), "Material")() != `"pine"` || idOf(sp, "crate/a") != y.ids() {
		t.Errorf("the external resources are %q, after the replacement of %q", y.ids(), id)
	}
	neverShows(sp, "first-password", "second-password", "first-passphrase", "second-passphrase", key)

	// A spec that the plugin rejects does not block a delete.
	sp.Apply(y.crate("a", "material: air", ""))
	sp.AwaitSynced("crate/a", "ReconcileError")
	sp.Mentions(sp.RunFailing("", "delete", "crate/a"), "--delete-data")
	sp.Run("delete", "crate/a", "--delete-data")
	sp.Equal("the external resources", y.ids(), "")
}

func TestBridgeAdoptsAndMaps(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t, "SETPOINT_POLL=200ms")
	startYard(sp, `lift: {zone: {}}
types:
  yard_tool_shed: {apiVersion: garden.example.com/v1beta1, kind: Shed, name: name, holdsData: false,
    volatile: [edition], connection: {where: id}}
`, nil)
	y := newYard(sp, "default")
	const theirs = `{"Material":"oak","MaxWeight":50,"Note":"old","Tags":{"team":"x"},` +
		`"Lid":{"HingeSide":"left","Colour":"red"},"MasterKey":"their-master-key"}`
	y.put("old.json", theirs)

	sp.Apply(y.crate(e2e.WithExternalName("watcher", "old"), "note: new", "managementPolicies: [Observe]"), "--wait")
	sp.Mentions(sp.Get("crate/watcher").GetStatus(), `"material":"oak"`, `"path":"note"`, "Drifted")
	adopter := y.crate(e2e.WithExternalName("a", "old"), "material: oak, tags: {env: prod}, lid: {colour: blue}", "")
	sp.Equal("the plan", sp.PlanSteps(adopter), "update!+adopt a edition lid.colour tags.env AwaitingApproval")
	// An import cannot read a password, which the plugin's update would reset. Later updates have nothing more to lose.
	sp.Apply(adopter)
	sp.Mentions(sp.AwaitSynced("crate/a", "AwaitingApproval"), "passphrase, password")
	sp.Equal("the writes", y.writes(), "0 created, 0 updated, 0 deleted")
	sp.Apply(adopter, "--delete-data", "--wait")
	sp.Equal("the adopted crate", y.has("old", "MaxWeight", "Note", "Tags", "Lid")(),
		`50 "old" {"env":"prod","team":"x"} {"HingeSide":"left","Colour":"blue"}`)
	sp.Apply(y.crate(e2e.WithExternalName("a", "old"), "material: oak", ""), "--wait")
	sp.Equal("the crate without those fields", y.has("old", "Tags", "Lid")(),
		`{"team":"x"} {"HingeSide":"left","Colour":"red"}`)

	sp.Apply(y.crate("made", "material: oak", ""), "--wait")
	sp.Apply(y.crate(e2e.WithExternalName("twin", "old"), "material: oak", "") +
		y.crate(e2e.WithExternalName("thief", idOf(sp, "crate/made")), "material: oak", "") +
		y.crate(e2e.WithExternalName("lost", "nothing"), "material: oak", ""))
	sp.Mentions(sp.AwaitSynced("crate/twin", "AlreadyExists"), "crate/a")
	sp.Mentions(sp.AwaitSynced("crate/thief", "AlreadyExists"), "crate/made")
	sp.AwaitSynced("crate/lost", "Missing")
	sp.Run("delete", "crate/twin", "crate/thief", "crate/lost", "crate/watcher", "crate/made", "--delete-data")
	sp.Run("delete", "crate/a", "--abandon")
	sp.Equal("the external resources", y.ids(), "old")

	shed := func(name, forProvider string) string {
		return e2e.Manifest("garden.example.com/v1beta1", "Shed", name,
			"writeConnectionSecretToRef: {name: "+name+"}, forProvider: {material: tin, "+forProvider+"}")
	}
	sp.Apply(y.config("zone: north-"))
	sp.Mentions(sp.RunFailing(shed("tools", "name: other"), "apply", "-f", "-"), "name: unknown field")
	y.put("north-taken.json", theirs)
	sp.Apply(shed("taken", "") + shed("tools", "zone: south-") + shed("bikes", ""))
	sp.AwaitSynced("shed/taken", "AlreadyExists")
	sp.Run("wait", "--for=condition=Ready", "shed/tools", "shed/bikes")
	sp.Equal("the external resources", y.ids(), "north-bikes north-taken old south-tools")
	sp.Equal("the connection secret", sp.Get("secret/tools").GetStringData()["where"], "tools")
	sp.Mentions(sp.RunFailing(shed("tools", "zone: east-"), "apply", "-f", "-"), "zone: is immutable")

	sp.Apply(strings.Replace(shed("bikes", "zone: north-"), "spec: {", "spec: {replacePolicy: Replace, ", 1), "--wait")
	sp.Apply(shed("bikes", "zone: north-")+shed("boats", ""), "--wait")
	sp.Mentions(y.writes(), "1 deleted")

	// An external resource stays in the zone where it was created. A setting that is not part of the location can
	// change freely. A change of a volatile value makes no revision.
	sp.Apply(y.config("zone: west-, retries: 3"))
	sp.Run("reconcile", "shed/boats")
	sp.Run("delete", "shed/taken")
	sp.AwaitPolls(1)
	revision := sp.Revision()
	y.set("north-bikes", "Edition", "5")
	sp.AwaitPolls(2)
	sp.Equal("the revision", sp.Revision(), revision)
	sp.Equal("the external resources", y.ids(), "north-bikes north-boats north-taken old south-tools")

	other := &yard{sp, "default", t.TempDir()}
	sp.Apply(other.config(""))
	sp.AwaitSynced("shed/tools", "TargetChanged")
	sp.Apply(y.config(""))
	sp.Run("delete", "shed", "--all")
	sp.Equal("the external resources", y.ids()+" | "+other.ids(), "north-taken old | ")
}

func TestBridgeNeverRepeatsACreate(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t, "SETPOINT_POLL=200ms")
	startYard(sp, "", nil)
	sp.Apply(e2e.Secret("word", "the-password"))
	const spec = "material: oak, tags: {a: b}, password: {$from: secret/word, key: password}, " +
		"passphrase: {$from: secret/word, key: password}"

	refused := newYard(sp, "refused")
	refused.put("fail", "refuse")
	sp.Apply(refused.crate("refused", spec, ""))
	sp.Mentions(sp.AwaitSynced("crate/refused", "ReconcileError"),
		"there is no room for a crate with the password [redacted]")
	refused.remove("fail")
	sp.Run("wait", "--for=condition=Ready", "crate/refused")
	sp.Equal("the writes after a refusal", refused.writes(), "1 created, 0 updated, 0 deleted")

	partial := newYard(sp, "partial")
	partial.put("fail", "partial")
	sp.Apply(partial.crate("partial", spec, ""), "--wait")
	sp.AwaitEvent("crate/partial", "CannotCreate", "the tags did not stick")
	sp.Equal("the writes after a partial create", partial.writes(), "1 created, 1 updated, 0 deleted")
	sp.Equal("the finished crate", partial.has(idOf(sp, "crate/partial"), "Tags", "Passphrase")(),
		`{"a":"b"} "the-password"`)

	for how, says := range map[string]string{
		"silence": "i/o timeout", "crash": "the plugin exited: panic: the crane fell over", "denied": "access denied",
	} {
		y := newYard(sp, how)
		name := "crate/" + how
		y.put("fail", how)
		sp.Apply(y.crate(how, spec, ""))
		sp.AwaitSynced(name, "CreateOutcomeUnknown")
		sp.AwaitEvent(name, says)
		sp.AwaitPolls(2)
		sp.Run("resolve", name, "--external-name", y.ids())
		sp.Run("wait", "--for=condition=Ready", name)
		// The plugin's create has ended, so the delete does not wait for the create's deadline.
		sp.Run("delete", name, "--delete-data")
		sp.Mentions(y.writes(), "1 created", "1 deleted")
	}
	neverShows(sp, "the-password")

	slow := newYard(sp, "slow")
	slow.put("hold", "")
	sp.Apply(slow.crate("slow", spec, ""))
	sp.Eventually("the writes", "1 created, 0 updated, 0 deleted", slow.writes)
	sp.Eventually("a slow create", "Synced=True Ready=False", conditionsOf(sp, "crate/slow"))
	for _, p := range sp.Workers {
		p.Kill()
	}
	sp.AddWorker()
	slow.remove("hold")
	sp.Run("wait", "--for=condition=Ready", "crate/slow")
	sp.Equal("the external name", idOf(sp, "crate/slow"), slow.ids())
	sp.Equal("the writes", slow.writes(), "1 created, 0 updated, 0 deleted")
}

func TestBridgeKeepsWhatAnInterruptedCreateMade(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	bridge := startYard(sp, "", nil)
	y := newYard(sp, "default")
	y.put("hold", "")
	sp.Apply(y.crate("a", "material: oak", ""))
	sp.Eventually("the writes", "1 created, 0 updated, 0 deleted", y.writes)
	sp.Must(bridge.Stop())
	sp.Eventually("the external name", y.ids(), func() string { return idOf(sp, "crate/a") })
	awaitExit(sp, y.pid())
	_, err := sp.Restart(t.Context(), bridge)
	sp.Must(err)
	sp.Run("wait", "--for=condition=Ready", "crate/a")
	sp.Mentions(sp.Get("crate/a").GetStatus(), "the create failed after the external resource was made")
	sp.Equal("the writes", y.writes(), "1 created, 0 updated, 0 deleted")
}

func TestBridgeKeepsTheStateWhenItsTargetIsRenamed(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	startYard(sp, "", nil)
	y := newYard(sp, "default")
	sp.Apply(e2e.Secret("word", "only-in-the-state")+
		y.crate("a", "material: oak, password: {$from: secret/word, key: password}", ""), "--wait")
	sp.Apply((&yard{sp, "default", y.dir + "/."}).config(""))
	sp.AwaitSynced("crate/a", "TargetChanged")
	sp.Run("resolve", "providerconfig/default", "--rebind")
	sp.AwaitSynced("crate/a", "AlreadyExists")
	sp.Run("resolve", "crate/a", "--external-name", y.ids())
	sp.Run("wait", "--for=condition=Ready", "crate/a")
	// An import would not know the password, and so would write it.
	sp.Equal("the writes", y.writes(), "1 created, 0 updated, 0 deleted")
}

func TestBridgeDoesNotRepeatPluginCalls(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t, "SETPOINT_POLL=50ms")
	startYard(sp, "", nil)
	y := newYard(sp, "default")
	awaitChecks := func() (validations int) {
		until := len(y.journal("plan")) + 5
		sp.Eventually("five more plans", "true", func() string { return fmt.Sprint(len(y.journal("plan")) >= until) })
		return len(y.journal("validate"))
	}
	sp.Apply(y.crate("a", "material: oak", ""), "--wait")
	before := awaitChecks()
	sp.Equal("the plans of the create", fmt.Sprint(strings.Count(fmt.Sprint(y.journal("plan")), "create")), "1")
	sp.Equal("the validations during drift checks", fmt.Sprint(awaitChecks()-before), "0")

	sp.Apply(y.crate("a", "material: oak, note: new", ""), "--wait")
	if awaitChecks() == before {
		t.Error("the edit was not validated")
	}
}

func TestBridgeUpgradesStates(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t, "SETPOINT_POLL=200ms")
	bridge := startYard(sp, "", []string{"--plugin-env", "YARD_SCHEMA"})
	y := newYard(sp, "default")
	sp.Apply(y.crate("a", "material: oak", ""), "--wait")
	restart := func(version string) {
		sp.Must(bridge.Stop())
		var err error
		bridge, err = sp.Restart(t.Context(), bridge, "YARD_SCHEMA="+version)
		sp.Must(err)
	}
	restart("1")
	sp.Eventually("the id in the state", "v1:"+y.ids(),
		func() string { return sp.Run("get", "crate/a", "-o", "jsonpath={.status.atProvider.id}") })
	restart("0")
	sp.AwaitStatus("crate/a", "the stored state has version 1")
	restart("1")
	sp.Apply(y.crate("a", "material: oak, note: new", ""), "--wait")
	sp.Equal("the writes", y.writes(), "1 created, 1 updated, 0 deleted")
}
