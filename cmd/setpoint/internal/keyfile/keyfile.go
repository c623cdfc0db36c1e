// Package keyfile stores credentials and other private data in files.
//
// A credential is returned only once it is on disk, so nothing depends on a value that a crash would lose. An
// existing credential is never replaced.
package keyfile

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
)

// Private is the mode of a file that only its owner can access.
const Private fs.FileMode = 0o600

// ReadOrMake returns the credential at path. If there is none, it first generates a random one.
func ReadOrMake(path string) (string, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		random := make([]byte, 32)
		_, _ = rand.Read(random) // It never fails.
		text = append(hex.AppendEncode(nil, random), '\n')
		err = Write(path, text, Private)
	}
	if err != nil {
		return "", fmt.Errorf("keep a credential in the data folder: %w; check its owner and the free space", err)
	}
	value := strings.TrimSpace(string(text))
	if value == "" {
		// To NATS, an empty token would mean that none is needed.
		return "", fmt.Errorf("read %s: it is empty; restore it from a backup", path)
	}
	return value, nil
}

// Write replaces a file atomically and durably, and gives it exactly the given mode.
func Write(path string, text []byte, mode fs.FileMode) error {
	dir := filepath.Dir(path)
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(mode))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if _, err := file.Write(text); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return SyncDir(dir)
}

// SyncDir makes the entries of a folder durable.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
