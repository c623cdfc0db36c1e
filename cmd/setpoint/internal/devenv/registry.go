package devenv

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// The registry is a folder of links to data folders. The links are only hints, so every failure to use them is ignored.
func registryDir() (string, error) {
	base, err := userDir("XDG_STATE_HOME", ".local/state")
	return filepath.Join(base, "setpoint", "running"), err
}

// register returns the path of the entry for dir, or "" if none could be made.
func register(dir string) string {
	registry, err := registryDir()
	if err != nil || os.MkdirAll(registry, 0o700) != nil {
		return ""
	}
	for _, entry := range entries() {
		if _, err := os.Stat(entry); errors.Is(err, fs.ErrNotExist) {
			_ = os.Remove(entry)
		}
	}
	sum := sha256.Sum256([]byte(dir))
	entry := filepath.Join(registry, hex.EncodeToString(sum[:8]))
	if err := os.Symlink(dir, entry); err != nil && !errors.Is(err, fs.ErrExist) {
		return ""
	}
	return entry
}

func entries() []string {
	registry, err := registryDir()
	if err != nil {
		return nil
	}
	found, _ := os.ReadDir(registry)
	paths := make([]string, len(found))
	for i, entry := range found {
		paths[i] = filepath.Join(registry, entry.Name())
	}
	return paths
}
