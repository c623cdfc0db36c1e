package localnats

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// lockGrace allows for an owner that was just killed and is still exiting.
const lockGrace = time.Second

// lockDir creates dir and locks it until the lock is closed. JetStream has no lock of its own, and two servers on
// one store would corrupt it.
func lockDir(ctx context.Context, dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("%w; choose a folder that you can write to", err)
	}
	lock := flock.New(filepath.Join(dir, "owner.lock"))
	waiting, cancel := context.WithTimeout(ctx, lockGrace)
	defer cancel()
	_, err := lock.TryLockContext(waiting, pollInterval)
	switch {
	case err == nil:
		return lock, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("%w by a running server; stop that one or choose another folder", ErrDirInUse)
	default:
		return nil, fmt.Errorf("lock %s: %w; choose a folder that you can write to", lock.Path(), err)
	}
}
