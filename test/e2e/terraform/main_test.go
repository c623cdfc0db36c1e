// These tests cover the Terraform bridge, with a test plugin and, behind build tags, with real ones.
package terraform_test

import (
	"os"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }
