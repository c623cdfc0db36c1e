package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// notice returns a manifest of one of the plugin's kinds whose create writes over what has its name.
func (y *yard) notice(kind, name, forProvider, more string) string {
	return managed(yardVersion, kind, name, fmt.Sprintf("providerConfigRef: {name: %s}, forProvider: {%s}, %s", y.name, forProvider, more))
}

const theirNotice = `{"Text":"precious"}`

func TestBridgeLooksBeforeItCreates(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "SETPOINT_POLL=200ms")
	w.startYard("", nil)
	for kind, id := range map[string]string{"Board": "taken", "Poster": "poster/taken", "Sign": "sign/taken"} {
		sort := strings.ToLower(kind)
		y, text := w.newYard(sort), func(y *yard) string { return y.has(sort+"-taken", "Text")() }
		y.put(sort+"-taken.json", theirNotice)
		const spec = "name: taken, text: ours"
		w.apply(y.notice(kind, "free", "name: free", ""), "--wait")
		w.apply(y.notice(kind, "a", spec, "deletionPolicy: Delete"))
		w.mentions(w.awaitSynced(sort+"/a", "AlreadyExists"), "--external-name "+id)
		w.run("delete", sort+"/a")
		w.equal("the stranger's "+sort, text(y)+", "+y.writes(), `"precious", 1 created, 0 updated, 0 deleted`)

		w.apply(y.notice(kind, "a", spec, ""), "--adopt", "--wait")
		w.equal("the adopted "+sort, w.idOf(sort+"/a")+" "+text(y), id+` "ours"`)
		w.apply(y.notice(kind, "b", "name: taken, text: second", ""), "--adopt")
		w.mentions(w.awaitSynced(sort+"/b", "AlreadyExists"), sort+"/a")
		w.run("delete", sort+"/a", sort+"/b", "--abandon")
		w.apply(y.notice(kind, "c", spec, ""))
		w.awaitSynced(sort+"/c", "AlreadyExists")
		w.run("resolve", sort+"/c", "--external-name", id)
		w.run("wait", "--for=condition=Ready", sort+"/c")

		// A look that fails proves nothing.
		y.put("blind", "")
		w.apply(y.notice(kind, "later", "name: later", ""))
		w.awaitSynced(sort+"/later", "AwaitingApproval")
		w.equal("the writes", y.writes(), "1 created, 1 updated, 0 deleted")
		y.remove("blind")
		w.eventually("the resource", "Synced=True Ready=True", w.conditions(sort+"/later"))
	}
}

func TestBridgeHoldsACreateThatCannotLook(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "SETPOINT_POLL=200ms")
	w.startYard("", nil)
	y := w.newYard("default")
	y.put("flyer-a.json", theirNotice)
	w.apply(y.notice("Flyer", "a", "name: a, text: ours", "deletionPolicy: Delete"))
	w.awaitSynced("flyer/a", "AwaitingApproval")
	w.equal("the stranger's flyer", y.has("flyer-a", "Text")(), `"precious"`)
	w.run("approve", "flyer/a")
	w.run("wait", "--for=condition=Ready", "flyer/a")
	w.apply(y.notice("Flyer", "b", "name: b", ""), "--adopt", "--wait")

	// Its own name is the resource's to use again, and no other is.
	y.remove("flyer-a.json")
	w.eventually("the flyers", "flyer-a flyer-b", y.ids)
	const replacing = "deletionPolicy: Delete, replacePolicy: Replace"
	w.apply(y.notice("Flyer", "a", "name: a, paper: blue", replacing), "--wait")
	y.put("flyer-c.json", theirNotice)
	w.apply(y.notice("Flyer", "a", "name: c, paper: blue", replacing))
	w.awaitSynced("flyer/a", "AwaitingApproval")
	y.remove("flyer-a.json")
	w.mentions(w.awaitSynced("flyer/a", "ReconcileError"), "cannot be looked for")
	w.equal("the other stranger's flyer", y.has("flyer-c", "Text")()+", "+y.writes(), `"precious", 4 created, 0 updated, 1 deleted`)
}

