// Package e2e tests Setpoint as it is deployed: the state service, two workers and
// the providers as separate processes, driven through the CLI, and judged by what
// is on the target.
package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
)

// The services run from a build with failpoints, and the CLI from one like the release's.
// Racing is nil unless the tests have the race detector, and then a build with it.
var (
	serviceBinary, releaseBinary string
	racing                       *string
)

// binaryFor returns what a test's services run from. The detector doubles the time that the
// suite takes, so only tests that between them reach all the services' parts get it, unless
// RACE is all or none. Those need no failpoint.
func binaryFor(t *testing.T) string {
	name, _, _ := strings.Cut(t.Name(), "/")
	if racing != nil && slices.Contains([]string{
		"TestQuickstartExistsAndGoesAway", "TestChangesByHandAreUndone", "TestNATSDeletedThingsComeBackWithoutAPoll",
		"TestSlowTargetDoesNotStarveAnother", "TestSlowCreateOutlivesItsWorkers", "TestNoWriteStartsAfterPauseOrFreezeHasReturned",
		"TestPlanIsInOrderAndChangesNothing", "TestOneTraceRunsFromApplyToReport", "TestAParentStaysUntilItsChildrenHaveGone",
		"TestCompositions", "TestANodeRunsPods", "TestBridgeNeverDoublesACreate",
	}, name) {
		return *racing
	}
	return serviceBinary
}

func TestMain(m *testing.M) { os.Exit(runTests(m)) }

func runTests(m *testing.M) int {
	dir, err := os.MkdirTemp("", "setpoint-e2e-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer func() { _ = os.RemoveAll(dir) }()
	serviceBinary, releaseBinary = filepath.Join(dir, "setpoint-failpoints"), filepath.Join(dir, "setpoint")

	builds := map[string][]string{serviceBinary: {"-tags=failpoints"}, releaseBinary: nil}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		switch os.Getenv("RACE") {
		case "all":
			builds[serviceBinary] = append(builds[serviceBinary], "-race")
		case "none":
		default:
			racing = new(filepath.Join(dir, "setpoint-race"))
			builds[*racing] = []string{"-race"}
		}
	}
	for binary, flags := range builds {
		if out, err := exec.Command("go", slices.Concat([]string{"build", "-o", binary}, flags, []string{"../../cmd/setpoint"})...).CombinedOutput(); err != nil {
			fmt.Fprintf(os.Stderr, "build setpoint: %v\n%s", err, out)
			return 1
		}
	}
	return pgtest.Main(m)
}
