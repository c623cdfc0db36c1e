package localpg

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// account is a user of the operating system.
type account struct {
	name     string
	uid, gid int
}

func (a account) credential() *syscall.Credential {
	return &syscall.Credential{Uid: uint32(a.uid), Gid: uint32(a.gid)}
}

// identity is one way to run Postgres's programs.
type identity struct {
	name  string
	owner *account // Who must own the cluster; nil for the current user.
	// start starts an isolated command under the identity.
	start func(*exec.Cmd) error
}

func isRoot() bool { return os.Geteuid() == 0 }

// chooseIdentity returns the least privileged identity that can run c. It actually tries each one, because the
// result depends on folder permissions, our own capabilities, seccomp filters and security modules.
func chooseIdentity(ctx context.Context, c *cluster, accounts []string) (identity, error) {
	if !isRoot() {
		return identity{name: "the current user", start: (*exec.Cmd).Start}, nil
	}
	a, ownsCluster := ownerOf(c.path(dataDir))
	if !ownsCluster {
		var err error
		if a, err = firstAccount(accounts); err != nil {
			return identity{}, err
		}
	}
	var failures []string
	for _, id := range append([]identity{plainIdentity(a)}, privilegedIdentities(a)...) {
		if ownsCluster && id.owner == nil {
			continue // Would take the cluster away from its owner.
		}
		err := id.probe(ctx, c)
		if err == nil {
			return id, nil
		}
		if ctx.Err() != nil {
			return identity{}, context.Cause(ctx)
		}
		failures = append(failures, fmt.Sprintf("as %s: %v", id.name, err))
	}
	return identity{}, fmt.Errorf("it cannot run as root, and no other identity can use both this folder and %s; "+
		"run as an ordinary user, or choose a folder that %s can reach, such as one in /var/tmp. Tried:\n  %s",
		c.bin, a.name, strings.Join(failures, "\n  "))
}

func plainIdentity(a account) identity {
	return identity{name: a.name, owner: &a, start: func(cmd *exec.Cmd) error {
		cmd.SysProcAttr.Credential = a.credential()
		return cmd.Start()
	}}
}

// probe enters the folder and has initdb find postgres, which writes nothing.
func (id identity) probe(ctx context.Context, c *cluster) error {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", `cd "$1" && exec "$2" --show --pgdata . >/dev/null`,
		"sh", c.dir, filepath.Join(c.bin, "initdb"))
	isolate(cmd)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	if err := id.start(cmd); err != nil {
		return err
	}
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("%w: %s", err, strings.Join(strings.Fields(stderr.String()), " "))
	}
	return nil
}

// adopt changes the owner of a tree that root owns to the identity's account.
func (id identity) adopt(top string) error {
	if _, owned := ownerOf(top); owned || id.owner == nil {
		return nil
	}
	// The top goes last: it keeps the account out until the walk is over, and
	// an interrupted walk is repeated.
	err := filepath.WalkDir(top, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == top {
			return err
		}
		return os.Lchown(path, id.owner.uid, id.owner.gid)
	})
	if err == nil {
		err = os.Chown(top, id.owner.uid, id.owner.gid)
	}
	if err != nil {
		return fmt.Errorf("hand the cluster to %s: %w; run as an ordinary user", id.owner.name, err)
	}
	return nil
}

// ownerOf returns the owner of path, if it exists and that is not root.
func ownerOf(path string) (account, bool) {
	var stat syscall.Stat_t
	if err := syscall.Stat(path, &stat); err != nil || stat.Uid == 0 {
		return account{}, false
	}
	return account{name: fmt.Sprintf("uid %d", stat.Uid), uid: int(stat.Uid), gid: int(stat.Gid)}, true
}

// firstAccount needs a real account, since initdb looks up its own user name.
func firstAccount(names []string) (account, error) {
	for _, name := range names {
		u, err := user.Lookup(name)
		if err != nil {
			continue
		}
		uid, uidErr := strconv.Atoi(u.Uid)
		gid, gidErr := strconv.Atoi(u.Gid)
		if uidErr == nil && gidErr == nil && uid != 0 {
			return account{name: name, uid: uid, gid: gid}, nil
		}
	}
	return account{}, fmt.Errorf("it cannot run as root, and there is no account named %s; "+
		"create one or run as an ordinary user",
		strings.Join(names, " or "))
}
