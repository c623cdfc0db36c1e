package process

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// session selects the processes of a shim's session, except the shim. If group is set, it selects only that
// process group.
type session struct{ leader, group int }

// signal sends a signal to each process group that has a live member, and reports whether any received it.
// The ID of such a group cannot have been reused.
func (s session) signal(signal syscall.Signal) (found bool, err error) {
	pids, err := processes()
	groups := map[int]bool{}
	for _, pid := range pids {
		if sid, _ := unix.Getsid(pid); sid != s.leader {
			continue
		}
		group, _ := unix.Getpgid(pid)
		if group > 1 && group != s.leader && (s.group == 0 || group == s.group) && !groups[group] && isAlive(pid) {
			groups[group] = true
			found = syscall.Kill(-group, signal) == nil || found
		}
	}
	return found, err
}

func (s session) kill() (found bool, err error) { return s.signal(syscall.SIGKILL) }
