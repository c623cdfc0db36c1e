package operations_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/test/e2e"
)

func TestADeletePastTheLimitIsCheckedWholeAndGoesInBatches(t *testing.T) {
	t.Parallel()
	const total = limits.RequestResources + 2
	sp := e2e.StartWithSim(t, "SETPOINT_LOG_LEVEL=info")
	var manifests strings.Builder
	for i := range limits.RequestResources {
		manifests.WriteString(e2e.Secret(fmt.Sprint("s", i), "x"))
	}
	sp.Apply(manifests.String())
	// The user is listed after its Secret, in another batch.
	user := e2e.Widget("user", "forProvider: {password: {$from: secret/a, key: password}}")
	sp.Apply(e2e.Secret("a", "x")+user, "--wait")

	refusal := sp.RunFailing("", "delete", "secret", "--all")
	if !strings.Contains(refusal, "a: is in use by widget/user") || !strings.Contains(refusal, "None of the 10001") {
		t.Errorf("got %q", refusal)
	}
	if deleted := strings.Count(sp.Run("delete", "secret,widget", "--all"), " deleted\n"); deleted != total {
		t.Errorf("%d of %d resources were deleted", deleted, total)
	}
	if left := sp.Run("get", "secret,widget", "-o", "name"); left != "" {
		t.Errorf("these are left:\n%s", left)
	}
	if writes := sp.SimWrites("user"); !strings.Contains(writes, "delete") {
		t.Errorf("the target had these writes:\n%s", writes)
	}
}

func TestATreeStopsAtItsDepthAndSaysWhereItGoesOn(t *testing.T) {
	t.Parallel()
	const length = 60
	sp := e2e.StartWithSim(t)
	manifests := e2e.Widget("w0", "forProvider: {}")
	for i := 1; i < length; i++ {
		manifests += e2e.Widget(fmt.Sprint("w", i),
			fmt.Sprintf("forProvider: {data: {v: {$from: widget/w%d, path: metadata.name}}}", i-1))
	}
	sp.Apply(manifests)
	tree := sp.Run("tree", "widget/w0")
	if strings.Count(tree, "needed by") != 50 || !strings.Contains(tree, "/w50 (its own tree shows more)") {
		t.Errorf("got:\n%s", tree)
	}
}
