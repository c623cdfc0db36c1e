package terraform_test

import (
	"fmt"
	"testing"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/test/e2e"
)

func TestBridgeMasksSecretsThatThePluginDoesNotMark(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t, "SETPOINT_POLL=200ms")
	startYard(sp, "", nil)
	y := newYard(sp, "default")
	secrets := []string{"their-variable", "their-script", "from-a-secret", "set-by-hand"}
	y.put("board-a.json",
		`{"Text":"public","Environment":{"A":"their-variable"},"UserData":"#!/bin/sh\nlogin their-script"}`)
	sp.Apply(y.notice("Board", e2e.WithExternalName("watcher", "a"), "userData: other",
		"managementPolicies: [Observe, LateInitialize]"), "--wait")
	sp.Mentions(sp.Get("board/watcher").GetStatus(), `"text":"public"`, `"path":"userData"`)

	adopter := y.notice("Board", e2e.WithExternalName("a", "a"),
		"name: a, environment: {B: plain, C: "+fmt.Sprintf(secretRef, "word")+"}", "")
	sp.Apply(e2e.Secret("word", "from-a-secret"))
	sp.Lacks("the plan", sp.RunWithInput(adopter, "plan", "-f", "-", "-o", "json"), secrets...)
	y.put("fail", "refuse")
	sp.Apply(adopter)
	sp.Mentions(sp.AwaitSynced("board/a", "ReconcileError"), "cannot take the place of", "[redacted]")
	y.remove("fail")
	sp.Run("wait", "--for=condition=Ready", "board/a")
	const environment = `{"A":"their-variable","B":"plain","C":"from-a-secret"}`
	sp.Equal("the environment", y.has("board-a", "Environment")(), environment)
	sp.Mentions(sp.Get("board/a").GetSpec(), `"text":"public"`)

	y.set("board-a", "Environment", `{"A":"their-variable","B":"set-by-hand"}`)
	sp.Eventually("the environment", environment, y.has("board-a", "Environment"))
	sp.AwaitEvent("board/a", "corrected drift", "environment")
	neverShows(sp, secrets...)
}

func TestBridgeNeverShowsACredentialOfAProviderConfig(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	startYard(sp, "", nil)
	y := newYard(sp, "default")
	key := func() string {
		keys := y.journal("key")
		return keys[len(keys)-1]
	}
	watch := &apiv1.WatchRequest{Selector: &apiv1.Selector{Kind: "providerconfig"}, Cursor: sp.Revision()}

	sp.Apply(y.config("apiKey: first-plain-key")+y.crate("a", "material: oak", ""), "--wait")
	second := y.config("apiKey: second-plain-key")
	shown := sp.RunWithInput(second, "plan", "-f", "-", "-o", "json") + sp.Apply(second)
	exported := sp.Run("get", "providerconfig/default", "-o", "yaml")
	sp.Mentions(exported, "[redacted]")
	// What was shown can be applied again, and keeps the value.
	sp.Apply(exported)
	patched, err := sp.Client.Patch(t.Context(), &apiv1.PatchRequest{
		Ref: e2e.Ref("providerconfig/default"), Type: apiv1.PatchType_PATCH_TYPE_MERGE, Patch: `{"spec": {"retries": 2}}`,
	})
	sp.Must(err)
	shown += patched.String()
	sp.Run("reconcile", "crate/a")
	sp.Equal("the plugin's key", key(), "second-plain-key")
	sp.Mentions(sp.RunFailing((&yard{sp, "copy", y.dir}).config(`apiKey: "[redacted]"`), "apply", "-f", "-"),
		"only the placeholder")
	sp.Apply(y.crate("thief", "material: oak, note: {$from: providerconfig/default, path: spec.apiKey}", ""))
	sp.Mentions(sp.AwaitSynced("crate/thief", "ReconcileError"), "holds a credential")

	sp.Apply(y.config("apiKey: wrong-plain-key"))
	sp.AwaitEvent("crate/a", "the key [redacted] is not known")
	history, err := sp.Client.ListHistory(t.Context(), &apiv1.ListHistoryRequest{Ref: e2e.Ref("providerconfig/default")})
	sp.Must(err)
	shown += exported + history.String() + sp.Run("get", "providerconfig,crate", "-o", "json") +
		sp.Run("describe", "crate/a") + sp.Run("events")
	changes := 0
	for response, err := range sp.Client.Watch(t.Context(), watch) {
		sp.Must(err)
		shown += response.String()
		changes += len(response.GetChanges())
		if changes >= 4 {
			break
		}
	}
	sp.Lacks("the API", shown, "plain-key")

	sp.Apply(e2e.Secret("key", "key-in-a-secret") + e2e.Secret("place", y.dir) +
		e2e.Manifest(yardVersion, "ProviderConfig", "default",
			fmt.Sprintf("apiKey: "+secretRef+", endpoint: "+secretRef, "key", "place")))
	sp.Eventually("the plugin's key", "key-in-a-secret", key)
	sp.AwaitSynced("crate/a", "ReconcileSuccess")
	neverShows(sp, "key-in-a-secret")
}

