package devenv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/gofrs/flock"
)

// ErrNotRunning means that this user has no dev that is ready.
var ErrNotRunning = errors.New("no setpoint dev is running")

type instance struct {
	dir, server, token string
	isDefault          bool
}

// Find returns the address and token of this user's running dev. If several are running, it picks only the one in
// the default folder, because a guess could send a delete to the wrong one.
func Find() (server, token string, err error) {
	live := running()
	switch {
	case len(live) == 0:
		return "", "", ErrNotRunning
	case len(live) == 1 || live[0].isDefault:
		return live[0].server, live[0].token, nil
	}
	var choices strings.Builder
	for _, dev := range live {
		fmt.Fprintf(&choices, "\n  --server %s  (%s)", dev.server, dev.dir)
	}
	return "", "", fmt.Errorf("several setpoint devs are running; "+
		"choose one with --server, or source the env file in its folder:%s", &choices)
}

// TokenFor returns the token of the running dev whose address is exactly server, or "". A dev's token is never
// sent to another address.
func TokenFor(server string) string {
	for _, dev := range running() {
		if dev.server == server {
			return dev.token
		}
	}
	return ""
}

// running returns the live devs, the default folder's first.
func running() []instance {
	var live []instance
	if dir, err := DefaultDir(); err == nil {
		if dev, ok := inspect(dir); ok {
			dev.isDefault = true
			live = append(live, dev)
		}
	}
	for _, entry := range entries() {
		dir, err := os.Readlink(entry)
		if err != nil {
			continue
		}
		dev, ok := inspect(dir)
		if ok && !slices.ContainsFunc(live, func(other instance) bool { return other.server == dev.server }) {
			live = append(live, dev)
		}
	}
	return live
}

func inspect(dir string) (instance, bool) {
	if !locked(dir) {
		return instance{}, false
	}
	// Another user may have taken over the path of a temporary folder.
	path := filepath.Join(dir, envFile)
	info, err := os.Lstat(path)
	if err != nil {
		return instance{}, false
	}
	if owner, ok := info.Sys().(*syscall.Stat_t); !ok || int(owner.Uid) != os.Geteuid() {
		return instance{}, false
	}
	text, err := os.ReadFile(path)
	vars := parseEnv(string(text))
	dev := instance{dir: dir, server: vars["SETPOINT_SERVER"], token: vars["SETPOINT_TOKEN"]}
	return dev, err == nil && dev.server != ""
}

func locked(dir string) bool {
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	defer func() { _ = lock.Close() }()
	acquired, err := lock.TryRLock()
	return err == nil && !acquired
}
