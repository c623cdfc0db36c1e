package localpg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// The files and folders in Config.Dir.
const (
	dataDir       = "data"        // The cluster. It is created atomically, by a rename.
	stagingDir    = "data.initdb" // Where initdb works; always safe to delete.
	passwordFile  = "password"
	logFile       = "postgres.log"
	ownerLockFile = "owner.lock"
	childLockFile = "postgres.lock"
)

const superuser = "postgres"

// cluster is a locked Dir, with everything that is needed to run Postgres on it.
type cluster struct {
	dir      string // Absolute.
	bin      string
	password string
	identity identity
	locks    *locks
}

// openCluster locks cfg.Dir, and initializes it if this is its first use.
func openCluster(ctx context.Context, cfg Config, h host) (*cluster, error) {
	dir, err := filepath.Abs(cfg.Dir)
	if err != nil {
		return nil, err
	}
	c := &cluster{dir: dir}
	if _, err := os.Stat(c.path("PG_VERSION")); err == nil {
		return nil, errors.New("the folder is the data directory of another Postgres; choose an empty one")
	}
	mode := fs.FileMode(0o700)
	if isRoot() {
		mode = 0o711 // Postgres's account must pass through.
	}
	if err := os.MkdirAll(dir, mode); err != nil {
		return nil, fmt.Errorf("%w; choose a folder that you can write to", err)
	}
	if c.locks, err = lockDir(ctx, dir); err != nil {
		return nil, err
	}
	if err := c.prepare(ctx, cfg, h); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *cluster) prepare(ctx context.Context, cfg Config, h host) error {
	major, err := c.major()
	if err != nil {
		return err
	}
	if c.bin, err = h.source.find(ctx, major, cfg); err != nil {
		return err
	}
	if c.identity, err = chooseIdentity(ctx, c, h.accounts); err != nil {
		return err
	}
	if err := c.rotateLog(); err != nil {
		return err
	}
	if err := os.RemoveAll(c.path(stagingDir)); err != nil {
		return fmt.Errorf("clear an interrupted first start: %w", err)
	}
	if major == anyMajor {
		cfg.Log.Debug("creating a Postgres cluster", "dir", c.dir)
		return c.initialize(ctx, cfg.Settings["fsync"] != "off")
	}
	if err := c.identity.adopt(c.path(dataDir)); err != nil {
		return err
	}
	return c.readPassword()
}

func (c *cluster) close() { c.locks.release() }

func (c *cluster) path(names ...string) string {
	return filepath.Join(c.dir, filepath.Join(names...))
}

// major returns the cluster's major version, or anyMajor if there is no cluster.
func (c *cluster) major() (int, error) {
	text, err := os.ReadFile(c.path(dataDir, "PG_VERSION"))
	if errors.Is(err, fs.ErrNotExist) {
		// Rmdir removes the folder only if it is empty, so nothing is lost.
		if err := syscall.Rmdir(c.path(dataDir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return 0, fmt.Errorf("%s is not a Postgres cluster; move it away or choose another folder", c.path(dataDir))
		}
		return anyMajor, nil
	}
	if err != nil {
		return 0, fmt.Errorf("read the cluster's version: %w; run as the user who created it", err)
	}
	version := strings.TrimSpace(string(text))
	major, err := strconv.Atoi(version)
	if err != nil || major < oldestMajor {
		return 0, fmt.Errorf("the cluster is of version %q, not %d or newer; upgrade it or choose another folder",
			version, oldestMajor)
	}
	return major, nil
}

func (c *cluster) readPassword() error {
	text, err := os.ReadFile(c.path(passwordFile))
	c.password = strings.TrimSpace(string(text))
	if err == nil && c.password == "" {
		err = fmt.Errorf("%s is empty", c.path(passwordFile))
	}
	if err != nil {
		return fmt.Errorf("read the superuser's password: %w; restore the file, or move the folder away to start afresh", err)
	}
	return nil
}