func TestBridgeLetsOneResourceHaveAName(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "SETPOINT_POLL=200ms")
	w.startYard("types: {yard_flyer: {lookup: {names: [name]}}}", nil)
	for _, kind := range []string{"Board", "Poster", "Flyer"} {
		sort := strings.ToLower(kind)
		y, manifests := w.newYard(sort), ""
		for i := range 4 {
			manifests += y.notice(kind, fmt.Sprint("n", i), fmt.Sprintf("name: one, text: n%d", i), "")
		}
		w.apply(manifests, "--adopt")
		w.eventually("the resources that are parked", "3", func() string {
			return fmt.Sprint(strings.Count(w.run("get", sort, "-o", "json"), "already has an owner"))
		})
		w.eventually("the notices", sort+"-one", y.ids)
		w.run("wait", "--for=condition=Ready", sort+"/"+strings.Trim(y.has(sort+"-one", "Text")(), `"`))
		for i := range 4 {
			name := fmt.Sprint(sort, "/n", i)
			if y.has(sort+"-one", "Text")() != fmt.Sprintf(`"n%d"`, i) {
				w.mentions(w.refused("", "reconcile", name), "already has an owner")
			}
		}
		w.equal("the writes", y.writes(), "1 created, 0 updated, 0 deleted")
	}
}

func TestBridgeDeletesNothingForANameThatIsTaken(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "SETPOINT_POLL=200ms")
	w.startYard(`types: {yard_board: {lookup: {import: "{name}"}}, yard_crate: {refusesDuplicates: true}}`, nil)
	y := w.newYard("default")
	const replacing = "deletionPolicy: Delete, replacePolicy: Replace"
	both := func(name string) string {
		return y.notice("Board", "a", "name: "+name, replacing) + y.crate("a", "material: oak, name: "+name, replacing)
	}
	w.apply(both("first"), "--wait")
	y.put("board-taken.json", theirNotice)
	y.put("taken.json", `{"Name":"taken","Material":"oak"}`)
	w.mentions(w.refused(both("taken"), "apply", "-f", "-", "--wait"), "is parked")
	w.mentions(w.awaitSynced("board/a", "AlreadyExists"), `"taken", which exists`)
	w.mentions(w.awaitSynced("crate/a", "AlreadyExists"), `"taken", which exists`)
	w.equal("the writes", y.writes(), "2 created, 0 updated, 0 deleted")
	w.apply(both("second"), "--wait")
	w.equal("the files", y.ids(), "board-second board-taken second taken")

	// The name of a board that has gone is no claim on another's.
	w.run("pause", "board/a")
	y.remove("board-second.json")
	w.apply(y.notice("Board", "a", "name: taken", replacing))
	w.run("resume", "board/a")
	w.awaitSynced("board/a", "AlreadyExists")
	w.run("delete", "board/a")
	w.equal("the stranger's board", y.has("board-taken", "Text")(), `"precious"`)

	y.put("blind", "")
	w.apply(y.notice("Board", "b", "name: taken", ""), "--adopt")
	w.mentions(w.awaitSynced("board/b", "ReconcileError"), "too dark")
	w.equal("the writes", y.writes(), "4 created, 0 updated, 2 deleted")
}

func TestBridgeProtectsWhatItFindsAfterALostAnswer(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.startYard("holdsData: false", nil)
	y := w.newYard("default")
	y.put("fail", "silence")
	w.apply(y.notice("Board", "a", "name: a", ""))
	w.awaitEvent("board/a", "counts as adopted")
	w.mentions(w.refused("", "delete", "board/a"), "--delete-data")
	w.equal("the writes", y.writes(), "1 created, 0 updated, 0 deleted")
}

func TestBridgeKeepsWhatIsKnownToHoldData(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "SETPOINT_POLL=200ms")
	w.startYard("types: {yard_board: {holdsData: true}}", nil)
	y := w.newYard("default")
	board := func(days int) string { return y.notice("Board", "a", fmt.Sprint("name: a, retentionDays: ", days), "") }
	w.apply(board(7)+y.notice("Sign", "a", "name: a", ""), "--wait")
	w.apply(board(30), "--wait")
	w.apply(board(3))
	w.mentions(w.awaitSynced("board/a", "AwaitingApproval"), "retentionDays")
	w.equal("the retention", y.has("board-a", "RetentionDays")(), "30")
	w.run("approve", "board/a")
	w.eventually("the retention", "3", y.has("board-a", "RetentionDays"))
	w.run("wait", "--for=condition=Ready", "board/a")

	y.remove("board-a.json")
	y.remove("sign-a.json")
	w.awaitSynced("board/a", "Missing")
	w.eventually("the notices", "sign-a", y.ids)
}
