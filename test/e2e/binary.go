package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/testbin"
)

// testsWithRaceDetector run their services under the race detector. It would double the time of the whole suite, so
// these were chosen to reach all parts of the services between them. None needs a failpoint.
var testsWithRaceDetector = []string{
	"TestQuickstartExistsAndGoesAway",
	"TestChangesByHandAreUndone",
	"TestNATSDeletedResourcesComeBackWithoutAPoll",
	"TestSlowTargetDoesNotStarveAnother",
	"TestSlowCreateOutlivesItsWorkers",
	"TestNoWriteStartsAfterPauseOrFreezeHasReturned",
	"TestPlanIsInOrderAndChangesNothing",
	"TestOneTraceRunsFromApplyToReport",
	"TestAParentStaysUntilItsChildrenHaveGone",
	"TestCompositions",
	"TestANodeRunsPods",
	"TestBridgeNeverRepeatsACreate",
}

// ServiceBinary returns the build of setpoint that a test's services run from. The CLI always runs from a build like
// the release's. RACE=some gives the race detector to the services of testsWithRaceDetector, and RACE=all to all.
func ServiceBinary(t *testing.T) string {
	t.Helper()
	name, _, _ := strings.Cut(t.Name(), "/")
	switch mode := os.Getenv("RACE"); {
	case mode == "all":
		return testbin.Setpoint(t, failpointsTag, "-race")
	case mode == "some" && slices.Contains(testsWithRaceDetector, name):
		return testbin.Setpoint(t, "-race")
	}
	return FailpointsBinary(t)
}

const failpointsTag = "-tags=failpoints"

// FailpointsBinary returns a build of setpoint that obeys SETPOINT_FAILPOINT.
func FailpointsBinary(t *testing.T) string {
	t.Helper()
	return testbin.Setpoint(t, failpointsTag)
}
