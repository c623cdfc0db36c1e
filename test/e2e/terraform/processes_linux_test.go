package terraform_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/setpoint/setpoint/test/e2e"
)

func TestBridgeRunsAProcessForEachConfiguration(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t, "SETPOINT_POLL=1h")
	flags := []string{"--plugin-env", "ALLOWED_*", "--plugin-env", "GIVEN=here"}
	bridge := startYard(sp, "", flags, "CLOUD_SECRET_KEY=hidden", "ALLOWED_KEY=shared", "HOME=/home/operator")
	one, two := newYard(sp, "one"), newYard(sp, "two")
	if starts := one.journal("start"); len(starts) > 0 {
		t.Errorf("a configuration that nothing uses has a process: %q", starts)
	}
	sp.Apply(one.crate("a", "material: oak", "")+one.crate("b", "material: oak", "")+
		two.crate("c", "material: oak", ""), "--wait")
	starts := one.journal("start")
	if len(starts) != 1 || one.pid() == two.pid() {
		t.Fatalf("the first configuration has the processes %q, and the second %d", starts, two.pid())
	}
	sp.Mentions(starts[0], "ALLOWED_KEY=shared", "GIVEN=here")
	for _, kept := range []string{"CLOUD_SECRET_KEY", "SETPOINT_", "/home/operator"} {
		if strings.Contains(starts[0], kept) {
			t.Errorf("the plugin has inherited %s", kept)
		}
	}

	sp.Must(syscall.Kill(one.pid(), syscall.SIGKILL))
	awaitExit(sp, one.pid())
	sp.Apply(one.crate("a", "material: oak, note: again", ""), "--wait")
	sp.Equal("the writes", one.writes(), "2 created, 1 updated, 0 deleted")

	sp.Apply(e2e.Secret("token", "wrong-token") + two.config("token: {$from: secret/token, key: password}"))
	sp.Mentions(sp.AwaitSynced("crate/c", "ReconcileError"),
		"configure the plugin yard: Refused: the token [redacted] is not known")
	neverShows(sp, "wrong-token")

	cut := newYard(sp, "cut")
	cut.put("hold", "")
	sp.Apply(cut.crate("d", "material: oak", ""))
	sp.Eventually("the writes", "1 created, 0 updated, 0 deleted", cut.writes)
	bridge.Kill()
	awaitExit(sp, one.pid())
	_, err := sp.Restart(t.Context(), bridge, "SETPOINT_PLUGIN_IDLE=100ms")
	sp.Must(err)
	sp.Apply(one.crate("a", "material: oak, note: idle", ""), "--wait")
	awaitExit(sp, one.pid())
	sp.Run("delete", "crate/a", "crate/b", "--delete-data")
	sp.Equal("the external resources", one.ids(), "")
	sp.AwaitSynced("crate/d", "CreateOutcomeUnknown")
	sp.Equal("the writes of a create that lost its adapter", cut.writes(), "1 created, 0 updated, 0 deleted")
}
