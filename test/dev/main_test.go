// Package dev runs the real binary's dev and serve as people do, and judges
// them by files, processes and the playground.
//
// Each test has a home folder of its own, so none can see a dev of the person who
// runs it, and nothing is downloaded.
package dev_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/devstack/localpg"
	"github.com/setpoint/setpoint/internal/testkit/testbin"
)

const (
	checkout = "../.."
	// patience bounds one wait on a busy machine.
	patience = 2 * time.Minute
)

// programs is set once, before any test.
var programs struct{ setpoint, postgresBin string }

func TestMain(m *testing.M) {
	flag.Parse()
	if testing.Short() {
		fmt.Println("skipped: these tests need the built binary")
		return
	}
	if err := prepare(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func prepare() (err error) {
	if programs.postgresBin, err = localpg.Find(context.Background(), localpg.Config{Offline: true}); err != nil {
		return err
	}
	programs.setpoint, err = testbin.Path("cmd/setpoint", "setpoint")
	return err
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s", patience, what)
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
