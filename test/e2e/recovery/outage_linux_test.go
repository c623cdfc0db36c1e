//go:build outages

package recovery_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/devstack/localpg"
	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/test/e2e"
)

// openDir returns a folder that the account which runs Postgres can enter.
func openDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "setpoint-outage-")
	if err = errors.Join(err, os.Chmod(dir, 0o755)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// smallDisk mounts a tmpfs. fill uses up what is left of it, until free is called.
func smallDisk(t *testing.T) (dir string, fill func() (free func())) {
	t.Helper()
	own, _ := os.Readlink("/proc/self/ns/mnt") // Without /proc, the variable is empty too.
	if outer := os.Getenv("SETPOINT_OUTER_MOUNTS"); outer == "" || outer == own {
		t.Fatal("this test mounts a tmpfs, and needs a mount namespace of its own; run it with `make test-outages`")
	}
	dir = openDir(t)
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=96m"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	return dir, func() func() {
		ballast := filepath.Join(dir, "ballast")
		if err := os.WriteFile(ballast, make([]byte, 96<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("the disk is not full: %v", err)
		}
		return func() { _ = os.Remove(ballast) }
	}
}

func serverIn(t *testing.T, dir string) *localpg.Server {
	t.Helper()
	server, err := localpg.Start(t.Context(), localpg.Config{Dir: filepath.Join(dir, "postgres"), Offline: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Stop() }) // It may have crashed.
	return server
}

// serverWithItsWALIn starts a Postgres whose data is elsewhere.
func serverWithItsWALIn(t *testing.T, disk string) *localpg.Server {
	t.Helper()
	dir := openDir(t)
	server := serverIn(t, dir)
	wal := filepath.Join(e2e.Query(t, server.URL("postgres"), "SHOW data_directory"), "pg_wal")
	err := errors.Join(server.Stop(), exec.Command("mv", wal, disk).Run(), os.Symlink(filepath.Join(disk, "pg_wal"), wal))
	if err != nil {
		t.Fatal(err)
	}
	return serverIn(t, dir)
}

func TestOutageOfAFullDisk(t *testing.T) {
	disk, fill := smallDisk(t)
	server := serverIn(t, disk)
	sp := e2e.StartWith(t, stack.Options{Binary: e2e.ServiceBinary(t), DatabaseURL: server.URL("postgres")})
	sp.AddProvider("sim")
	free := fill()
	awaitWarning(sp, "store_disk_full", "warning: the store's disk is full")
	var noise strings.Builder
	for range 4000 {
		noise.WriteString(rand.Text())
	}
	large := e2e.Widget("large", "forProvider: {data: {noise: x"+noise.String()+"}}")
	sp.Mentions(sp.RunFailing(large, "apply", "-f", "-"), "the store's disk is full", "No space left on device")

	free()
	sp.Apply(large, "--wait")
	awaitNoWarning(sp)
}

func TestOutageOfAFullWAL(t *testing.T) {
	disk, fill := smallDisk(t)
	url := serverWithItsWALIn(t, disk).URL("postgres")
	s, err := stack.Start(t.Context(), stack.Options{Binary: e2e.ServiceBinary(t), Dir: t.TempDir(), DatabaseURL: url})
	if err != nil {
		t.Fatal(err)
	}
	sp := &e2e.Setpoint{Stack: s, T: t}
	t.Cleanup(sp.StopAndCheckLogs)
	// The next write needs a new segment, for which there is no room.
	fill()
	e2e.Query(t, url, "SELECT pg_switch_wal()")
	sp.Mentions(sp.RunFailing("{apiVersion: v1, kind: Secret, metadata: {name: a}}", "apply", "-f", "-"),
		"is full", "pg_wal")
	sp.Mentions(sp.RunFailing("", "status"), "is full", "pg_wal")
}

func TestOutageOfTheClock(t *testing.T) {
	libraries, _ := filepath.Glob("/usr/lib/*/faketime/libfaketime.so.1") // The pattern is well formed.
	if len(libraries) == 0 {
		t.Fatal("libfaketime is missing; install Debian's faketime")
	}
	dir := openDir(t)
	bin := pgtest.Server(t, nil).BinDir()
	offsetFile := filepath.Join(dir, "offset")
	setClock := func(offset time.Duration) {
		err := os.WriteFile(offsetFile+".new", fmt.Appendf(nil, "%+.0f\n", offset.Seconds()), 0o644)
		if err = errors.Join(err, os.Rename(offsetFile+".new", offsetFile)); err != nil {
			t.Fatal(err)
		}
	}
	setClock(0)
	for _, program := range []string{"initdb", "postgres"} {
		script := fmt.Sprintf(
			"#!/bin/sh\nLD_PRELOAD=%s FAKETIME_TIMESTAMP_FILE=%s FAKETIME_NO_CACHE=1 DONT_FAKE_MONOTONIC=1 exec %s \"$@\"\n",
			libraries[0], offsetFile, filepath.Join(bin, program))
		if err := os.WriteFile(filepath.Join(dir, program), []byte(script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("SETPOINT_POSTGRES_BIN", dir)
	workUnderAWrongClock(t, pgtest.Server(t, nil).URL("postgres"), setClock)
}
