package terraform_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/test/e2e"
)

// notice returns a manifest for one of the plugin's kinds whose create overwrites an existing object of the same name.
func (y *yard) notice(kind, name, forProvider, more string) string {
	return e2e.Manifest(yardVersion, kind, name,
		fmt.Sprintf("providerConfigRef: {name: %s}, forProvider: {%s}, %s", y.name, forProvider, more))
}

const theirNotice = `{"Text":"precious"}`

func TestBridgeLooksBeforeItCreates(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t, "SETPOINT_POLL=200ms")
	startYard(sp, "", nil)
	for kind, id := range map[string]string{"Board": "taken", "Poster": "poster/taken", "Sign": "sign/taken"} {
		lower := strings.ToLower(kind)
		y := newYard(sp, lower)
		text := func(y *yard) string { return y.has(lower+"-taken", "Text")() }
		y.put(lower+"-taken.json", theirNotice)
		const spec = "name: taken, text: ours"
		sp.Apply(y.notice(kind, "free", "name: free", ""), "--wait")
		sp.Apply(y.notice(kind, "a", spec, "deletionPolicy: Delete"))
		sp.Mentions(sp.AwaitSynced(lower+"/a", "AlreadyExists"), "--external-name "+id)
		sp.Run("delete", lower+"/a")
		sp.Equal("the stranger's "+lower, text(y)+", "+y.writes(), `"precious", 1 created, 0 updated, 0 deleted`)

		sp.Apply(y.notice(kind, "a", spec, ""), "--adopt", "--wait")
		sp.Equal("the adopted "+lower, idOf(sp, lower+"/a")+" "+text(y), id+` "ours"`)
		sp.Apply(y.notice(kind, "b", "name: taken, text: second", ""), "--adopt")
		sp.Mentions(sp.AwaitSynced(lower+"/b", "AlreadyExists"), lower+"/a")
		sp.Run("delete", lower+"/a", lower+"/b", "--abandon")
		sp.Apply(y.notice(kind, "c", spec, ""))
		sp.AwaitSynced(lower+"/c", "AlreadyExists")
		sp.Run("resolve", lower+"/c", "--external-name", id)
		sp.Run("wait", "--for=condition=Ready", lower+"/c")

		// A failed lookup does not prove that the name is free.
		y.put("blind", "")
		sp.Apply(y.notice(kind, "later", "name: later", ""))
		sp.AwaitSynced(lower+"/later", "AwaitingApproval")
		sp.Equal("the writes", y.writes(), "1 created, 1 updated, 0 deleted")
		y.remove("blind")
		sp.Eventually("the resource", "Synced=True Ready=True", conditionsOf(sp, lower+"/later"))
	}
}

func TestBridgeHoldsACreateThatCannotLook(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t, "SETPOINT_POLL=200ms")
	startYard(sp, "", nil)
	y := newYard(sp, "default")
	y.put("flyer-a.json", theirNotice)
	sp.Apply(y.notice("Flyer", "a", "name: a, text: ours", "deletionPolicy: Delete"))
	sp.AwaitSynced("flyer/a", "AwaitingApproval")
	sp.Equal("the stranger's flyer", y.has("flyer-a", "Text")(), `"precious"`)
	sp.Run("approve", "flyer/a")
	sp.Run("wait", "--for=condition=Ready", "flyer/a")
	sp.Apply(y.notice("Flyer", "b", "name: b", ""), "--adopt", "--wait")

	// The resource may create under its own name again, but not under another.
	y.remove("flyer-a.json")
	sp.Eventually("the flyers", "flyer-a flyer-b", y.ids)
	const replacing = "deletionPolicy: Delete, replacePolicy: Replace"
	sp.Apply(y.notice("Flyer", "a", "name: a, paper: blue", replacing), "--wait")
	y.put("flyer-c.json", theirNotice)
	sp.Apply(y.notice("Flyer", "a", "name: c, paper: blue", replacing))
	sp.AwaitSynced("flyer/a", "AwaitingApproval")
	y.remove("flyer-a.json")
	sp.Mentions(sp.AwaitSynced("flyer/a", "ReconcileError"), "cannot be looked for")
	sp.Equal("the other stranger's flyer", y.has("flyer-c", "Text")()+", "+y.writes(),
		`"precious", 4 created, 0 updated, 1 deleted`)
}

func TestBridgeLetsOneResourceHaveAName(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t, "SETPOINT_POLL=200ms")
	startYard(sp, "types: {yard_flyer: {lookup: {names: [name]}}}", nil)
	for _, kind := range []string{"Board", "Poster", "Flyer"} {
		lower := strings.ToLower(kind)
		y := newYard(sp, lower)
		manifests := ""
		for i := range 4 {
			manifests += y.notice(kind, fmt.Sprint("n", i), fmt.Sprintf("name: one, text: n%d", i), "")
		}
		sp.Apply(manifests, "--adopt")
		sp.Eventually("the resources that are parked", "3", func() string {
			return fmt.Sprint(strings.Count(sp.Run("get", lower, "-o", "json"), "already has an owner"))
		})
		sp.Eventually("the notices", lower+"-one", y.ids)
		sp.Run("wait", "--for=condition=Ready", lower+"/"+strings.Trim(y.has(lower+"-one", "Text")(), `"`))
		for i := range 4 {
			name := fmt.Sprint(lower, "/n", i)
			if y.has(lower+"-one", "Text")() != fmt.Sprintf(`"n%d"`, i) {
				sp.Mentions(sp.RunFailing("", "reconcile", name), "already has an owner")
			}
		}
		sp.Equal("the writes", y.writes(), "1 created, 0 updated, 0 deleted")
	}
}

