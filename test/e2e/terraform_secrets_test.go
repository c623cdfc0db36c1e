package e2e

import (
	"fmt"
	"strings"
	"testing"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func (w *world) lacks(what, text string, secrets ...string) {
	w.t.Helper()
	for _, secret := range secrets {
		if strings.Contains(text, secret) {
			w.t.Errorf("%s shows %q:\n%s", what, secret, text)
		}
	}
}

func TestBridgeMasksSecretsThatThePluginDoesNotMark(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "SETPOINT_POLL=200ms")
	w.startYard("", nil)
	y := w.newYard("default")
	secrets := []string{"their-variable", "their-script", "from-a-secret", "set-by-hand"}
	y.put("board-a.json", `{"Text":"public","Environment":{"A":"their-variable"},"UserData":"#!/bin/sh\nlogin their-script"}`)
	w.apply(y.notice("Board", named("watcher", "a"), "userData: other", "managementPolicies: [Observe, LateInitialize]"), "--wait")
	w.mentions(w.get("board/watcher").GetStatus(), `"text":"public"`, `"path":"userData"`)

	adopter := y.notice("Board", named("a", "a"), "name: a, environment: {B: plain, C: "+fmt.Sprintf(secretRef, "word")+"}", "")
	w.apply(secret("word", "from-a-secret"))
	w.lacks("the plan", w.feed(adopter, "plan", "-f", "-", "-o", "json"), secrets...)
	y.put("fail", "refuse")
	w.apply(adopter)
	w.mentions(w.awaitSynced("board/a", "ReconcileError"), "cannot take the place of", "[redacted]")
	y.remove("fail")
	w.run("wait", "--for=condition=Ready", "board/a")
	const environment = `{"A":"their-variable","B":"plain","C":"from-a-secret"}`
	w.equal("the environment", y.has("board-a", "Environment")(), environment)
	w.mentions(w.get("board/a").GetSpec(), `"text":"public"`)

	y.set("board-a", "Environment", `{"A":"their-variable","B":"set-by-hand"}`)
	w.eventually("the environment", environment, y.has("board-a", "Environment"))
	w.awaitEvent("board/a", "corrected drift", "environment")
	w.neverShows(secrets...)
}

func TestBridgeNeverShowsACredentialOfAProviderConfig(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.startYard("", nil)
	y := w.newYard("default")
	key := func() string {
		keys := y.journal("key")
		return keys[len(keys)-1]
	}
	watch := &apiv1.WatchRequest{Selector: &apiv1.Selector{Kind: "providerconfig"}, Cursor: w.revision()}

	w.apply(y.config("apiKey: first-plain-key")+y.crate("a", "material: oak", ""), "--wait")
	second := y.config("apiKey: second-plain-key")
	shown := w.feed(second, "plan", "-f", "-", "-o", "json") + w.apply(second)
	exported := w.run("get", "providerconfig/default", "-o", "yaml")
	w.mentions(exported, "[redacted]")
	// What was shown can be applied again, and keeps the value.
	w.apply(exported)
	patched, err := w.Client.Patch(t.Context(), &apiv1.PatchRequest{
		Ref: ref("providerconfig/default"), Type: apiv1.PatchType_PATCH_TYPE_MERGE, Patch: `{"spec": {"retries": 2}}`,
	})
	w.check(err)
	shown += patched.String()
	w.run("reconcile", "crate/a")
	w.equal("the plugin's key", key(), "second-plain-key")
	w.mentions(w.refused((&yard{w, "copy", y.dir}).config(`apiKey: "[redacted]"`), "apply", "-f", "-"), "only the placeholder")
	w.apply(y.crate("thief", "material: oak, note: {$from: providerconfig/default, path: spec.apiKey}", ""))
	w.mentions(w.awaitSynced("crate/thief", "ReconcileError"), "holds a credential")

	w.apply(y.config("apiKey: wrong-plain-key"))
	w.awaitEvent("crate/a", "the key [redacted] is not known")
	history, err := w.Client.ListHistory(t.Context(), &apiv1.ListHistoryRequest{Ref: ref("providerconfig/default")})
	w.check(err)
	shown += exported + history.String() + w.run("get", "providerconfig,crate", "-o", "json") + w.run("describe", "crate/a") + w.run("events")
	changes := 0
	for response, err := range w.Client.Watch(t.Context(), watch) {
		w.check(err)
		shown += response.String()
		if changes += len(response.GetChanges()); changes >= 4 {
			break
		}
	}
	w.lacks("the API", shown, "plain-key")

	w.apply(secret("key", "key-in-a-secret") + secret("place", y.dir) +
		managed(yardVersion, "ProviderConfig", "default", fmt.Sprintf("apiKey: "+secretRef+", endpoint: "+secretRef, "key", "place")))
	w.eventually("the plugin's key", "key-in-a-secret", key)
	w.awaitSynced("crate/a", "ReconcileSuccess")
	w.neverShows("key-in-a-secret")
}

func TestBridgeShowsAURLWithoutItsPassword(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.startYard("", nil)
	y := w.newYard("default")
	const address = "https://hook:their-password@example.com/in"
	y.put("board-a.json", `{"Text":"`+address+`"}`)
	watcher := y.notice("Board", named("a", "a"), "", "managementPolicies: [Observe, LateInitialize], writeConnectionSecretToRef: {name: a}")
	w.apply(watcher, "--wait")
	w.mentions(w.get("board/a").GetStatus(), "https://hook:[redacted]@example.com/in")
	w.equal("the connection secret", w.get("secret/a").GetStringData()["text"], address)
	w.lacks("the plan", w.feed(y.notice("Board", named("b", "a"), "name: a, text: ours", ""), "plan", "-f", "-"), "their-password")

	w.apply(y.crate("copy", "material: oak, note: {$from: board/a, path: status.atProvider.text}", ""))
	w.mentions(w.awaitSynced("crate/copy", "ReconcileError"), "shown without its credential")
	w.neverShows("their-password")
}