func TestBridgeShowsAURLWithoutItsPassword(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	startYard(sp, "", nil)
	y := newYard(sp, "default")
	const address = "https://hook:their-password@example.com/in"
	y.put("board-a.json", `{"Text":"`+address+`"}`)
	watcher := y.notice("Board", e2e.WithExternalName("a", "a"), "",
		"managementPolicies: [Observe, LateInitialize], writeConnectionSecretToRef: {name: a}")
	sp.Apply(watcher, "--wait")
	sp.Mentions(sp.Get("board/a").GetStatus(), "https://hook:[redacted]@example.com/in")
	sp.Equal("the connection secret", sp.Get("secret/a").GetStringData()["text"], address)
	sp.Lacks("the plan", sp.RunWithInput(y.notice("Board", e2e.WithExternalName("b", "a"), "name: a, text: ours", ""),
		"plan", "-f", "-"), "their-password")

	sp.Apply(y.crate("copy", "material: oak, note: {$from: board/a, path: status.atProvider.text}", ""))
	sp.Mentions(sp.AwaitSynced("crate/copy", "ReconcileError"), "shown without its credential")
	neverShows(sp, "their-password")
}

func TestBridgeNeverShowsACredentialThatASpecHasInPlainText(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	startYard(sp, "", nil)
	y := newYard(sp, "default")
	board := func(password string) string {
		return y.notice("Board", "a", `name: a, text: "https://hook:plain-url@example.com", `+
			"environment: {LEVEL: debug, DB_PASSWORD: "+password+"}, "+
			"headers: [{name: Accept, value: anything}, {name: Authorization, value: "+password+"}]", "")
	}
	sp.Apply(board("plain-first"), "--wait")
	shown := sp.RunWithInput(board("plain-second"), "plan", "-f", "-", "-o", "json")
	sp.Apply(board("plain-second"), "--wait")

	exported := sp.Run("get", "board/a", "-o", "yaml")
	sp.Mentions(exported, "LEVEL: debug", "value: anything", "[redacted]")
	sp.Apply(exported, "--wait")
	sp.Run("patch", "board/a", "-p", `{"spec": {"forProvider": {"environment": {"LEVEL": "info"}}}}`)
	sp.Eventually("the environment", `{"DB_PASSWORD":"plain-second","LEVEL":"info"}`, y.has("board-a", "Environment"))
	sp.Mentions(y.has("board-a", "Text")(), "plain-url")
	sp.Mentions(y.has("board-a", "Headers")(), "plain-second")

	shown += exported + sp.Run("describe", "board/a") + sp.Run("history", "board/a", "-o", "json") + sp.Run("events")
	sp.Lacks("the API", shown, "plain-")
}