func TestBridgeDeletesNothingForANameThatIsTaken(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t, "SETPOINT_POLL=200ms")
	startYard(sp, `types: {yard_board: {lookup: {import: "{name}"}}, yard_crate: {refusesDuplicates: true}}`, nil)
	y := newYard(sp, "default")
	const replacing = "deletionPolicy: Delete, replacePolicy: Replace"
	both := func(name string) string {
		return y.notice("Board", "a", "name: "+name, replacing) + y.crate("a", "material: oak, name: "+name, replacing)
	}
	sp.Apply(both("first"), "--wait")
	y.put("board-taken.json", theirNotice)
	y.put("taken.json", `{"Name":"taken","Material":"oak"}`)
	sp.Mentions(sp.RunFailing(both("taken"), "apply", "-f", "-", "--wait"), "is parked")
	sp.Mentions(sp.AwaitSynced("board/a", "AlreadyExists"), `"taken", which exists`)
	sp.Mentions(sp.AwaitSynced("crate/a", "AlreadyExists"), `"taken", which exists`)
	sp.Equal("the writes", y.writes(), "2 created, 0 updated, 0 deleted")
	sp.Apply(both("second"), "--wait")
	sp.Equal("the files", y.ids(), "board-second board-taken second taken")

	// That the resource's own board has gone gives it no right to someone else's.
	sp.Run("pause", "board/a")
	y.remove("board-second.json")
	sp.Apply(y.notice("Board", "a", "name: taken", replacing))
	sp.Run("resume", "board/a")
	sp.AwaitSynced("board/a", "AlreadyExists")
	sp.Run("delete", "board/a")
	sp.Equal("the stranger's board", y.has("board-taken", "Text")(), `"precious"`)

	y.put("blind", "")
	sp.Apply(y.notice("Board", "b", "name: taken", ""), "--adopt")
	sp.Mentions(sp.AwaitSynced("board/b", "ReconcileError"), "too dark")
	sp.Equal("the writes", y.writes(), "4 created, 0 updated, 2 deleted")
}

func TestBridgeProtectsWhatItFindsAfterALostAnswer(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	startYard(sp, "holdsData: false", nil)
	y := newYard(sp, "default")
	y.put("fail", "silence")
	sp.Apply(y.notice("Board", "a", "name: a", ""))
	sp.AwaitEvent("board/a", "counts as adopted")
	sp.Mentions(sp.RunFailing("", "delete", "board/a"), "--delete-data")
	sp.Equal("the writes", y.writes(), "1 created, 0 updated, 0 deleted")
}

func TestBridgeKeepsWhatIsKnownToHoldData(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t, "SETPOINT_POLL=200ms")
	startYard(sp, "types: {yard_board: {holdsData: true}}", nil)
	y := newYard(sp, "default")
	board := func(days int) string { return y.notice("Board", "a", fmt.Sprint("name: a, retentionDays: ", days), "") }
	sp.Apply(board(7)+y.notice("Sign", "a", "name: a", ""), "--wait")
	sp.Apply(board(30), "--wait")
	sp.Apply(board(3))
	sp.Mentions(sp.AwaitSynced("board/a", "AwaitingApproval"), "retentionDays")
	sp.Equal("the retention", y.has("board-a", "RetentionDays")(), "30")
	sp.Run("approve", "board/a")
	sp.Eventually("the retention", "3", y.has("board-a", "RetentionDays"))
	sp.Run("wait", "--for=condition=Ready", "board/a")

	y.remove("board-a.json")
	y.remove("sign-a.json")
	sp.AwaitSynced("board/a", "Missing")
	sp.Eventually("the notices", "sign-a", y.ids)
}

func TestBridgeDoubtsWhatNewCredentialsShow(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t, "SETPOINT_POLL=1h")
	startYard(sp, "", nil)
	y := newYard(sp, "default")
	board := func(name, text string) string { return y.notice("Board", name, "name: "+name+", text: "+text, "") }
	sp.Apply(y.config("apiKey: first-key")+board("same", "ours")+board("other", "ours")+board("absent", "ours"), "--wait")

	// This is what another account might have under the same names.
	sp.Run("pause", "board", "--all")
	y.put("board-other.json", theirNotice)
	y.remove("board-absent.json")
	sp.Apply(y.config("apiKey: second-key"))
	sp.Run("resume", "board", "--all")
	sp.Mentions(sp.AwaitSynced("board/other", "AwaitingApproval"), "new credentials")
	sp.Mentions(sp.AwaitSynced("board/absent", "ReconcileError"), "another account")
	sp.Mentions(sp.RunFailing("", "reconcile", "board/other"), "AwaitingApproval")
	sp.Equal("the writes", y.writes(), "3 created, 0 updated, 0 deleted")

	sp.Apply(board("same", "edited"), "--wait")
	sp.Run("approve", "board/other", "--wait")
	y.put("board-other.json", theirNotice)
	sp.Run("reconcile", "board/other")
	sp.Equal("the boards", y.has("board-same", "Text")()+y.has("board-other", "Text")(), `"edited""ours"`)
}
