package dev

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/devenv"
)

// The names of the files and folders in the data folder.
const (
	storeDir              = "store"
	busDir                = "bus"
	playgroundPostgresDir = "playground-postgres"
	playgroundNATSDir     = "playground-nats"
	tokensDir             = "tokens"
	sealKeyFile           = "seal.key"
	earlierSealKeysFile   = "earlier-seal.keys"
	portsFile             = "ports.json"
	journalFile           = "sim.journal"
	logFile               = "dev.log"
	envFile               = "env"
)

// folder is the absolute path of the data folder.
type folder string

func chooseFolder(dir string) (f folder, err error) {
	if dir == "" {
		if dir, err = devenv.DefaultDir(); err != nil {
			return "", err
		}
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return "", fmt.Errorf("find the data folder: %w; pass --data-dir as an absolute path", err)
	}
	f = folder(dir)
	// A start removes the env file, which with --data-dir . could be the user's own file.
	if f.has(envFile) && !f.has(sealKeyFile) {
		if text, _ := os.ReadFile(f.path(envFile)); !bytes.HasPrefix(text, []byte("export SETPOINT_SERVER=")) {
			return "", fmt.Errorf("use the data folder %s: dev would replace %s, which it did not write; "+
				"pass a --data-dir of its own", f, f.path(envFile))
		}
	}
	return f, nil
}

func (f folder) path(names ...string) string {
	return filepath.Join(string(f), filepath.Join(names...))
}

// has reports whether a file exists. To protect data, a file that cannot be checked counts as existing.
func (f folder) has(name string) bool {
	_, err := os.Lstat(f.path(name))
	return !errors.Is(err, fs.ErrNotExist)
}
