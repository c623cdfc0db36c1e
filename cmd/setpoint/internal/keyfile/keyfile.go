// Package keyfile keeps credentials in files.
//
// A value is returned only once it is on disk, so nothing can come to depend on one
// that a crash would lose, and a value that exists is never replaced.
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
)

// Private is the mode of a file for its owner alone.
const Private fs.FileMode = 0o600

// ReadOrMake returns the credential at path, and first makes a random one if there is none.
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

// Write leaves path whole or as it was, and returns once a power cut cannot undo the write.
func Write(path string, text []byte, mode fs.FileMode) error {
	dir := filepath.Dir(path)
	file, err := os.CreateTemp(dir, "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err == nil && mode != Private {
		err = file.Chmod(mode)
	}
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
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
