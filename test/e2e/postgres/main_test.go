// These tests cover the postgres provider against a real server.
package postgres_test

import (
	"os"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }
