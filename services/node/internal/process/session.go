package process

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// session is the processes of a shim's session but the shim, or only one group of them.
type session struct{ leader, group int }

// signal signals each group that has a live member, and reports whether there was one
// that it may signal. The number of such a group cannot have passed to a stranger.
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
