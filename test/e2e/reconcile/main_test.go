// These tests cover the reconcile loop: applying, planning, management policies, adoption, lanes and rate limits.
package reconcile_test

import (
	"os"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }
