package terraform_test

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/test/e2e"
)

const site = "---\n{apiVersion: data." + yardVersion + ", kind: Site, metadata: {name: here}}\n"

func label(name, forProvider, more string) string {
	return e2e.Manifest("data."+yardVersion, "Label", name, "forProvider: {"+forProvider+"}, "+more)
}

func observed(name, field string) string {
	return "{$from: " + name + ", path: status.atProvider." + field + "}"
}

func TestADataSourcePassesOnItsAnswer(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t, "SETPOINT_POLL=200ms")
	startYard(sp, "lift: {zone: {}}", nil)
	y := newYard(sp, "default")
	y.put("a.label", `{"Text": "oak", "Pin": "first-pin-code", "Token": "masked-token"}`)
	y.put("north-a.label", `{"Text": "birch"}`)
	manifests := site + label("a", "name: a", "writeConnectionSecretToRef: {name: label}") +
		label("same", "name: a", "") + label("north", "name: a, zone: north-", "") +
		y.crate("a", "name: a, material: pine, note: "+observed("label/a", "text")+
			", password: {$from: secret/label, key: pin}", "")
	sp.Mentions(sp.RunWithInput(manifests, "plan", "-f", "-"), `note: "oak"`)
	sp.Apply(manifests, "--wait")
	sp.Equal("the crate", y.has("a", "Note", "Password")(), `"oak" "first-pin-code"`)
	sp.Equal("the folder", sp.Field("site/here", ".status.atProvider.folder"), y.dir)
	sp.Equal("the other zone", sp.Field("label.data.yard/north", ".status.atProvider.text"), "birch")
	sp.Equal("the masked result", sp.Get("secret/label").GetStringData()["token"], "masked-token")

	revision := sp.Revision()
	sp.AwaitPolls(5)
	sp.Equal("the revision after five polls", sp.Revision(), revision)
	y.put("a.label", `{"Text": "oak", "Pin": "second-pin-code", "Token": "masked-token"}`)
	sp.Eventually("the password", `"second-pin-code"`, y.has("a", "Password"))
	y.put("a.label", `{"Text": "elm", "Pin": "second-pin-code"}`)
	sp.Eventually("the note", `"elm"`, y.has("a", "Note"))

	// A read that fails changes nothing for the users of the last answer.
	y.remove("a.label")
	sp.Mentions(sp.AwaitSynced("label/a", "ReconcileError"), "No label")
	y.set("a", "Note", `"by hand"`)
	sp.Eventually("the note", `"elm"`, y.has("a", "Note"))

	y.put("b.label", `{"Text": "ash", "Pin": "third-pin-code"}`)
	edited := label("a", "name: b", "writeConnectionSecretToRef: {name: label}")
	sp.Equal("the plan", sp.PlanSteps(edited), "none a\nupdate a edition note password?")
	sp.Apply(edited, "--wait")
	sp.Eventually("the crate", `"ash" "third-pin-code"`, y.has("a", "Note", "Password"))
	neverShows(sp, "first-pin-code", "second-pin-code", "third-pin-code", "masked-token")

	exported, err := sp.Client.ExportRecords(t.Context(),
		&apiv1.ExportRecordsRequest{Resources: []*apiv1.ResourceRef{e2e.Ref("label/a")}})
	sp.Must(err)
	sp.Mentions(exported.GetResults()[0].GetError(), "it is a data source")
	described, err := sp.Client.ConvertRecords(t.Context(), &apiv1.ConvertRecordsRequest{Kind: "label"})
	sp.Must(err)
	sp.Mentions(described.GetDescription(), `"name":"prefix"`)

	sp.Mentions(sp.RunFailing("", "delete", "label/a"), "in use by crate/a")
	sp.Run("delete", "site/here", "label/same", "label/north")
	sp.Equal("the external resources", y.ids(), "a")
}

func TestADataSourceWaitsForItsInputsAndGivesNoConsent(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t, "SETPOINT_POLL=200ms")
	startYard(sp, "", nil)
	y := newYard(sp, "default")
	y.put("a.label", `{"Text": "oak"}`)
	manifests := y.crate("first", "name: first, material: pine", "") +
		label("late", "name: a, prefix: "+observed("crate/first", "id"), "") +
		label("after", "name: a", "dependsOn: [crate/first]") +
		y.crate("second", "name: second, material: "+observed("label/after", "text")+
			", note: "+observed("label/late", "text"), "replacePolicy: Replace")
	sp.Mentions(sp.PlanSteps(manifests), "none late\n", "none after\n", "create second material? name note?")
	sp.Apply(manifests, "--wait", "--delete-data")
	sp.Equal("the crate", y.has("second", "Material", "Note")(), `"oak" "firstoak"`)

	y.put("a.label", `{"Text": "elm"}`)
	sp.AwaitSynced("crate/second", "AwaitingApproval")
	sp.Equal("the deletes", fmt.Sprint(y.journal("delete")), "[]")

	sp.Apply(e2e.Secret("word", "hush")+label("secret", "name: a, prefix: "+fmt.Sprintf(secretRef, "word"),
		"writeConnectionSecretToRef: {name: label}"), "--wait")
	sp.Equal("the result of a secret argument", sp.Get("secret/label").GetStringData()["text"], "hushelm")
	neverShows(sp, "hush", hex.EncodeToString([]byte("hushelm")))

	sp.Equal("the plan of a bad name", sp.PlanSteps(label("bad", "name: a/b", "")), "blocked bad ReconcileError")
	sp.Mentions(sp.RunFailing(label(e2e.WithExternalName("bad", "a"), "name: a, text: b",
		"deletionPolicy: Orphan, managementPolicies: [Observe], ignoreFields: [name], replacePolicy: Replace, "+
			"ifMissing: Hold"), "apply", "-f", "-"),
		"deletionPolicy: does not apply to a read-only kind", "managementPolicies: does not", "ignoreFields: does not",
		"replacePolicy: does not", "ifMissing: does not", `external-name"]: does not`, "text: unknown field")
	sp.Mentions(sp.RunFailing("", "discover", "label"), "read-only kind")
	sp.Mentions(sp.Run("explain", "poster"), "resource type yard_poster")
	sp.Mentions(sp.Run("explain", "poster.data.yard"), "data source yard_poster")
}

func TestWhoMayReadADataSource(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	startYard(sp, "config: {required: false}", []string{"--plugin-env", "YARD_TYPES=none"})
	y := &yard{sp, "default", t.TempDir()}
	sp.Apply(y.config("sharedWith: {namespaces: [team]}"))
	as := func(flags ...string) []string {
		token := sp.Run(append([]string{"token", "create", "--role", "editor", "-A"}, flags...)...)
		return []string{"apply", "-f", "-", "--wait", "--token", strings.TrimSpace(token)}
	}
	editor := as()
	sp.RunWithInput(site, editor...)
	sp.Equal("the folder", sp.Field("site/here", ".status.atProvider.folder"), y.dir)

	// An admin's --adopt leaves nothing pending that would keep an editor from changing it.
	y.put("a.label", `{"Text": "oak"}`)
	sp.Apply(label("a", "name: a", ""), "--adopt", "--wait")
	sp.RunWithInput(label("a", "name: a, prefix: red", ""), editor...)

	inTeam := append(editor, "-n", "team")
	sp.Mentions(sp.RunFailing(site, inTeam...), "without a ProviderConfig", `"configs"`)
	shared := label("a", "name: a", "providerConfigRef: {name: default, namespace: default}")
	sp.Mentions(sp.RunFailing(shared, inTeam...), "through a shared ProviderConfig", `"configs"`)
	sp.RunWithInput(shared, append(as("--grant", "configs"), "-n", "team")...)
}
