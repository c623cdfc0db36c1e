package localpg

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// secbitNoSetuidFixup is SECBIT_NO_SETUID_FIXUP of linux/securebits.h.
const secbitNoSetuidFixup = 1 << 2

// privilegedIdentities returns identities that can enter folders that a cannot, least privileged first.
func privilegedIdentities(a account) []identity {
	return []identity{
		capableIdentity(a, "CAP_DAC_READ_SEARCH", unix.CAP_DAC_READ_SEARCH),
		// Docker withholds the narrower capability by default, yet grants this one.
		capableIdentity(a, "CAP_DAC_OVERRIDE", unix.CAP_DAC_OVERRIDE),
		// For sandboxes in which root is the only user there is.
		namespacedIdentity(a),
	}
}

func capableIdentity(a account, name string, capability uintptr) identity {
	return identity{name: a.name + " with " + name, owner: &a, start: func(cmd *exec.Cmd) error {
		cmd.SysProcAttr.Credential = a.credential()
		cmd.SysProcAttr.AmbientCaps = []uintptr{capability}
		result := make(chan error)
		go func() {
			// The child inherits what we do to this thread. It stays locked, so
			// that it ends with the goroutine and nothing else runs on it.
			runtime.LockOSThread()
			err := honourCapabilitiesInAccess()
			if err == nil {
				err = cmd.Start()
			}
			result <- err
		}()
		return <-result
	}}
}

// honourCapabilitiesInAccess changes the calling thread permanently. Postgres
// finds its own programs with access(2), which otherwise ignores the
// capabilities of anyone but root.
func honourCapabilitiesInAccess() error {
	bits, err := unix.PrctlRetInt(unix.PR_GET_SECUREBITS, 0, 0, 0, 0)
	if err == nil {
		err = unix.Prctl(unix.PR_SET_SECUREBITS, uintptr(bits|secbitNoSetuidFixup), 0, 0, 0)
	}
	if err == nil {
		// With that bit, a setuid program could not drop its privileges, so forbid gaining any.
		err = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	}
	if err != nil {
		return fmt.Errorf("prctl: %w", err)
	}
	return nil
}

// namespacedIdentity looks like a to Postgres. To the rest of the machine it
// is root without capabilities, so the cluster's files stay root's.
func namespacedIdentity(a account) identity {
	return identity{name: a.name + " in a user namespace", start: func(cmd *exec.Cmd) error {
		attr := cmd.SysProcAttr
		attr.Cloneflags = syscall.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: a.uid, HostID: os.Geteuid(), Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: a.gid, HostID: os.Getegid(), Size: 1}}
		return cmd.Start()
	}}
}
