// These tests cover running Setpoint: incident controls, telemetry, TLS, the API and its limits.
package operations_test

import (
	"os"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }
