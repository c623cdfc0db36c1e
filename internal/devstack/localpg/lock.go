package localpg

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const (
	pollInterval = 10 * time.Millisecond

	// ownerGrace covers an owner that was just killed and is still exiting.
	ownerGrace = time.Second
	// childGrace covers an immediate shutdown, which Postgres bounds at 5 s.
	childGrace = 30 * time.Second
)

// locks distinguish a Dir that is in use from one whose server is exiting.
//
// Process IDs cannot: they are reused, and a zombie looks alive for as long as
// nobody reaps it. The kernel drops an flock when its last holder exits.
type locks struct {
	owner *os.File // Held by this process alone.
	child *os.File // Inherited by initdb, the postmaster and every backend.
}

// lockDir returns once no process of an earlier Start is left in dir.
func lockDir(ctx context.Context, dir string) (*locks, error) {
	owner, err := lockFile(ctx, filepath.Join(dir, ownerLockFile), ownerGrace)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("%w by a running server; stop that one or choose another folder", ErrDirInUse)
	}
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, childLockFile)
	child, err := lockFile(ctx, path, childGrace)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = fmt.Errorf("%w by what is left of an earlier server; end the processes that have %s open", ErrDirInUse, path)
	}
	if err != nil {
		_ = owner.Close()
		return nil, err
	}
	return &locks{owner: owner, child: child}, nil
}

// release only closes the files. Unlocking would also take the lock from
// backends that outlive a killed postmaster.
func (l *locks) release() {
	_ = l.child.Close()
	_ = l.owner.Close()
}

// lockFile locks a file. It returns EWOULDBLOCK if the file is still locked after the timeout.
func lockFile(ctx context.Context, path string, timeout time.Duration) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("%w; choose a folder that you can write to", err)
	}
	deadline := time.Now().Add(timeout)
	for {
		err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return f, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) && time.Now().Before(deadline) {
			select {
			case <-time.After(pollInterval):
				continue
			case <-ctx.Done():
				err = context.Cause(ctx)
			}
		}
		_ = f.Close()
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
}
