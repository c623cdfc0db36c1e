package download

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/setpoint/setpoint/services/providers/terraform/internal/locate"
)

const (
	stagingPrefix = ".download-"
	lockRetry     = 50 * time.Millisecond
)

var errNotCached = errors.New("it is not in the cache")

// lockCache waits until no other process writes to a cache, and returns an empty folder in it that unlock removes.
func lockCache(ctx context.Context, root string, log *slog.Logger) (staging string, unlock func(), err error) {
	if err := os.MkdirAll(root, 0o755); err != nil {
		return "", nil, err
	}
	lock := flock.New(root, flock.SetFlag(os.O_RDONLY))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		log.InfoContext(ctx, "waiting for another process to download a plugin", "cache", root)
		_, err = lock.TryLockContext(ctx, lockRetry)
	}
	if err != nil {
		return "", nil, err
	}
	// A process that was killed has left these.
	abandoned, _ := fs.Glob(os.DirFS(root), stagingPrefix+"*") // The pattern is valid.
	for _, name := range abandoned {
		_ = os.RemoveAll(filepath.Join(root, name))
	}
	if staging, err = os.MkdirTemp(root, stagingPrefix); err != nil {
		return "", nil, errors.Join(err, lock.Unlock())
	}
	return staging, func() {
		_ = os.RemoveAll(staging)
		_ = lock.Unlock()
	}, nil
}

// entry is the path of a package's folder. Next to the folder are the hash that its files had when they were unpacked,
// and the archive, without which a lock file's zh: hashes could not be checked again.
type entry string

func (e entry) folder() string  { return string(e) }
func (e entry) record() string  { return string(e) + ".h1" }
func (e entry) archive() string { return string(e) + ".zip" }

// unpack makes the folder and the record from the archive.
func (e entry) unpack(r release) error {
	if err := withArchive(e.archive(), func(files fs.FS) error { return os.CopyFS(e.folder(), files) }); err != nil {
		return err
	}
	program, err := e.program(r)
	if err != nil {
		return err
	}
	// Some archives record no permissions.
	if err := os.Chmod(program, 0o755); err != nil {
		return err
	}
	hash, err := hashFiles(os.DirFS(e.folder()))
	if err != nil {
		return err
	}
	return os.WriteFile(e.record(), []byte(hash), 0o644)
}

// program returns the first file whose name is the plugin's, with or without a suffix such as _v1.2.3.
func (e entry) program(r release) (string, error) {
	files, err := os.ReadDir(e.folder())
	if err != nil {
		return "", err
	}
	name := locate.Prefix + r.source.Type
	for _, file := range files {
		suffix, ok := strings.CutPrefix(file.Name(), name)
		if ok && !file.IsDir() && (suffix == "" || suffix[0] == '_' || suffix[0] == '.') {
			return filepath.Join(e.folder(), file.Name()), nil
		}
	}
	return "", fmt.Errorf("the package has no program named %s", name)
}

// check returns the path of the program, if the files are as they were unpacked and the lock file allows them.
func (e entry) check(r release) (string, error) {
	recorded, err := os.ReadFile(e.record())
	if err != nil {
		return "", errNotCached
	}
	hash, err := hashFiles(os.DirFS(e.folder()))
	if err != nil {
		return "", err
	}
	if hash != string(recorded) {
		return "", errors.New("its files have changed since they were downloaded")
	}
	if len(r.locked) > 0 && !slices.Contains(r.locked, hash) {
		if err := e.checkByArchive(hash, r.locked); err != nil {
			return "", fmt.Errorf("it has none of the lock file's hashes, which must include one for %s: %w",
				locate.Platform, err)
		}
	}
	return e.program(r)
}

// checkByArchive returns an error unless the archive has one of the hashes, and the same files as the folder.
func (e entry) checkByArchive(folderHash string, hashes []string) error {
	if err := checkArchive(e.archive(), hashes); err != nil {
		return err
	}
	return withArchive(e.archive(), func(files fs.FS) error {
		hash, err := hashFiles(files)
		if err == nil && hash != folderHash {
			return errors.New("its files are not those of its archive")
		}
		return err
	})
}

// moveTo replaces another entry. The record goes first and comes last, so an interrupted move leaves no valid entry.
func (e entry) moveTo(target entry) error {
	if err := os.MkdirAll(filepath.Dir(target.folder()), 0o755); err != nil {
		return err
	}
	for _, path := range []string{target.record(), target.folder()} {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	for _, part := range []func(entry) string{entry.archive, entry.folder, entry.record} {
		if err := os.Rename(part(e), part(target)); err != nil {
			return err
		}
	}
	return nil
}
