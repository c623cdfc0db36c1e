package localpg

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"syscall"
)

// initialize creates the cluster in stagingDir and renames it into place last,
// so that dataDir is either absent or complete, with its password on disk.
func (c *cluster) initialize(ctx context.Context, durable bool) error {
	c.password = rand.Text()
	if err := os.Mkdir(c.path(stagingDir), 0o700); err != nil {
		return err
	}
	// initdb reads the password as Postgres's account, so it gets its own copy.
	if err := writePrivate(c.path(stagingDir, passwordFile), c.password); err != nil {
		return err
	}
	if err := c.identity.adopt(c.path(stagingDir)); err != nil {
		return err
	}
	if err := c.runInitdb(ctx, durable); err != nil {
		return err
	}
	if err := writePrivate(c.path(passwordFile), c.password); err != nil {
		return err
	}
	if err := os.Rename(c.path(stagingDir, dataDir), c.path(dataDir)); err != nil {
		return err
	}
	if err := os.RemoveAll(c.path(stagingDir)); err != nil {
		return err
	}
	dir, err := os.Open(c.dir)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (c *cluster) runInitdb(ctx context.Context, durable bool) error {
	args := []string{
		"--pgdata", c.path(stagingDir, dataDir),
		"--username", superuser,
		"--pwfile", c.path(stagingDir, passwordFile),
		"--auth", "scram-sha-256",
		"--encoding", "UTF8",
		"--locale", "C", // The only one that every system has.
		"--no-instructions",
	}
	if !durable {
		args = append(args, "--no-sync")
	}
	p, output, err := c.run("initdb", args, syscall.SIGTERM)
	if err != nil {
		return err
	}
	select {
	case <-p.done:
		if p.err != nil {
			return fmt.Errorf("initdb: %w; %s", p.err, output.excerpt())
		}
		return nil
	case <-ctx.Done():
		p.abort()
		return fmt.Errorf("wait for initdb: %w", context.Cause(ctx))
	}
}

// writePrivate durably writes one line to a file that only its owner can read.
func writePrivate(path, line string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err = f.Chmod(0o600); err == nil { // The file may have been there already.
		_, err = f.WriteString(line + "\n")
	}
	return errors.Join(err, f.Sync(), f.Close())
}
