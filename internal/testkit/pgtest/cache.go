package pgtest

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/setpoint/setpoint/internal/devstack/localpg"
	"github.com/setpoint/setpoint/internal/platform/scram"
	"github.com/setpoint/setpoint/internal/testkit/testbin"
)

// Copying an empty cluster takes a seventh of the CPU time of initdb, so empty clusters are cached in numbered slots
// under .tools/pgtest. A copy has the system identifier of its original. A slot is therefore used by one server of a
// test process at a time, so that the servers which exist together all have different identifiers. After changing
// how localpg runs initdb, remove the cache with make clean.
var slots struct {
	sync.Mutex
	inUse map[int]bool
}

// takeSlot reserves the lowest free slot, until release is called.
func takeSlot() (slot int, release func()) {
	slots.Lock()
	defer slots.Unlock()
	if slots.inUse == nil {
		slots.inUse = map[int]bool{}
	}
	for slots.inUse[slot] {
		slot++
	}
	slots.inUse[slot] = true
	return slot, func() {
		slots.Lock()
		defer slots.Unlock()
		delete(slots.inUse, slot)
	}
}

// copyEmptyCluster copies a slot's cluster to config.Dir, which must not exist yet. It fills an empty slot first.
func copyEmptyCluster(ctx context.Context, slot int, config localpg.Config) error {
	cache, err := cacheDir(ctx, config)
	if err != nil {
		return err
	}
	cached := filepath.Join(cache, strconv.Itoa(slot))
	if _, err := os.Stat(cached); !errors.Is(err, fs.ErrNotExist) {
		return copyTree(ctx, cached, config.Dir)
	}

	server, err := localpg.Start(ctx, localpg.Config{Dir: config.Dir, Settings: fastSettings(), Offline: config.Offline})
	if err != nil {
		return err
	}
	verifier, err := scram.New(server.Password(), fewIterations)
	if err == nil {
		err = execute(server, "ALTER ROLE CURRENT_USER PASSWORD '"+verifier+"'")
	}
	if err := errors.Join(err, server.Stop(), os.Remove(server.LogFile())); err != nil {
		return err
	}
	return store(ctx, config.Dir, cached)
}

// cacheDir returns the folder of the slots for this user and this build of Postgres.
func cacheDir(ctx context.Context, config localpg.Config) (string, error) {
	bin, err := localpg.Find(ctx, config)
	if err != nil {
		return "", err
	}
	program, err := os.Stat(filepath.Join(bin, "postgres"))
	if err != nil {
		return "", err
	}
	key := sha256.Sum256(fmt.Appendln(nil, bin, program.Size(), program.ModTime().UnixNano(), os.Geteuid(),
		fewIterations))
	return testbin.CacheDir("pgtest", fmt.Sprintf("%x", key[:8]))
}

// store puts a copy of a cluster in its slot with a rename, so that other processes see all of it or nothing.
func store(ctx context.Context, cluster, cached string) error {
	staging, err := os.MkdirTemp(filepath.Dir(cached), "staging-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(staging) }()
	staged := filepath.Join(staging, "cluster")
	if err := copyTree(ctx, cluster, staged); err != nil {
		return err
	}
	// Another process may have filled the slot in the meantime.
	if err := os.Rename(staged, cached); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// copyTree keeps owners and modes, which Postgres checks.
func copyTree(ctx context.Context, from, to string) error {
	if out, err := exec.CommandContext(ctx, "cp", "-pR", from, to).CombinedOutput(); err != nil {
		return fmt.Errorf("copy %s: %w: %s", from, err, out)
	}
	return nil
}
