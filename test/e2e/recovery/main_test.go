// These tests cover crashes, lost replies, outages, backups and restores.
package recovery_test

import (
	"os"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }
