// These tests cover ownership, protection, and the approval that a destructive step needs.
package consent_test

import (
	"os"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }
