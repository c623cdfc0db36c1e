package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/keyfile"
)

const (
	vaultFolder, stateFolder = "vault", "state"
	sealKeyFile              = "seal-key"
	earlierSealKeysFile      = "earlier-seal-keys"
)

// vault holds the original secrets, in a folder that no service can read.
type vault struct {
	authority                                            *authority
	sealKey, earlierSealKeys                             string
	adminToken, workerToken, providerToken               string
	notifierToken, sessionKey                            string
	storePassword, busPassword, grafanaPassword          string
	playgroundSuperuser, playgroundLogin, playgroundNATS string
}

func openVault(root string, now time.Time) (v vault, err error) {
	dir := filepath.Join(root, vaultFolder)
	key := filepath.Join(dir, sealKeyFile)
	handedOut := filepath.Join(root, stateFolder, sealKeyFile)
	if absent(key) && !absent(handedOut) {
		return v, fmt.Errorf("read the sealing key: %s is gone, and a new one would replace %s, "+
			"which the store's Secrets need; "+
			"restore the vault from a backup, or remove all the volumes to start afresh", key, handedOut)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return v, fmt.Errorf("make the vault: %w; name a folder that you can write to", err)
	}
	for name, value := range map[string]*string{
		sealKeyFile:                    &v.sealKey,
		"admin-token":                  &v.adminToken,
		"worker-token":                 &v.workerToken,
		"provider-token":               &v.providerToken,
		"notifier-token":               &v.notifierToken,
		"console-session-key":          &v.sessionKey,
		"postgres-password":            &v.storePassword,
		"nats-password":                &v.busPassword,
		"grafana-password":             &v.grafanaPassword,
		"playground-postgres-password": &v.playgroundSuperuser,
		"playground-login-password":    &v.playgroundLogin,
		"playground-nats-token":        &v.playgroundNATS,
	} {
		if *value, err = keyfile.ReadOrMake(filepath.Join(dir, name)); err != nil {
			return v, err
		}
	}
	earlier, err := os.ReadFile(filepath.Join(dir, earlierSealKeysFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return v, fmt.Errorf("read the earlier sealing keys: %w", err)
	}
	v.earlierSealKeys = string(earlier)
	if v.authority, err = openAuthority(filepath.Join(dir, "ca.pem"), now); err != nil {
		return v, fmt.Errorf("open the certificate authority in %s: %w; "+
			"restore it from a backup, or remove it to have a new one", dir, err)
	}
	return v, nil
}
