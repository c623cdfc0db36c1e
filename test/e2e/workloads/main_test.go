// These tests cover node agents, Pods and the workload kinds.
package workloads_test

import (
	"os"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }
