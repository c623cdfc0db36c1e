package terraform_test

import (
	"strings"
	"testing"

	"github.com/setpoint/setpoint/test/e2e"
)

func TestBuiltValuesFollowTheirSources(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	startYard(sp, "", nil)
	platform, team := &yard{sp, "default", t.TempDir()}, newYard(sp, "default")
	base := func(note, sharedWith string) string {
		return platform.config("") + platform.crate("base", "name: base, material: oak, note: "+note,
			"sharedWith: {namespaces: ["+sharedWith+"]}")
	}
	const note = "{$from: crate/base, namespace: platform, path: status.atProvider.note}"
	user := team.crate("user", "name: user, material: oak, note: {$join: [on, ' ', "+note+"]}, "+
		"tags: {login: {$json: {at: "+note+", password: {$from: secret/login, key: password}}}}", "")
	editor := strings.TrimSpace(sp.Run("token", "create", "--role", "editor"))

	sp.Apply(base("first", "elsewhere"), "-n", "platform", "--wait")
	sp.Apply(e2e.Secret("login", "the-first-password"))
	sp.Mentions(sp.RunFailing(user, "apply", "-f", "-", "--token", editor), "is not shared with the namespace default")
	sp.Apply(base("first", "default"), "-n", "platform", "--wait")
	sp.Apply(user, "--wait", "--token", editor)
	has := team.has("user", "Note", "Tags")
	sp.Equal("the crate", has(), `"on first" {"login":"{\"at\":\"first\",\"password\":\"the-first-password\"}"}`)

	sp.Mentions(sp.PlanSteps(base("second", "default"), "-n", "platform"),
		"update base edition note", "update user edition note?")
	sp.Apply(base("second", "default"), "-n", "platform", "--wait")
	sp.Apply(e2e.Secret("login", "the-second-password"), "--wait")
	sp.Equal("the crate", has(), `"on second" {"login":"{\"at\":\"second\",\"password\":\"the-second-password\"}"}`)

	team.set("user", "Tags", `{"login": "by hand"}`)
	sp.EventuallyMentions("the tags", has, "the-second-password")
	sp.Lacks("the status", sp.Run("describe", "crate/user"), "the-first-password", "the-second-password")
	neverShows(sp, "the-first-password", "the-second-password")
	sp.Mentions(sp.RunFailing("", "delete", "crate/base", "-n", "platform", "--delete-data"), "is in use")
	cycle := team.crate("user", "name: user, material: oak, note: {$join: [{$from: crate/user, path: spec.x}]}", "")
	sp.Mentions(sp.RunFailing(cycle, "apply", "-f", "-"), "cycle")
}
