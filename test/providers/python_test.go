//go:build examples

package providers_test

import (
	"strings"
	"testing"
)

func TestThePythonExampleConformsAndConverges(t *testing.T) {
	term := newTerminal(t, "provider-python")
	expectLines(t, term.follow(pythonSection),
		"ok    link/current has no difference after update", "link.links.example.com/current created", "releases/1")
	const link = "/tmp/setpoint-links/current"

	term.run("ln -sfn elsewhere " + link + " && bin/setpoint reconcile link/current")
	term.prints("readlink "+link, "releases/1\n")
	term.run("bin/setpoint apply -f examples/provider-python/update.yaml --wait")
	term.prints("readlink "+link, "releases/2\n")

	// A file that has taken the link's place is someone's data.
	term.run("rm " + link + " && echo theirs >" + link)
	term.fails("bin/setpoint reconcile link/current", "move it away")
	term.prints("cat "+link, "theirs\n")

	term.run("rm " + link + " && bin/setpoint reconcile link/current")
	term.prints("readlink "+link, "releases/2\n")
	term.run("bin/setpoint delete link/current")
	term.prints("ls -A /tmp/setpoint-links", "")
}

func TestThePythonScriptPlansAppliesWaitsAndDeletesOverHTTP(t *testing.T) {
	term := newTerminal(t, "http-python")
	term.sourced = ". .setpoint/env\n"
	// These flags leave it only the standard library.
	term.prints("python3 -I -S examples/http-python/widget.py", "plan: PLAN_ACTION_CREATE\napply: OUTCOME_CREATED\n"+
		"ready: {'serial': 9007199254740993}\nplan: PLAN_ACTION_NONE\ndeleted\n")
	term.prints(`grep from-python .setpoint/sim.journal | cut -d '"' -f 4`, "create\ndelete\n")
	term.fails("SETPOINT_TOKEN=wrong python3 -I -S examples/http-python/widget.py", "UNAUTHENTICATED")
}

func TestTheCurlCommandsOfTheAPIGuideWork(t *testing.T) {
	_, block, _ := strings.Cut(read(t, repository+"/docs/guides/api.md"), "```text\n")
	block, _, _ = strings.Cut(block, "```")
	printed := newTerminal(t, "http-python").run(block)
	if strings.Contains(printed, `{"error":`) || !strings.Contains(printed, "OUTCOME_DELET") {
		t.Errorf("the commands printed:\n%s", printed)
	}
}
