package e2e

import (
	"strings"
	"syscall"
	"testing"
)

func TestBridgeRunsAProcessForEachConfiguration(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "SETPOINT_POLL=1h")
	flags := []string{"--plugin-env", "ALLOWED_*", "--plugin-env", "GIVEN=here"}
	bridge := w.startYard("", flags, "CLOUD_SECRET_KEY=hidden", "ALLOWED_KEY=shared", "HOME=/home/operator")
	one, two := w.newYard("one"), w.newYard("two")
	if starts := one.journal("start"); len(starts) > 0 {
		t.Errorf("a configuration that nothing uses has a process: %q", starts)
	}
	w.apply(one.crate("a", "material: oak", "")+one.crate("b", "material: oak", "")+two.crate("c", "material: oak", ""), "--wait")
	starts := one.journal("start")
	if len(starts) != 1 || one.pid() == two.pid() {
		t.Fatalf("the first configuration has the processes %q, and the second %d", starts, two.pid())
	}
	w.mentions(starts[0], "ALLOWED_KEY=shared", "GIVEN=here")
	for _, kept := range []string{"CLOUD_SECRET_KEY", "SETPOINT_", "/home/operator"} {
		if strings.Contains(starts[0], kept) {
			t.Errorf("the plugin has inherited %s", kept)
		}
	}

	w.check(syscall.Kill(one.pid(), syscall.SIGKILL))
	w.awaitExit(one.pid())
	w.apply(one.crate("a", "material: oak, note: again", ""), "--wait")
	w.equal("the writes", one.writes(), "2 created, 1 updated, 0 deleted")

	w.apply(secret("token", "wrong-token") + two.config("token: {$from: secret/token, key: password}"))
	w.mentions(w.awaitSynced("crate/c", "ReconcileError"), "configure the plugin yard: Refused: the token [redacted] is not known")
	w.neverShows("wrong-token")

	cut := w.newYard("cut")
	cut.put("hold", "")
	w.apply(cut.crate("d", "material: oak", ""))
	w.eventually("the writes", "1 created, 0 updated, 0 deleted", cut.writes)
	bridge.Kill()
	w.awaitExit(one.pid())
	_, err := w.Restart(t.Context(), bridge, "SETPOINT_PLUGIN_IDLE=100ms")
	w.check(err)
	w.apply(one.crate("a", "material: oak, note: idle", ""), "--wait")
	w.awaitExit(one.pid())
	w.run("delete", "crate/a", "crate/b", "--delete-data")
	w.equal("the things", one.ids(), "")
	w.awaitSynced("crate/d", "CreateOutcomeUnknown")
	w.equal("the writes of a create that lost its adapter", cut.writes(), "1 created, 0 updated, 0 deleted")
}
