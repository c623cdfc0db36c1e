// Package devenv lets the command line find a running `setpoint dev`.
//
// A dev holds a lock on its data folder while it runs, and writes its address and token to the file "env" there.
// Only a locked folder is trusted, so the files of a dev that was killed are ignored.
package devenv

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/keyfile"
)

const envFile = "env"

// DefaultDir returns the default data folder.
func DefaultDir() (string, error) {
	base, err := userDir("XDG_DATA_HOME", ".local/share")
	if err != nil {
		return "", fmt.Errorf("choose a data folder: %w; pass --data-dir", err)
	}
	return filepath.Join(base, "setpoint", "dev"), nil
}

func userDir(variable, belowHome string) (string, error) {
	if dir := os.Getenv(variable); filepath.IsAbs(dir) {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(home, belowHome), nil
}

// Dir is a data folder that this process holds.
type Dir struct {
	path  string
	lock  *flock.Flock
	entry string
}

// Open creates the folder if need be, locks it, and removes an env file that an
// earlier dev left. It fails if another dev holds the folder.
func Open(dir string) (*Dir, error) {
	path, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(path, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("create the data folder: %w; pass another --data-dir", err)
	}
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	d := &Dir{path: path, lock: lock}
	if err = d.acquire(); err == nil {
		err = d.removeEnv()
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return d, nil
}

func (d *Dir) acquire() error {
	// Find takes the lock briefly to test it, so retry for a moment.
	const timeout, pause = 500 * time.Millisecond, 10 * time.Millisecond
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	_, err := d.lock.TryLockContext(ctx, pause)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("another setpoint dev is already running in %s; stop it, or pass another --data-dir", d.path)
	}
	if err != nil {
		return fmt.Errorf("lock the data folder %s: %w; pass a --data-dir of your own on a local disk", d.path, err)
	}
	return nil
}

// Publish writes the env file atomically, readable only by its owner, and registers the folder so that this user's
// commands find it. A failure to register, as with a read-only home, is not an error, because the file can still
// be sourced.
func (d *Dir) Publish(vars []Var) error {
	// Register first, because a script may run a command as soon as it sees the file.
	d.entry = register(d.path)
	if err := keyfile.Write(filepath.Join(d.path, envFile), []byte(formatEnv(vars)), keyfile.Private); err != nil {
		return fmt.Errorf("write the env file: %w", err)
	}
	return nil
}

// Close removes what Publish wrote, and unlocks the folder.
func (d *Dir) Close() error {
	if d.lock == nil {
		return nil // The folder may be another dev's by now.
	}
	if d.entry != "" {
		_ = os.Remove(d.entry) // An entry for an unlocked folder is ignored anyway.
	}
	err := errors.Join(d.removeEnv(), d.lock.Close())
	d.lock = nil
	return err
}

func (d *Dir) removeEnv() error {
	if err := os.Remove(filepath.Join(d.path, envFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("remove the env file: %w", err)
	}
	return nil
}
