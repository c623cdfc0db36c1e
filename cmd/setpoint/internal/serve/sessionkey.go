package serve

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/devenv"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/keyfile"
	"github.com/setpoint/setpoint/internal/platform/setting"
	"github.com/setpoint/setpoint/services/console"
)

const minSessionKeyBytes = 32

// sessionKey chooses the key of the console's cookies. The key survives a restart and, as far as is possible
// without a setting, is the same in every replica.
func sessionKey(keyFile, tlsKeyFile, server string, log *slog.Logger) (func() ([]byte, error), error) {
	if keyFile != "" {
		read := sessionKeyIn(keyFile)
		if _, err := read(); err != nil {
			return nil, setting.Invalid("session-key-file", err)
		}
		return read, nil
	}
	if tlsKeyFile != "" {
		return sessionKeyIn(tlsKeyFile), nil
	}
	key, err := generatedSessionKey(server)
	if err != nil {
		log.Warn("cannot store a session key, so sessions work only with this process; set "+
			setting.Name("session-key-file"), "error", err)
		key = rand.Text()
	}
	return console.FixedKey(key), nil
}

// sessionKeyIn reads the file at each use, so that all replicas change to a new key together.
func sessionKeyIn(path string) func() ([]byte, error) {
	return func() ([]byte, error) {
		key, err := os.ReadFile(path)
		key = bytes.TrimSpace(key)
		if err == nil && len(key) < minSessionKeyBytes {
			return nil, fmt.Errorf("%s must hold at least %d characters; `openssl rand -base64 32` makes a key",
				path, minSessionKeyBytes)
		}
		return key, err
	}
}

// generatedSessionKey returns a separate key for each server, so that a console never sends a token to another
// installation.
func generatedSessionKey(server string) (string, error) {
	devDir, err := devenv.DefaultDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(filepath.Dir(devDir), "console")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	// Without the lock, replicas that start together would each make a key.
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	defer func() { _ = lock.Close() }()
	if err := lock.Lock(); err != nil {
		return "", err
	}
	return keyfile.ReadOrMake(filepath.Join(dir, fmt.Sprintf("%.8x.key", sha256.Sum256([]byte(server)))))
}
