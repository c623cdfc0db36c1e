package dev

import (
	"fmt"
	"os"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/keyfile"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/serve"
)

// credentials are generated on the first start and read on every later one.
type credentials struct {
	sealKey                                string
	earlierSealKeys                        []string
	adminToken, workerToken, providerToken string
	busToken, playgroundNATSToken          string
	playgroundPassword                     string
	sessionKey                             string
	notifierToken                          string
}

// loadCredentials reads the credentials, and generates those that are missing. It returns only values that are on
// disk, so that nothing depends on a value that a crash would lose.
func loadCredentials(f folder) (c credentials, err error) {
	// The key is written before the store is created, so this cannot be an interrupted first start.
	if f.has(storeDir) && !f.has(sealKeyFile) {
		return c, fmt.Errorf("read the sealing key: %s is gone, and the Secrets in %s cannot be decrypted without it; "+
			"restore the file from a backup, or pass another --data-dir to start afresh", f.path(sealKeyFile), f.path(storeDir))
	}
	if err = os.MkdirAll(f.path(tokensDir), 0o700); err == nil {
		err = keyfile.SyncDir(string(f))
	}
	if err != nil {
		return c, fmt.Errorf("make the folder for tokens: %w; pass a --data-dir that you can write to", err)
	}
	for path, value := range map[string]*string{
		f.path(sealKeyFile):                      &c.sealKey,
		f.path(tokensDir, "admin"):               &c.adminToken,
		f.path(tokensDir, "worker"):              &c.workerToken,
		f.path(tokensDir, "provider"):            &c.providerToken,
		f.path(tokensDir, "notifier"):            &c.notifierToken,
		f.path(tokensDir, sessionKeyFile):        &c.sessionKey,
		f.path(tokensDir, busDir):                &c.busToken,
		f.path(tokensDir, playgroundNATSDir):     &c.playgroundNATSToken,
		f.path(tokensDir, playgroundPostgresDir): &c.playgroundPassword,
	} {
		if *value, err = keyfile.ReadOrMake(path); err != nil {
			return c, err
		}
	}
	if !f.has(earlierSealKeysFile) {
		return c, nil
	}
	text, err := os.ReadFile(f.path(earlierSealKeysFile))
	if err == nil {
		c.earlierSealKeys, err = serve.SplitKeys(string(text))
	}
	if err != nil {
		return c, fmt.Errorf("read %s: %w", f.path(earlierSealKeysFile), err)
	}
	return c, nil
}
